/*
 * User stacks, which grow through a guard page:
 *
 *   Deallocation | never committed | last resort | ... reserved | guard | committed | Base
 *
 * When the guard would come down into the last resort, all of that is committed for the handler of
 * the overflow to run on.
 */
#include "fakekernel/mm/region.h"
#include "fakekernel/ps/ps.h"

enum {
    LastResortEnd = 4 * PAGE_SIZE
};

NTSTATUS MmCreateUserStack(PEPROCESS Process, SIZE_T Reserve, SIZE_T Commit, MM_USER_STACK *Stack)
{
    if (!MiIsUserRange(NULL, Reserve) || !MiIsUserRange(NULL, Commit)) {
        return STATUS_NO_MEMORY;
    }
    const SIZE_T Committed = ROUND_TO_PAGES(max(Commit, 1));
    MI_PLACE Place = {
        .Size = ALIGN_UP_BY(max(Reserve, Committed + PAGE_SIZE + LastResortEnd),
                            MmAllocationGranularity),
    };
    NTSTATUS Status = MiAllocateMemory(Process, &Place, MEM_RESERVE, PAGE_READWRITE);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PUCHAR Limit = Place.Base + Place.Size - Committed;

    *Stack = (MM_USER_STACK){Limit + Committed, Limit, Place.Base};
    Place = (MI_PLACE){.Base = Limit, .Size = Committed};
    Status = MiAllocateMemory(Process, &Place, MEM_COMMIT, PAGE_READWRITE);
    if (NT_SUCCESS(Status)) {
        Place = (MI_PLACE){.Base = Limit - PAGE_SIZE, .Size = PAGE_SIZE};
        Status = MiAllocateMemory(Process, &Place, MEM_COMMIT, PAGE_READWRITE | PAGE_GUARD);
    }
    if (!NT_SUCCESS(Status)) {
        MmFreeUserMemory(Process, Stack->Deallocation);
    }
    return Status;
}

/* `*Limit` is the page that was the guard, and gets the lowest one that can be used. */
static NTSTATUS MiMoveGuard(const MI_REGION *Stack, PUCHAR *Limit)
{
    PUCHAR Lowest = Stack->Base + PAGE_SIZE;

    if (*Limit > Stack->Base + LastResortEnd &&
        NT_SUCCESS(MiCommitRange(Stack, *Limit - PAGE_SIZE, *Limit, PAGE_READWRITE | PAGE_GUARD))) {
        return STATUS_SUCCESS;
    }
    if (Lowest < *Limit && NT_SUCCESS(MiCommitRange(Stack, Lowest, *Limit, PAGE_READWRITE))) {
        *Limit = Lowest;
    }
    return STATUS_STACK_OVERFLOW;
}

/* The TEB is the program's to spoil, so it is never touched in a way that could fault again. */
static NTSTATUS MiGrowStack(PEPROCESS Process, const VOID *Guard)
{
    const MM_SPACE *Space = MiSpaceOf(Process);
    const NT_TIB *Teb = KeGetCurrentThread()->Teb;
    NTSTATUS Status = STATUS_GUARD_PAGE_VIOLATION;
    ULONG Frame;

    if (!Teb || &Process->Pcb != KeGetCurrentThread()->Process ||
        !NT_SUCCESS(MiResolve(MiFindPte(Space->Root, Teb, FALSE), Teb, MmWriteAccess, MiLockBriefly,
                              &Frame))) {
        return Status;
    }
    NT_TIB *Tib = (NT_TIB *)(MiFrameAddress(Frame) + BYTE_OFFSET(Teb));
    PUCHAR Limit = PAGE_ALIGN(Guard);

    MiLockRegions();
    const MI_REGION *Stack = MiFindRegion(Space, Guard);
    if (Stack && Stack->Kind == MiPrivateRegion &&
        Stack == MiFindRegion(Space, (PUCHAR)Tib->StackBase - 1)) {
        Status = MiMoveGuard(Stack, &Limit);
        Tib->StackLimit = Limit;
    }
    MiUnlockRegions();
    MiUnlockFrame(Frame);
    return Status;
}

NTSTATUS MiTouch(PEPROCESS Process, const VOID *Address, MM_ACCESS Access, ULONG Flags,
                 PULONG Frame)
{
    if (!MiIsSystemAddress(Address) && !MiIsUserRange(Address, 1)) {
        return STATUS_ACCESS_VIOLATION;
    }
    const MMPTE *Pte = MiFindPte(MiSpaceOf(Process)->Root, Address, FALSE);
    NTSTATUS Status = MiResolve(Pte, Address, Access, Flags, Frame);

    if (Status == STATUS_GUARD_PAGE_VIOLATION) {
        Status = MiGrowStack(Process, Address);
        if (NT_SUCCESS(Status)) {
            Status = MiResolve(Pte, Address, Access, Flags, Frame);
        }
    }
    return Status;
}
