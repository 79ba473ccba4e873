/* Each CPU's control region and descriptor tables. */
#include "fakekernel/arch/x64/x64.h"
#include "fakekernel/mm/mm.h"

enum {
    GdtEntryCount = 16,
    DoubleFaultStack = 1, /* interrupt stack table entries */
    NmiStack = 2,
    GateInterrupt = 0x8e,
    GateUserCallable = 0x60,
    DescriptorTss = 0x89,
    PrcbOffset = 0x180,
};

#define MSR_GS_BASE 0xc0000101

typedef struct __attribute__((packed)) _KTSS64 {
    ULONG Reserved0;
    ULONG64 Rsp[3];
    ULONG64 Ist[8]; /* the first is reserved */
    UCHAR Reserved1[10];
    USHORT IoMapBase;
} KTSS64;
_Static_assert(sizeof(KTSS64) == 104, "TSS");

typedef struct _KIDT_GATE {
    USHORT OffsetLow;
    USHORT Selector;
    UCHAR Ist;
    UCHAR Attributes;
    USHORT OffsetMiddle;
    ULONG OffsetHigh;
    ULONG Reserved;
} KIDT_GATE;
_Static_assert(sizeof(KIDT_GATE) == 16, "IDT gate");

typedef struct __attribute__((packed)) _KTABLE_REGISTER {
    USHORT Limit;
    PVOID Base;
} KTABLE_REGISTER;

typedef struct _KPROCESSOR {
    union {
        KPCR Pcr;
        UCHAR PcrSpace[PrcbOffset];
    };
    KPRCB Prcb;
    ULONG64 Gdt[GdtEntryCount];
    KTSS64 Tss;
    DECLSPEC_ALIGN(16) KIDT_GATE Idt[VectorCount];
} KPROCESSOR;
_Static_assert(offsetof(KPROCESSOR, Prcb.LegacyNumber) == 0x184, "gs:0x184");
_Static_assert(offsetof(KPROCESSOR, Prcb.CurrentThread) == PCR_CURRENT_THREAD, "gs:0x188");
_Static_assert(offsetof(KPROCESSOR, Prcb.Number) == 0x1a4, "gs:0x1a4");

/* Read by KiProcessorStartCode. */
typedef struct _KPROCESSOR_START {
    ULONG TopPageTable;
    ULONG Number;
    PVOID Stack;
    VOID (*Routine)(ULONG Number);
} KPROCESSOR_START;

extern const UCHAR KiProcessorStartCode[], KiProcessorStartParameters[];

static KPROCESSOR KiBootProcessorBlock;
static KPROCESSOR *KiProcessors[BOOT_MAX_CPUS] = {&KiBootProcessorBlock};

PKPRCB KiGetPrcb(ULONG Number)
{
    return &KiProcessors[Number]->Prcb;
}

static VOID KiSetGate(KIDT_GATE *Gate, const VOID *Handler, UCHAR Ist)
{
    const ULONG_PTR Address = (ULONG_PTR)Handler;

    *Gate = (KIDT_GATE){
        .OffsetLow = (USHORT)Address,
        .Selector = X64_KERNEL_CODE,
        .Ist = Ist,
        .Attributes = GateInterrupt,
        .OffsetMiddle = (USHORT)(Address >> 16),
        .OffsetHigh = (ULONG)(Address >> 32),
    };
}

static VOID KiBuildTables(KPROCESSOR *Processor)
{
    const ULONG64 Tss = (ULONG64)&Processor->Tss;

    Processor->Gdt[X64_KERNEL_CODE / 8] = X64_KERNEL_CODE_DESCRIPTOR;
    Processor->Gdt[X64_KERNEL_DATA / 8] = X64_KERNEL_DATA_DESCRIPTOR;
    Processor->Gdt[X64_USER_DATA / 8] = X64_USER_DATA_DESCRIPTOR;
    Processor->Gdt[X64_USER_CODE / 8] = X64_USER_CODE_DESCRIPTOR;
    Processor->Gdt[X64_TSS / 8] = (sizeof(KTSS64) - 1) | (Tss & 0xffffff) << 16 |
                                  (ULONG64)DescriptorTss << 40 | (Tss & 0xff000000) << 32;
    Processor->Gdt[X64_TSS / 8 + 1] = Tss >> 32;
    Processor->Tss.IoMapBase = sizeof(KTSS64);

    for (ULONG Vector = 0; Vector < VectorCount; Vector++) {
        KiSetGate(&Processor->Idt[Vector], KiTrapStubs[Vector], 0);
    }
    Processor->Idt[VectorBreakpoint].Attributes |= GateUserCallable;
}

