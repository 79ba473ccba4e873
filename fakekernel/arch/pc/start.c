/* Starting the other CPUs. */
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/mm/mm.h"

/* Read by KiProcessorStartCode. */
typedef struct _KPROCESSOR_START {
    ULONG RootTable;
    ULONG Number;
    PVOID Stack;
    VOID(FASTCALL *Routine)(ULONG Number);
} KPROCESSOR_START;

extern const UCHAR KiProcessorStartCode[], KiProcessorStartParameters[];

VOID KiInitializeBootProcessor(VOID)
{
    KiLoadProcessor(0);
}

static DECLSPEC_NORETURN VOID FASTCALL KiEnterProcessor(ULONG Number)
{
    KiLoadProcessor(Number);
    KiStartProcessor();
}

VOID KiBootProcessor(ULONG Number, PVOID StackBase)
{
    const SIZE_T CodeSize = (SIZE_T)(KiProcessorStartParameters - KiProcessorStartCode);
    PUCHAR Copy = MiDirectAddress(PC_AP_START);

    KiCreateProcessor(Number);
    RtlCopyMemory(Copy, KiProcessorStartCode, CodeSize);
    *(KPROCESSOR_START *)(Copy + CodeSize) = (KPROCESSOR_START){
        .RootTable = (ULONG)KiCurrentRootTable(),
        .Number = Number,
        .Stack = KiEmptyFrame(StackBase),
        .Routine = KiEnterProcessor,
    };
    KiSendStartup(Number);
}
