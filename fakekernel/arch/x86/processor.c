/* Each CPU's control region, descriptor tables and tasks. */
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/mm/mm.h"

enum {
    GdtEntryCount = 16,
    GateTask = 0x85,
    DescriptorKernelData = 0x93,
    DescriptorUserData = 0xf3,
    EFlagsReset = 0x2,
};

#define DESCRIPTOR_32_BITS (1ULL << 54)

typedef struct _KTSS32 {
    ULONG BackLink;
    struct {
        ULONG Esp;
        ULONG Ss;
    } Rings[3];
    ULONG Cr3;
    ULONG Eip;
    ULONG EFlags;
    ULONG General[GeneralRegisterCount];
    ULONG Es, Cs, Ss, Ds, Fs, Gs;
    ULONG Ldt;
    USHORT Trap;
    USHORT IoMapBase;
} KTSS32;
_Static_assert(sizeof(KTSS32) == 104, "TSS");
_Static_assert(offsetof(KTSS32, Eip) == TSS_EIP && offsetof(KTSS32, EFlags) == TSS_EFLAGS, "TSS");
_Static_assert(offsetof(KTSS32, General) == TSS_GENERAL && offsetof(KTSS32, Cs) == TSS_CS, "TSS");

typedef struct _KIDT_GATE {
    USHORT OffsetLow;
    USHORT Selector;
    UCHAR Reserved;
    UCHAR Attributes;
    USHORT OffsetHigh;
} KIDT_GATE;
_Static_assert(sizeof(KIDT_GATE) == 8, "IDT gate");

typedef struct _KPROCESSOR {
    union {
        KPCR Pcr;
        UCHAR PcrSpace[PCR_RESUME];
    };
    ULONG Resume[2];
    KPRCB Prcb;
    ULONG64 Gdt[GdtEntryCount];
    KTSS32 Tss;
    KTSS32 DoubleFaultTss;
    KIDT_GATE Idt[VectorCount];
} KPROCESSOR;
_Static_assert(offsetof(KPCR, SelfPcr) == 0x1c && offsetof(KPCR, Number) == 0x51, "KPCR");
_Static_assert(offsetof(KPCR, Irql) == PCR_IRQL, "KPCR");
_Static_assert(offsetof(KPROCESSOR, Prcb.CurrentThread) == PCR_CURRENT_THREAD, "fs:0x124");

static KPROCESSOR KiBootProcessorBlock;
static KPROCESSOR *KiProcessors[BOOT_MAX_CPUS] = {&KiBootProcessorBlock};

PKPRCB KiGetPrcb(ULONG Number)
{
    return &KiProcessors[Number]->Prcb;
}

static KPROCESSOR *KiCurrentProcessor(VOID)
{
    return CONTAINING_RECORD(KeGetCurrentPrcb(), KPROCESSOR, Prcb);
}

static ULONG64 KiTssDescriptor(const KTSS32 *Tss)
{
    return KiDescriptor((ULONG)Tss, sizeof(*Tss) - 1, DescriptorTss);
}

static ULONG64 KiTebDescriptor(const VOID *Teb)
{
    return KiDescriptor((ULONG)Teb, PAGE_SIZE - 1, DescriptorUserData) | DESCRIPTOR_32_BITS;
}

static VOID KiBuildTables(KPROCESSOR *Processor)
{
    ULONG64 *Gdt = Processor->Gdt;

    Gdt[X86_KERNEL_CODE / 8] = X86_KERNEL_CODE_DESCRIPTOR;
    Gdt[X86_KERNEL_DATA / 8] = PC_KERNEL_DATA_DESCRIPTOR;
    Gdt[X86_USER_CODE / 8] = X86_USER_CODE_DESCRIPTOR;
    Gdt[X86_USER_DATA / 8] = PC_USER_DATA_DESCRIPTOR;
    Gdt[X86_TSS / 8] = KiTssDescriptor(&Processor->Tss);
    Gdt[X86_PCR / 8] =
        KiDescriptor((ULONG)Processor, sizeof(*Processor) - 1, DescriptorKernelData) |
        DESCRIPTOR_32_BITS;
    Gdt[X86_TEB / 8] = KiTebDescriptor(NULL);
    Gdt[X86_DOUBLE_FAULT_TSS / 8] = KiTssDescriptor(&Processor->DoubleFaultTss);
    Processor->Tss.Rings[0].Ss = X86_KERNEL_DATA;
    Processor->Tss.IoMapBase = sizeof(KTSS32);

    for (ULONG Vector = 0; Vector < VectorCount; Vector++) {
        const ULONG Stub = (ULONG)KiTrapStubs[Vector];

        Processor->Idt[Vector] = (KIDT_GATE){
            .OffsetLow = (USHORT)Stub,
            .Selector = X86_KERNEL_CODE,
            .Attributes = KiGateAttributes(Vector),
            .OffsetHigh = (USHORT)(Stub >> 16),
        };
    }
}

