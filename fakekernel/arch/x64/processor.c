/* Each CPU's control region and descriptor tables. */
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/mm/mm.h"

enum {
    GdtEntryCount = 16,
    DoubleFaultStack = 1, /* interrupt stack table entries */
    NmiStack = 2,
    PrcbOffset = 0x180,
};

#define MSR_STAR           0xc0000081
#define MSR_LSTAR          0xc0000082
#define MSR_FLAG_MASK      0xc0000084
#define MSR_KERNEL_GS_BASE 0xc0000102

#define SYSTEM_CALL_CLEARS 0x44700 /* AC, NT, DF, IF and TF */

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
_Static_assert(offsetof(KPCR, TssBase) == PCR_TSS, "KPCR");
_Static_assert(offsetof(KPCR, UserRsp) == PCR_USER_RSP, "KPCR");
_Static_assert(offsetof(KTSS64, Rsp) == TSS_RSP0, "TSS");

extern const UCHAR KiSystemCall64[];

static KPROCESSOR KiBootProcessorBlock;
static KPROCESSOR *KiProcessors[BOOT_MAX_CPUS] = {&KiBootProcessorBlock};

PKPRCB KiGetPrcb(ULONG Number)
{
    return &KiProcessors[Number]->Prcb;
}

static VOID KiSetGate(KPROCESSOR *Processor, ULONG Vector, const VOID *Handler, UCHAR Ist)
{
    const ULONG_PTR Address = (ULONG_PTR)Handler;

    Processor->Idt[Vector] = (KIDT_GATE){
        .OffsetLow = (USHORT)Address,
        .Selector = X64_KERNEL_CODE,
        .Ist = Ist,
        .Attributes = KiGateAttributes(Vector),
        .OffsetMiddle = (USHORT)(Address >> 16),
        .OffsetHigh = (ULONG)(Address >> 32),
    };
}

static VOID KiBuildTables(KPROCESSOR *Processor)
{
    const ULONG64 Tss = (ULONG64)&Processor->Tss;

    Processor->Gdt[X64_KERNEL_CODE / 8] = X64_KERNEL_CODE_DESCRIPTOR;
    Processor->Gdt[X64_KERNEL_DATA / 8] = PC_KERNEL_DATA_DESCRIPTOR;
    Processor->Gdt[X64_USER_DATA / 8] = PC_USER_DATA_DESCRIPTOR;
    Processor->Gdt[X64_USER_CODE / 8] = X64_USER_CODE_DESCRIPTOR;
    Processor->Gdt[X64_TSS / 8] = KiDescriptor((ULONG)Tss, sizeof(KTSS64) - 1, DescriptorTss);
    Processor->Gdt[X64_TSS / 8 + 1] = Tss >> 32;
    Processor->Tss.IoMapBase = sizeof(KTSS64);

    for (ULONG Vector = 0; Vector < VectorCount; Vector++) {
        KiSetGate(Processor, Vector, KiTrapStubs[Vector], 0);
    }
}

VOID KiCreateProcessor(ULONG Number)
{
    KiProcessors[Number] = MmAllocateBootMemory(sizeof(KPROCESSOR));
}

VOID KiLoadProcessor(ULONG Number)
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
    Processor->Prcb.MxCsr = PC_MXCSR;
    Processor->Prcb.Number = Number;
    Processor->Prcb.LegacyNumber = (USHORT)Number;

    /* The boot GDT has the same code selector, so cs needs no reload. */
    __asm__ volatile("lgdt %0; lidt %1; ltr %w2" : : "m"(Gdt), "m"(Idt), "r"(X64_TSS) : "memory");
    __asm__ volatile("mov %0, %%ss" : : "r"(X64_KERNEL_DATA));
    __asm__ volatile("mov %0, %%ds; mov %0, %%es; mov %0, %%fs; mov %0, %%gs"
                     :
                     : "r"(X64_USER_DATA | UserPrivilege));
    __asm__ volatile("fninit; ldmxcsr %0" : : "m"(Processor->Prcb.MxCsr));
    __writemsr(X64_MSR_GS_BASE, (ULONG64)Processor);
    __writemsr(MSR_STAR, (ULONG64)(X64_USER_CODE - 16) << 48 | (ULONG64)X64_KERNEL_CODE << 32);
    __writemsr(MSR_LSTAR, (ULONG64)KiSystemCall64);
    __writemsr(MSR_FLAG_MASK, SYSTEM_CALL_CLEARS);
    KiSetIrql(DISPATCH_LEVEL);
}

VOID KiInitializeInterrupts(VOID)
{
    KPROCESSOR *Processor = KiProcessors[KeGetCurrentPrcb()->Number];
    ULONG64 *DoubleFaultBase = (ULONG64 *)MmCreateBootStack() - 2;

    /* KiDoubleFaultEntry clears the slot through this. */
    *DoubleFaultBase = (ULONG64)&Processor->Tss + offsetof(KTSS64, Ist[DoubleFaultStack]);
    Processor->Tss.Ist[DoubleFaultStack] = (ULONG64)DoubleFaultBase;
    Processor->Prcb.NmiStack = (KSTACK){MmCreateBootStack(), ARCH_KERNEL_STACK_SIZE};
    Processor->Tss.Ist[NmiStack] = (ULONG64)Processor->Prcb.NmiStack.Base;
    KiSetGate(Processor, VectorDoubleFault, KiDoubleFaultEntry, DoubleFaultStack);
    KiSetGate(Processor, VectorNmi, KiTrapStubs[VectorNmi], NmiStack);
    KiInitializeApic();
}

VOID KiLoadUserState(const KTHREAD *Next)
{
    KiProcessors[KeGetCurrentPrcb()->Number]->Tss.Rsp[0] = KiRingZeroStack(Next);
    if (Next->UserState) {
        __writemsr(MSR_KERNEL_GS_BASE, (ULONG64)Next->Teb);
    }
}
