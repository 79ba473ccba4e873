/* Semaphores and mutants as objects. Releasing either can fail, which the kernel raises. */
#include "fakekernel/ex/waitable.h"

typedef struct _SEMAPHORE_BASIC_INFORMATION {
    LONG CurrentCount;
    LONG MaximumCount;
} SEMAPHORE_BASIC_INFORMATION;

typedef struct _MUTANT_BASIC_INFORMATION {
    LONG CurrentCount;
    BOOLEAN OwnedByCaller;
    BOOLEAN AbandonedState;
} MUTANT_BASIC_INFORMATION;

/* An owner has it on a list. */
static VOID ExpDeleteMutant(PVOID Mutant)
{
    KeReleaseMutant(Mutant, IO_NO_INCREMENT, TRUE, FALSE);
}

static OBJECT_TYPE ExpSemaphoreType =
    EX_WAITABLE_TYPE(L"Semaphore", SEMAPHORE_MODIFY_STATE, .Self = &ExpSemaphoreType);
static OBJECT_TYPE ExpMutantType = EX_WAITABLE_TYPE(L"Mutant", 0, .Delete = ExpDeleteMutant);
POBJECT_TYPE ExpSemaphoreTypePointer = &ExpSemaphoreType; /* exported as ExSemaphoreObjectType */

static NTSTATUS ExpRelease(PVOID Object, LONG Count, PLONG Previous)
{
    __try {
        *Previous = ObGetObjectType(Object) == &ExpMutantType
                        ? KeReleaseMutant(Object, IO_NO_INCREMENT, FALSE, FALSE)
                        : KeReleaseSemaphore(Object, IO_NO_INCREMENT, Count, FALSE);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        const NTSTATUS Status = (NTSTATUS)GetExceptionCode();

        return Status == STATUS_ABANDONED ? STATUS_MUTANT_NOT_OWNED : Status;
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtCreateSemaphore(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                                 LONG Count, LONG Limit)
{
    if (Limit <= 0 || Count < 0 || Count > Limit) {
        return STATUS_INVALID_PARAMETER;
    }
    PKSEMAPHORE Semaphore = ObAllocateObject(&ExpSemaphoreType, sizeof(*Semaphore));
    if (Semaphore) {
        KeInitializeSemaphore(Semaphore, Count, Limit);
    }
    return ObInsertForCaller(Semaphore, Attributes, Access, Handle);
}

NTSTATUS NTAPI NtOpenSemaphore(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes)
{
    return ObOpenForCaller(Attributes, &ExpSemaphoreType, Access, NULL, Handle);
}

NTSTATUS NTAPI NtReleaseSemaphore(HANDLE Handle, LONG Count, PLONG Previous)
{
    return Count > 0 ? ExpChangeState(Handle, &ExpSemaphoreType, ExpRelease, Count, Previous)
                     : STATUS_INVALID_PARAMETER;
}

static ULONG ExpDescribeSemaphore(PVOID Object, PVOID Information)
{
    PKSEMAPHORE Semaphore = Object;

    *(SEMAPHORE_BASIC_INFORMATION *)Information =
        (SEMAPHORE_BASIC_INFORMATION){KeReadStateSemaphore(Semaphore), Semaphore->Limit};
    return sizeof(SEMAPHORE_BASIC_INFORMATION);
}

NTSTATUS NTAPI NtQuerySemaphore(HANDLE Handle, ULONG Class, PVOID Buffer, ULONG Size, PULONG Needed)
{
    return ExpQueryState(Handle, &ExpSemaphoreType, ExpDescribeSemaphore, Class, Buffer, Size,
                         Needed);
}

NTSTATUS NTAPI NtCreateMutant(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                              BOOLEAN Owned)
{
    PKMUTANT Mutant = ObAllocateObject(&ExpMutantType, sizeof(*Mutant));

    if (Mutant) {
        KeInitializeMutant(Mutant, Owned);
    }
    return ObInsertForCaller(Mutant, Attributes, Access, Handle);
}

NTSTATUS NTAPI NtOpenMutant(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes)
{
    return ObOpenForCaller(Attributes, &ExpMutantType, Access, NULL, Handle);
}

NTSTATUS NTAPI NtReleaseMutant(HANDLE Handle, PLONG Previous)
{
    return ExpChangeState(Handle, &ExpMutantType, ExpRelease, 1, Previous);
}

static ULONG ExpDescribeMutant(PVOID Object, PVOID Buffer)
{
    const KMUTANT *Mutant = Object;
    MUTANT_BASIC_INFORMATION *Information = Buffer;

    Information->CurrentCount = Mutant->Header.SignalState;
    Information->OwnedByCaller = Mutant->OwnerThread == KeGetCurrentThread();
    Information->AbandonedState = Mutant->Abandoned;
    return sizeof(*Information);
}

NTSTATUS NTAPI NtQueryMutant(HANDLE Handle, ULONG Class, PVOID Buffer, ULONG Size, PULONG Needed)
{
    return ExpQueryState(Handle, &ExpMutantType, ExpDescribeMutant, Class, Buffer, Size, Needed);
}

NTSTATUS ExSignalForCaller(HANDLE Handle)
{
    NTSTATUS Status = NtSetEvent(Handle, NULL);

    if (Status == STATUS_OBJECT_TYPE_MISMATCH) {
        Status = NtReleaseSemaphore(Handle, 1, NULL);
    }
    return Status == STATUS_OBJECT_TYPE_MISMATCH ? NtReleaseMutant(Handle, NULL) : Status;
}
