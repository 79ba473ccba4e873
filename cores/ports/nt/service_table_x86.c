#include "cores/ports/nt/service_table.h"

#include "cores/pe/search.h"
#include "cores/ports/nt/code.h"
#include "cores/ports/nt/extension.h"

#include "cores/ports/nt/ddk/service_table.h"

enum {
    LARGEST_NTDLL = 16 << 20
};

NTKERNELAPI extern const KSERVICE_TABLE_DESCRIPTOR KeServiceDescriptorTable;

/* In service_stubs_x86.S */
extern const uint8_t tracer_service_stubs[TRACER_MOST_SERVICES][TRACER_SERVICE_STUB_SIZE];
ULONG_PTR tracer_call_with(const void *routine, const ULONG_PTR *arguments, ULONG count);
uint64_t tracer_serve(uint32_t index, ULONG_PTR *arguments);

static struct hook {
    const void *routine; /* It stays, for a call that is on its way. */
    uint32_t number;
    bool is_in_table;
} hooks[TRACER_MOST_SERVICES];

static struct pe_image ntdll;

/* Returns the result, and above it the bytes to pop. */
uint64_t tracer_serve(uint32_t index, ULONG_PTR *arguments)
{
    const struct hook *hook = &hooks[index];
    const ULONG size = KeServiceDescriptorTable.Number[hook->number];
    ULONG_PTR result = 0;

    tracer_on_service_entry((ULONG_PTR)hook->routine, index, size / sizeof(result), &result, 0,
                            arguments);
    result = tracer_call_with(hook->routine, arguments, size / sizeof(result));
    tracer_on_service_return((ULONG_PTR)hook->routine, index, 1, &result, 1, arguments);
    return (uint64_t)size << 32 | result;
}

static NTSTATUS read_whole(HANDLE file)
{
    FILE_STANDARD_INFORMATION standard = {0};
    IO_STATUS_BLOCK result;

    ZwQueryInformationFile(file, &result, &standard, sizeof(standard), FileStandardInformation);

    const ULONG size = (ULONG)min(standard.EndOfFile.QuadPart, LARGEST_NTDLL);
    void *bytes = size != 0 ? tracer_allocate(size) : NULL;

    if (!bytes) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS status = ZwReadFile(file, NULL, NULL, NULL, &result, bytes, size, NULL, NULL);

    if (NT_SUCCESS(status) &&
        pe_image_open(&ntdll, bytes, result.Information, PE_LAYOUT_FILE) != PE_OK) {
        status = STATUS_INVALID_IMAGE_FORMAT;
    }
    if (!NT_SUCCESS(status)) {
        tracer_free(bytes);
        ntdll.data = NULL;
    }
    return status;
}

/* The kernel exports only some of the Zw stubs, and ntdll has them all. */
static NTSTATUS read_ntdll(void)
{
    UNICODE_STRING path = RTL_CONSTANT_STRING(L"\\SystemRoot\\System32\\ntdll.dll");
    OBJECT_ATTRIBUTES attributes;
    IO_STATUS_BLOCK result;
    HANDLE file;

    InitializeObjectAttributes(&attributes, &path, OBJ_KERNEL_HANDLE | OBJ_CASE_INSENSITIVE, NULL,
                               NULL);

    NTSTATUS status = ZwOpenFile(&file, FILE_READ_DATA | SYNCHRONIZE, &attributes, &result,
                                 FILE_SHARE_READ | FILE_SHARE_DELETE, FILE_SYNCHRONOUS_IO_NONALERT);
    if (NT_SUCCESS(status)) {
        status = read_whole(file);
        ZwClose(file);
    }
    return status;
}

/* The table is read-only. It fails if somebody else has changed the entry. */
static bool exchange(uint32_t number, const void *from, const void *to)
{
    PMDL mdl;
    const void *_Atomic *entry = (const void *_Atomic *)tracer_open_alias(
        (const void *)&KeServiceDescriptorTable.Base[number], sizeof(from), &mdl);
    const bool is_done = entry && atomic_compare_exchange_strong(entry, &from, to);

    tracer_close_alias(mdl);
    return is_done;
}

NTSTATUS tracer_hook_service(const char *name, uint32_t index)
{
    char export[2 + TRACER_SERVICE_NAME_SIZE] = "Nt";
    struct hook *hook = &hooks[index];
    const NTSTATUS status = ntdll.data ? STATUS_SUCCESS : read_ntdll();

    if (!NT_SUCCESS(status) || hook->is_in_table) {
        return status;
    }
    RtlCopyMemory(export + 2, name, strlen(name));
    if (!pe_service_number(&ntdll, export, &hook->number) ||
        hook->number >= KeServiceDescriptorTable.Limit) {
        return STATUS_NOT_FOUND;
    }
    hook->routine = KeServiceDescriptorTable.Base[hook->number];
    hook->is_in_table = exchange(hook->number, hook->routine, tracer_service_stubs[index]);
    return hook->is_in_table ? STATUS_SUCCESS : STATUS_UNSUCCESSFUL;
}

bool tracer_unhook_services(void)
{
    bool is_clean = true;

    for (uint32_t i = 0; i < COUNT_OF(hooks); i++) {
        if (hooks[i].is_in_table) {
            hooks[i].is_in_table =
                !exchange(hooks[i].number, tracer_service_stubs[i], hooks[i].routine);
            is_clean &= !hooks[i].is_in_table;
        }
    }
    tracer_free((void *)ntdll.data);
    ntdll.data = NULL;
    return is_clean;
}
