/* Handle tables: one for each process. The system process's also holds the kernel handles. */
#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/internal.h"
#include "fakekernel/ps/ps.h"

#define KERNEL_HANDLE_BITS ((ULONG_PTR)(LONG_PTR)MINLONG)

enum {
    FirstCapacity = 64,
    HandleLimit = 65536,
    HandleStep = 4, /* The low two bits belong to the caller. */
};

/* Entry N has the handle (N + 1) * HandleStep. */
typedef struct _OB_HANDLE_TABLE {
    OB_HANDLE_ENTRY *Entries;
    ULONG Capacity;
    ULONG Count;
    ULONG FirstFree; /* No entry before it is free. */
} OB_HANDLE_TABLE;

static KSPIN_LOCK ObpHandleLock; /* guards every table, and the processes' pointers to them */
static OB_HANDLE_TABLE ObpKernelTable;

BOOLEAN NTAPI ObIsKernelHandle(HANDLE Handle)
{
    return ((ULONG_PTR)Handle & KERNEL_HANDLE_BITS) == KERNEL_HANDLE_BITS &&
           Handle != NtCurrentProcess() && Handle != NtCurrentThread();
}

HANDLE ObpMarkKernelHandle(HANDLE Handle)
{
    return (HANDLE)((ULONG_PTR)Handle | KERNEL_HANDLE_BITS);
}

static OB_HANDLE_TABLE *ObpTableOf(PEPROCESS Process)
{
    return Process == PsInitialSystemProcess ? &ObpKernelTable : Process->Handles;
}

static OB_HANDLE_ENTRY *ObpFindEntry(PEPROCESS Process, HANDLE Handle, KPROCESSOR_MODE Mode,
                                     OB_HANDLE_TABLE **Owner)
{
    const BOOLEAN IsKernel = Mode == KernelMode && ObIsKernelHandle(Handle);
    const ULONG_PTR Value = (ULONG_PTR)Handle ^ (IsKernel ? KERNEL_HANDLE_BITS : 0);
    const ULONG_PTR Index = Value / HandleStep - 1;
    OB_HANDLE_TABLE *Table = IsKernel ? &ObpKernelTable : ObpTableOf(Process);

    if (Owner) {
        *Owner = Table;
    }
    return Table && Index < Table->Capacity && Table->Entries[Index].Object ? &Table->Entries[Index]
                                                                            : NULL;
}

static NTSTATUS ObpGrowTable(OB_HANDLE_TABLE *Table, ULONG Capacity)
{
    OB_HANDLE_ENTRY *Entries =
        Capacity <= HandleLimit ? MmAllocateZeroed(Capacity * sizeof(*Entries), "Obtb") : NULL;

    if (!Entries) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    if (Table->Entries) {
        RtlCopyMemory(Entries, Table->Entries, Table->Capacity * sizeof(*Entries));
        ExFreePool(Table->Entries);
    }
    Table->Entries = Entries;
    Table->Capacity = Capacity;
    return STATUS_SUCCESS;
}

NTSTATUS ObpAddEntry(PEPROCESS Process, const OB_HANDLE_ENTRY *Entry, PHANDLE Handle)
{
    const KIRQL Irql = KiLock(&ObpHandleLock);
    OB_HANDLE_TABLE *Table = ObpTableOf(Process);
    NTSTATUS Status = Table ? STATUS_SUCCESS : STATUS_PROCESS_IS_TERMINATING;
    ULONG_PTR Value = 0;

    if (Table && Table->Count == Table->Capacity) {
        Status = ObpGrowTable(Table, max(2 * Table->Capacity, FirstCapacity));
    }
    if (NT_SUCCESS(Status)) {
        while (Table->Entries[Table->FirstFree].Object) {
            Table->FirstFree++;
        }
        Table->Entries[Table->FirstFree++] = *Entry;
        Table->Count++;
        Value = (ULONG_PTR)Table->FirstFree * HandleStep;
    }
    KiUnlock(&ObpHandleLock, Irql);
    *Handle = (HANDLE)Value;
    return Status;
}

