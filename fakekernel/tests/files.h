/* For tests that open files and devices by name. */
#pragma once

#include <ntifs.h>

#include "fixtures/cmocka/driver.h"

/* The kernel has these, and the DDK's headers do not. */
NTSYSAPI NTSTATUS NTAPI ZwQueryAttributesFile(POBJECT_ATTRIBUTES, PFILE_BASIC_INFORMATION);
NTKERNELAPI NTSTATUS NTAPI IoCreateDriver(PUNICODE_STRING, PDRIVER_INITIALIZE);
NTSYSAPI NTSTATUS NTAPI ZwCancelIoFileEx(HANDLE, PIO_STATUS_BLOCK, PIO_STATUS_BLOCK);

#define SHARE_ALL   FILE_SHARE_VALID_FLAGS
#define SYNCHRONOUS FILE_SYNCHRONOUS_IO_NONALERT
#define AT(offset)  (&(LARGE_INTEGER){.QuadPart = (offset)})

#define QUERY(file, class, answer)                                                                 \
    ZwQueryInformationFile(file, &io_status, answer, sizeof(*(answer)), class)
#define CHANGE(file, class, change)                                                                \
    ZwSetInformationFile(file, &io_status, change, sizeof(*(change)), class)

struct opening {
    PCWSTR path;
    ULONG disposition;
    ACCESS_MASK access; /* all, if 0 */
    ULONG sharing;
    ULONG options;
    ULONG attributes;
    HANDLE root;
};

static IO_STATUS_BLOCK io_status;

static inline OBJECT_ATTRIBUTES *name_object(PCWSTR path, HANDLE root)
{
    static UNICODE_STRING name;
    static OBJECT_ATTRIBUTES attributes;

    RtlInitUnicodeString(&name, path);
    InitializeObjectAttributes(&attributes, &name, OBJ_KERNEL_HANDLE, root, NULL);
    return &attributes;
}

static inline NTSTATUS try_open(struct opening how, HANDLE *handle)
{
    return ZwCreateFile(handle, how.access ? how.access : FILE_ALL_ACCESS,
                        name_object(how.path, how.root), &io_status, NULL, how.attributes,
                        how.sharing, how.disposition, how.options, NULL, 0);
}

static inline HANDLE must_open(struct opening how)
{
    HANDLE handle = NULL;

    assert_success(try_open(how, &handle));
    return handle;
}

/* Opens and closes. */
static inline NTSTATUS visit(struct opening how)
{
    HANDLE handle;
    const NTSTATUS status = try_open(how, &handle);

    return NT_SUCCESS(status) ? ZwClose(handle) : status;
}

#define OPEN(...)  must_open((struct opening){.path = __VA_ARGS__})
#define VISIT(...) visit((struct opening){.path = __VA_ARGS__})

static inline NTSTATUS read_at(HANDLE file, PLARGE_INTEGER offset, void *buffer, ULONG size)
{
    return ZwReadFile(file, NULL, NULL, NULL, &io_status, buffer, size, offset, NULL);
}

static inline NTSTATUS write_at(HANDLE file, PLARGE_INTEGER offset, PCSTR text)
{
    return ZwWriteFile(file, NULL, NULL, NULL, &io_status, (PVOID)text, (ULONG)strlen(text), offset,
                       NULL);
}

static inline NTSTATUS complete(PIRP irp, NTSTATUS status, ULONG_PTR size)
{
    irp->IoStatus.Status = status;
    irp->IoStatus.Information = size;
    IoCompleteRequest(irp, IO_NO_INCREMENT);
    return status;
}

/* The cancel routine for a request that is in no queue. */
static inline void NTAPI cancel_request(PDEVICE_OBJECT device, PIRP irp)
{
    IoReleaseCancelSpinLock(irp->CancelIrql);
    complete(irp, STATUS_CANCELLED, 0);
}

static inline void serve_everything(PDRIVER_OBJECT driver, PDRIVER_DISPATCH routine)
{
    for (ULONG major = 0; major <= IRP_MJ_MAXIMUM_FUNCTION; major++) {
        driver->MajorFunction[major] = routine;
    }
}

/* One that is ready to be opened. `name` may be NULL. */
static inline PDEVICE_OBJECT create_device(PCWSTR name)
{
    PDEVICE_OBJECT created;

    assert_success(IoCreateDevice(test_driver, 0, name_object(name, NULL)->ObjectName,
                                  FILE_DEVICE_UNKNOWN, 0, FALSE, &created));
    created->Flags &= ~(ULONG)DO_DEVICE_INITIALIZING;
    return created;
}
