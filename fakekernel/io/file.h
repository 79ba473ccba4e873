/* File objects, and the services that work on a handle to one. */
#pragma once

#include "fakekernel/ex/caller.h"
#include "fakekernel/io/request.h"

/* What FileObjectExtension points to. A file object that a driver has made up has none. */
typedef struct _IOP_FILE_EXTRAS {
    BOOLEAN IgnoresSharing;
    PDEVICE_OBJECT Top; /* where its requests start, if not at the top of the stack */
} IOP_FILE_EXTRAS;

typedef struct _IOP_FILE {
    FILE_OBJECT Object;
    BOOLEAN Opened; /* Its driver has agreed to the create. */
    _Atomic BOOLEAN CleanedUp;
    IOP_FILE_EXTRAS Extras;
} IOP_FILE;

/* An open's arguments, which are the object manager's parse context. */
typedef struct _IOP_OPEN {
    KPROCESSOR_MODE Mode;
    ULONG Attributes;
    ULONG Sharing;
    ULONG Disposition;
    ULONG Options;
    ULONG Flags; /* IoCreateFile's */
    PDEVICE_OBJECT Hint;
    LARGE_INTEGER AllocationSize;
    PVOID Ea; /* in pool */
    ULONG EaLength;

    BOOLEAN ReachedDriver;
    ULONG_PTR Information;
} IOP_OPEN;

/* A service's work on a handle. It holds references, and the lock of a synchronous file. */
typedef struct _IOP_OPERATION {
    /* From the caller. */
    HANDLE Handle;
    HANDLE EventHandle;
    PIO_APC_ROUTINE ApcRoutine;
    PVOID ApcContext;
    PIO_STATUS_BLOCK IoStatus;
    BOOLEAN AlwaysWaits; /* even on an overlapped handle */

    KPROCESSOR_MODE Mode;
    PFILE_OBJECT File;
    ACCESS_MASK Granted;
    PDEVICE_OBJECT Device;
    PKEVENT Event;
    PIRP Irp;
} IOP_OPERATION;

#define IOP_OVERLAPPED(File, Event, Routine, Context, Status)                                      \
    ((IOP_OPERATION){.Handle = (File), Event, Routine, Context, Status})
#define IOP_WAITING(File, Status)                                                                  \
    ((IOP_OPERATION){.Handle = (File), .IoStatus = (Status), .AlwaysWaits = TRUE})

/* A fast I/O routine of a device's driver, or NULL. */
#define IOP_FAST_IO(Device, Routine)                                                               \
    ((Device)->DriverObject->FastIoDispatch &&                                                     \
             (Device)->DriverObject->FastIoDispatch->SizeOfFastIoDispatch >                        \
                 offsetof(FAST_IO_DISPATCH, Routine)                                               \
         ? (Device)->DriverObject->FastIoDispatch->Routine                                         \
         : NULL)

static inline BOOLEAN IopIsSynchronous(const FILE_OBJECT *File)
{
    return (File->Flags & FO_SYNCHRONOUS_IO) != 0;
}

/* Queries and changes, of files and of volumes, all have these two in the same place. */
static inline VOID IopSetClass(PIO_STACK_LOCATION Location, ULONG Class, ULONG Length)
{
    Location->Parameters.QueryFile.Length = Length;
    Location->Parameters.QueryFile.FileInformationClass = (FILE_INFORMATION_CLASS)Class;
}

/* classes.c */
/* Checks the size and the caller's buffer, and starts the operation with the rights it needs. */
NTSTATUS IopBeginWithClass(IOP_OPERATION *Operation, UCHAR Major, ULONG Class, PVOID Buffer,
                           ULONG Length);

/* create.c */
/* Opens what exists, sharing everything. `Attributes` are of `Mode`, and `Flags` IoCreateFile's. */
NTSTATUS IopOpenFile(POBJECT_ATTRIBUTES Attributes, KPROCESSOR_MODE Mode, ACCESS_MASK Access,
                     ULONG Options, ULONG Flags, PHANDLE Handle);

/* parse.c */
NTSTATUS IopParseDevice(PVOID Object, OB_PARSE *Parse, PVOID *Result);
NTSTATUS IopParseFile(PVOID Object, OB_PARSE *Parse, PVOID *Result);

/* file.c */
/* Counts as one of the device's open files. */
NTSTATUS IopCreateFileObject(PDEVICE_OBJECT Device, BOOLEAN IsRelative, PFILE_OBJECT *File);
/* `Device`, and then the path that the driver gives, if it gives one. */
NTSTATUS IopNameFileAfter(PFILE_OBJECT File, PCUNICODE_STRING Device, PUNICODE_STRING Name);
/* Makes its requests start at a device in its stack. */
NTSTATUS IopHintAtDevice(PFILE_OBJECT File, PDEVICE_OBJECT Hint);
ULONG IopFileMode(const FILE_OBJECT *File);
VOID IopSetFileMode(PFILE_OBJECT File, ULONG Mode);

/* operation.c */
VOID IopRequirePassiveLevel(VOID);
NTSTATUS IopProbeInput(const VOID *Buffer, ULONG Length, ULONG Alignment);
/* If this succeeds, one of the three below must follow. */
NTSTATUS IopBeginOperation(IOP_OPERATION *Operation, ACCESS_MASK Access);
/* Gives up, before any driver has seen it. */
NTSTATUS IopFailOperation(IOP_OPERATION *Operation, NTSTATUS Status);
/* Reports a result that was had without an IRP. */
NTSTATUS IopAnswerOperation(IOP_OPERATION *Operation, IO_STATUS_BLOCK Result);
/* Sends its IRP, unless `Built` says that building it failed. */
NTSTATUS IopSendOperation(IOP_OPERATION *Operation, NTSTATUS Built);
/* Allocates its IRP, and returns the location to fill in, or NULL. */
PIO_STACK_LOCATION IopStartIrp(IOP_OPERATION *Operation, UCHAR Major);
/* An APC or a port's packet needs an IRP. */
BOOLEAN IopMayUseFastIo(const IOP_OPERATION *Operation);
VOID IopCheckFastIoReturn(const VOID *Routine);
