/* The local APIC. CPU n has APIC ID n, and the timer counts nanoseconds, on both machines. */
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/mm/mm.h"

/* Registers, by their offset in units of 16 bytes. */
typedef enum _APIC_REGISTER {
    ApicEndOfInterrupt = 0x0b,
    ApicSpurious = 0x0f,
    ApicCommand = 0x30,
    ApicDestination = 0x31,
    ApicTimer = 0x32,
    ApicPerformance = 0x34,
    ApicLint0 = 0x35,
    ApicTimerStart = 0x38,
    ApicTimerCount = 0x39,
    ApicTimerDivide = 0x3e,
} APIC_REGISTER;

enum {
    ApicEnable = 0x100,
    ApicMasked = 0x10000,
    ApicDivideByOne = 0xb,
    ApicDeliverNmi = 0x400,
    ApicDeliverInit = 0x4500,
    ApicDeliverStartup = 0x4600,
    TimerHertz = 1000000000,
    CalibrationCounts = 2000000,
    CpuidTscLeaf = 0x15,
    PicMasterMask = 0x21,
    PicSlaveMask = 0xa1,
};

static volatile ULONG (*KiApic)[4];

static VOID KiWriteApic(APIC_REGISTER Register, ULONG Value)
{
    KiApic[Register][0] = Value;
}

VOID KiInitializeApic(VOID)
{
    if (!KiApic) {
        KiApic = MmMapIoSpace((PHYSICAL_ADDRESS){.QuadPart = PC_APIC}, PAGE_SIZE, MmNonCached);
        __outbyte(PicMasterMask, 0xff);
        __outbyte(PicSlaveMask, 0xff);
    }
    KiWriteApic(ApicSpurious, ApicEnable | VectorSpurious);
    KiWriteApic(ApicLint0, ApicMasked);
    KiWriteApic(ApicTimerDivide, ApicDivideByOne);
    KiWriteApic(ApicTimer, VectorClock);
}

VOID KiAllowPerformanceInterrupt(VOID)
{
    KiWriteApic(ApicPerformance, VectorPerformance);
}

VOID KiEndInterrupt(VOID)
{
    KiWriteApic(ApicEndOfInterrupt, 0);
}

static VOID KiSendCommand(ULONG Processor, ULONG Command)
{
    /* An interrupt between the two writes could send a command of its own. */
    const BOOLEAN Enabled = KiDisableInterrupts();

    KiWriteApic(ApicDestination, Processor << 24);
    KiWriteApic(ApicCommand, Command);
    KiRestoreInterrupts(Enabled);
}

VOID KiRequestInterrupt(ULONG Processor, KINTERRUPT_REQUEST Request)
{
    static const ULONG Commands[] = {
        [KiRequestApc] = VectorApc,
        [KiRequestDispatch] = VectorDispatch,
        [KiRequestIpi] = VectorIpi,
        [KiRequestNmi] = ApicDeliverNmi,
    };
    KiSendCommand(Processor, Commands[Request]);
}

VOID KiSendStartup(ULONG Processor)
{
    KiSendCommand(Processor, ApicDeliverInit);
    KiSendCommand(Processor, ApicDeliverStartup | PC_AP_START >> PAGE_SHIFT);
}

VOID KiSetClockInterrupt(ULONG64 Delay)
{
    const ULONG CountsPerUnit = TimerHertz / TIME_UNITS_PER_SECOND;
    const ULONG64 Longest = MAXULONG / CountsPerUnit;

    /* A count of 0 would stop the timer. */
    KiWriteApic(ApicTimerStart, (ULONG)min(Delay, Longest) * CountsPerUnit + 1);
}

/* Reads both clocks at one instant. A host may pause the machine at any time, so try a few. */
static ULONG KiSampleClocks(ULONG64 *TimeStamp)
{
    ULONG64 Narrowest = MAXULONG64;
    ULONG Best = 0;

    for (ULONG Try = 0; Try < 8; Try++) {
        const ULONG64 Before = KiReadTimeStamp();
        const ULONG Count = KiApic[ApicTimerCount][0];
        const ULONG64 Width = KiReadTimeStamp() - Before;

        if (Width < Narrowest) {
            Narrowest = Width;
            Best = Count;
            *TimeStamp = Before;
        }
    }
    return Best;
}

ULONG64 KiMeasureTimeStampFrequency(VOID)
{
    int Leaf[4];
    ULONG64 Start = 0;
    ULONG64 End = 0;

    __cpuid(Leaf, 0);
    if (Leaf[0] >= CpuidTscLeaf) {
        __cpuid(Leaf, CpuidTscLeaf);
        if (Leaf[0] != 0 && Leaf[1] != 0 && Leaf[2] != 0) {
            return (ULONG64)(ULONG)Leaf[2] * (ULONG)Leaf[1] / (ULONG)Leaf[0];
        }
    }

    KiWriteApic(ApicTimerStart, MAXULONG);
    const ULONG First = KiSampleClocks(&Start);
    while (First - KiApic[ApicTimerCount][0] < CalibrationCounts) {
        KiPause();
    }
    const ULONG Counts = First - KiSampleClocks(&End);
    KiWriteApic(ApicTimerStart, 0);
    return (End - Start) * TimerHertz / Counts;
}