static VOID KiLoadProcessor(ULONG Number)
{
    KPROCESSOR *Processor = KiProcessors[Number];
    const KTABLE_REGISTER Gdt = {sizeof(Processor->Gdt) - 1, Processor->Gdt};
    const KTABLE_REGISTER Idt = {sizeof(Processor->Idt) - 1, Processor->Idt};

    KiBuildTables(Processor);
    Processor->Pcr.Self = &Processor->Pcr;
    Processor->Pcr.CurrentPrcb = &Processor->Prcb;
    Processor->Pcr.GdtBase = (PVOID)Processor->Gdt;
    Processor->Pcr.IdtBase = (PVOID)Processor->Idt;
    Processor->Pcr.TssBase = &Processor->Tss;
    Processor->Pcr.MajorVersion = 1;
    Processor->Pcr.MinorVersion = 1;
    Processor->Prcb.MxCsr = X64_MXCSR;
    Processor->Prcb.Number = Number;
    Processor->Prcb.LegacyNumber = (USHORT)Number;

    /* The boot GDT has the same code selector, so cs needs no reload. */
    __asm__ volatile("lgdt %0; lidt %1; ltr %w2" : : "m"(Gdt), "m"(Idt), "r"(X64_TSS) : "memory");
    __asm__ volatile("mov %0, %%ss" : : "r"(X64_KERNEL_DATA));
    __asm__ volatile("mov %0, %%ds; mov %0, %%es; mov %0, %%fs; mov %0, %%gs"
                     :
                     : "r"(X64_USER_DATA | 3));
    __asm__ volatile("fninit; ldmxcsr %0" : : "m"(Processor->Prcb.MxCsr));
    __writemsr(MSR_GS_BASE, (ULONG64)Processor);
    KiSetIrql(DISPATCH_LEVEL);
}

VOID KiInitializeBootProcessor(VOID)
{
    KiLoadProcessor(0);
}

VOID KiInitializeInterrupts(VOID)
{
    KPROCESSOR *Processor = KiProcessors[KeGetCurrentPrcb()->Number];
    ULONG64 *DoubleFaultBase = (ULONG64 *)MmCreateBootStack() - 2;

    /* KiDoubleFaultEntry clears the slot through this. */
    *DoubleFaultBase = (ULONG64)&Processor->Tss + offsetof(KTSS64, Ist[DoubleFaultStack]);
    Processor->Tss.Ist[DoubleFaultStack] = (ULONG64)DoubleFaultBase;
    Processor->Tss.Ist[NmiStack] = (ULONG64)MmCreateBootStack();
    KiSetGate(&Processor->Idt[VectorDoubleFault], KiDoubleFaultEntry, DoubleFaultStack);
    KiSetGate(&Processor->Idt[VectorNmi], KiTrapStubs[VectorNmi], NmiStack);
    KiInitializeApic();
}

VOID KiEnterProcessor(ULONG Number)
{
    KiLoadProcessor(Number);
    KiStartProcessor();
}

VOID KiBootProcessor(ULONG Number, PVOID StackBase)
{
    const SIZE_T CodeSize = (SIZE_T)(KiProcessorStartParameters - KiProcessorStartCode);
    PUCHAR Copy = MiDirectAddress(X64_AP_START);

    KiProcessors[Number] = MmAllocateBootMemory(sizeof(KPROCESSOR));
    RtlCopyMemory(Copy, KiProcessorStartCode, CodeSize);
    *(KPROCESSOR_START *)(Copy + CodeSize) = (KPROCESSOR_START){
        .TopPageTable = (ULONG)__readcr3(),
        .Number = Number,
        .Stack = KiEmptyFrame(StackBase),
        .Routine = KiEnterProcessor,
    };
    KiSendStartup(Number);
}