NTSTATUS ObpReadEntry(PEPROCESS Process, HANDLE Handle, KPROCESSOR_MODE Mode,
                      OB_HANDLE_ENTRY *Entry)
{
    const KIRQL Irql = KiLock(&ObpHandleLock);
    const OB_HANDLE_ENTRY *Found = ObpFindEntry(Process, Handle, Mode, NULL);

    if (Found) {
        *Entry = *Found;
        ObReferenceObject(Found->Object);
    }
    KiUnlock(&ObpHandleLock, Irql);
    return Found ? STATUS_SUCCESS : STATUS_INVALID_HANDLE;
}

NTSTATUS ObpRemoveEntry(PEPROCESS Process, HANDLE Handle, KPROCESSOR_MODE Mode, PVOID *Object)
{
    const KIRQL Irql = KiLock(&ObpHandleLock);
    OB_HANDLE_TABLE *Table;
    OB_HANDLE_ENTRY *Entry = ObpFindEntry(Process, Handle, Mode, &Table);
    NTSTATUS Status = STATUS_SUCCESS;

    if (!Entry) {
        Status = STATUS_INVALID_HANDLE;
    } else if (Entry->Flags & OBJ_PROTECT_CLOSE) {
        Status = STATUS_HANDLE_NOT_CLOSABLE;
    } else {
        *Object = Entry->Object;
        Entry->Object = NULL;
        Table->Count--;
        Table->FirstFree = min(Table->FirstFree, (ULONG)(Entry - Table->Entries));
    }
    KiUnlock(&ObpHandleLock, Irql);
    return Status;
}

NTSTATUS ObpSetEntryFlags(HANDLE Handle, KPROCESSOR_MODE Mode, ULONG Flags)
{
    const KIRQL Irql = KiLock(&ObpHandleLock);
    OB_HANDLE_ENTRY *Entry = ObpFindEntry(PsGetCurrentProcess(), Handle, Mode, NULL);

    if (Entry) {
        Entry->Flags = Flags;
    }
    KiUnlock(&ObpHandleLock, Irql);
    return Entry ? STATUS_SUCCESS : STATUS_INVALID_HANDLE;
}

ULONG ObCountHandles(PEPROCESS Process)
{
    const KIRQL Irql = KiLock(&ObpHandleLock);
    const OB_HANDLE_TABLE *Table = ObpTableOf(Process);
    const ULONG Count = Table ? Table->Count : 0;

    KiUnlock(&ObpHandleLock, Irql);
    return Count;
}

/* An inherited handle keeps its value. */
static NTSTATUS ObpInherit(OB_HANDLE_TABLE *Table, const OB_HANDLE_TABLE *Parent)
{
    const NTSTATUS Status = ObpGrowTable(Table, Parent->Capacity);

    for (ULONG Index = 0; NT_SUCCESS(Status) && Index < Parent->Capacity; Index++) {
        const OB_HANDLE_ENTRY *Entry = &Parent->Entries[Index];

        if (Entry->Object && (Entry->Flags & OBJ_INHERIT)) {
            ObpHoldOpen(Entry->Object);
            Table->Entries[Index] = *Entry;
            Table->Count++;
        }
    }
    return Status;
}

NTSTATUS ObCreateHandleTable(PEPROCESS Process, PEPROCESS Parent)
{
    OB_HANDLE_TABLE *Table = MmAllocateZeroed(sizeof(*Table), "Obtb");

    if (!Table) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const KIRQL Irql = KiLock(&ObpHandleLock);
    const OB_HANDLE_TABLE *Inherited = Parent ? ObpTableOf(Parent) : NULL;
    const NTSTATUS Status =
        Inherited && Inherited->Count != 0 ? ObpInherit(Table, Inherited) : STATUS_SUCCESS;

    Process->Handles = NT_SUCCESS(Status) ? Table : NULL;
    KiUnlock(&ObpHandleLock, Irql);
    if (!NT_SUCCESS(Status)) {
        ExFreePool(Table);
    }
    return Status;
}

VOID ObDeleteHandleTable(PEPROCESS Process)
{
    const KIRQL Irql = KiLock(&ObpHandleLock);
    OB_HANDLE_TABLE *Table = Process->Handles;

    Process->Handles = NULL;
    KiUnlock(&ObpHandleLock, Irql);
    if (!Table) {
        return;
    }
    for (ULONG Index = 0; Index < Table->Capacity; Index++) {
        if (Table->Entries[Index].Object) {
            ObpLetGo(Table->Entries[Index].Object);
        }
    }
    if (Table->Entries) {
        ExFreePool(Table->Entries);
    }
    ExFreePool(Table);
}