VOID KiCreateProcessor(ULONG Number)
{
    KiProcessors[Number] = MmAllocateBootMemory(sizeof(KPROCESSOR));
}

VOID KiLoadProcessor(ULONG Number)
{
    static const ULONG MxCsr = PC_MXCSR;
    KPROCESSOR *Processor = KiProcessors[Number];
    PKPCR Pcr = &Processor->Pcr;
    const KTABLE_REGISTER Gdt = {sizeof(Processor->Gdt) - 1, Processor->Gdt};
    const KTABLE_REGISTER Idt = {sizeof(Processor->Idt) - 1, Processor->Idt};

    KiBuildTables(Processor);
    Pcr->NtTib.ExceptionList = EXCEPTION_CHAIN_END;
    Pcr->SelfPcr = Pcr;
    Pcr->Prcb = &Processor->Prcb;
    Pcr->GDT = (PVOID)Processor->Gdt;
    Pcr->IDT = (PVOID)Processor->Idt;
    Pcr->TSS = (PVOID)&Processor->Tss;
    Pcr->MajorVersion = 1;
    Pcr->MinorVersion = 1;
    Pcr->SetMember = KiAffinityOf(Number);
    Pcr->Number = (UCHAR)Number;
    Processor->Prcb.Number = Number;

    /* The boot GDT has the same code selector, so cs needs no reload. */
    __asm__ volatile("lgdt %0; lidt %1; ltr %w2" : : "m"(Gdt), "m"(Idt), "r"(X86_TSS) : "memory");
    __asm__ volatile("mov %0, %%ss; mov %1, %%ds; mov %1, %%es; mov %2, %%fs; mov %3, %%gs"
                     :
                     : "r"(X86_KERNEL_DATA), "r"(X86_USER_DATA | UserPrivilege), "r"(X86_PCR),
                       "r"(0)
                     : "memory");
    __asm__ volatile("fninit; ldmxcsr %0" : : "m"(MxCsr));
    KiSetIrql(DISPATCH_LEVEL);
}

/* A double fault switches to a task, which has a good stack. A second one finds the task busy. */
VOID KiInitializeInterrupts(VOID)
{
    KPROCESSOR *Processor = KiCurrentProcessor();

    Processor->DoubleFaultTss = (KTSS32){
        .Cr3 = (ULONG)KiCurrentRootTable(),
        .Eip = (ULONG)KiDoubleFaultEntry,
        .EFlags = EFlagsReset,
        .General = {[X86_RBX] = (ULONG)&Processor->Tss, [X86_RSP] = (ULONG)MmCreateBootStack()},
        .Es = X86_USER_DATA | UserPrivilege,
        .Cs = X86_KERNEL_CODE,
        .Ss = X86_KERNEL_DATA,
        .Ds = X86_USER_DATA | UserPrivilege,
        .Fs = X86_PCR,
        .IoMapBase = sizeof(KTSS32),
    };
    Processor->Idt[VectorDoubleFault] =
        (KIDT_GATE){.Selector = X86_DOUBLE_FAULT_TSS, .Attributes = GateTask};
    KiInitializeApic();
}

VOID KiLoadUserState(const KTHREAD *Next)
{
    KPROCESSOR *Processor = KiCurrentProcessor();

    Processor->Tss.Rings[0].Esp = KiRingZeroStack(Next);
    if (Next->UserState) {
        Processor->Gdt[X86_TEB / 8] = KiTebDescriptor(Next->Teb);
    }
}
