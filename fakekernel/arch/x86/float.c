/*
 * Lending the floating-point unit to a driver, whose DPC may have interrupted another user of it.
 */
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/mm/mm.h"

/* The first parameter of INVALID_FLOATING_POINT_STATE. */
enum {
    FloatStateNotSaved = 0,
    FloatStateWrongIrql = 1,
    FloatStateWrongThread = 2,
};

#define FLOAT_STATE_BUGCHECK 0xe7

/* What a KFLOATING_SAVE holds here. The registers do not fit into it. */
typedef struct _KFLOAT_LOAN {
    PVOID Block;
    PKTHREAD Thread;
    KIRQL Irql;
} KFLOAT_LOAN;
_Static_assert(sizeof(KFLOAT_LOAN) <= sizeof(KFLOATING_SAVE), "KFLOATING_SAVE");

static XSAVE_FORMAT *KiLoanedState(const KFLOAT_LOAN *Loan)
{
    return ALIGN_UP_POINTER_BY(Loan->Block, _Alignof(XSAVE_FORMAT));
}

NTSTATUS NTAPI KeSaveFloatingPointState(PKFLOATING_SAVE Save)
{
    KFLOAT_LOAN *Loan = (KFLOAT_LOAN *)Save;

    *Loan = (KFLOAT_LOAN){
        MmAllocateZeroed(sizeof(XSAVE_FORMAT) + _Alignof(XSAVE_FORMAT), "KeFp"),
        KeGetCurrentThread(),
        KeGetCurrentIrql(),
    };
    if (!Loan->Block) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    KiSaveAndResetFloat(KiLoanedState(Loan));
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI KeRestoreFloatingPointState(PKFLOATING_SAVE Save)
{
    KFLOAT_LOAN *Loan = (KFLOAT_LOAN *)Save;

    if (!Loan->Block) {
        KeBugCheckEx(FLOAT_STATE_BUGCHECK, FloatStateNotSaved, 0, 0, 0);
    }
    if (Loan->Irql != KeGetCurrentIrql()) {
        KeBugCheckEx(FLOAT_STATE_BUGCHECK, FloatStateWrongIrql, Loan->Irql, KeGetCurrentIrql(), 0);
    }
    if (Loan->Thread != KeGetCurrentThread()) {
        KeBugCheckEx(FLOAT_STATE_BUGCHECK, FloatStateWrongThread, (ULONG_PTR)Loan->Thread,
                     (ULONG_PTR)KeGetCurrentThread(), 0);
    }
    KiRestoreFloat(KiLoanedState(Loan));
    ExFreePool(Loan->Block);
    Loan->Block = NULL;
    return STATUS_SUCCESS;
}
