/*
 * Seeing a driver raise the IRQL, which the DDK's headers make an inline `mov cr8, register`.
 *
 * The loader swaps the instruction's REX prefix for a byte that is invalid in 64-bit code. The trap
 * trims pageable memory, as KfRaiseIrql would, and then does the write.
 */
#include "cores/pe/unwind_info.h"
#include "fakekernel/arch/pc/pc.h"
#include "fakekernel/mm/mm.h"

enum {
    /* The prefix and the mark both have the register's fourth bit as their lowest. */
    Prefix = 0x44,
    Mark = 0x06,
    HighRegister = 0x01,

    MoveToControlRegister = 0x220f, /* 0f 22 */
    FromRegister = 0xc0,            /* ModRM, with the register's other three bits clear */
    RegisterMask = 0x07,
    WriteLength = 4,

    ProbeLength = 5,   /* A probe may move the instructions that start in these first bytes. */
    TrapBudget = 4096, /* Traps are slow. After these, each write traps once more. */
};

static BOOLEAN KiIsIrqlWrite(const UCHAR *Code, UCHAR First)
{
    return (Code[0] & ~HighRegister) == First && load16(Code + 1) == MoveToControlRegister &&
           (Code[3] & ~RegisterMask) == FromRegister;
}

/* Much quicker than decoding, which few functions need. */
static BOOLEAN KiMayWriteIrql(const UCHAR *Code, ULONG Size)
{
    for (ULONG Offset = 0; Offset + WriteLength <= Size; Offset++) {
        if (KiIsIrqlWrite(Code + Offset, Prefix)) {
            return TRUE;
        }
    }
    return FALSE;
}

static VOID KiMarkFunction(PUCHAR Code, ULONG Size)
{
    struct x86_insn Instruction;

    for (ULONG Offset = 0;
         x86_decode(Code + Offset, Size - Offset, X86_MODE_64, &Instruction) == X86_OK;
         Offset += Instruction.length) {
        if (Offset >= ProbeLength && Instruction.length == WriteLength &&
            KiIsIrqlWrite(Code + Offset, Prefix)) {
            Code[Offset] = Mark | (Code[Offset] & HighRegister);
        }
    }
}

VOID KiWatchIrqlWrites(PUCHAR Base, const struct pe_image *File)
{
    size_t Count;
    const struct pe_function *Functions = pe_functions(File, &Count);

    for (size_t Index = 0; Index < Count; Index++) {
        const ULONG Begin = Functions[Index].begin;
        const ULONG Size = Functions[Index].end - Begin;

        if (range_fits(Begin, Size, File->optional->image_size) &&
            KiMayWriteIrql(Base + Begin, Size)) {
            KiMarkFunction(Base + Begin, Size);
        }
    }
}

/* With interrupts off, no other CPU can take away the frame of a page that is present. */
static VOID KiRemoveMark(const UCHAR *Code)
{
    const MMPTE Pte = *MiGetPte(Code, FALSE);

    if (Pte & PTE_PRESENT) {
        PUCHAR Byte = MiDirectAddress((Pte & PTE_FRAME) + BYTE_OFFSET(Code));
        *Byte = Prefix | (*Byte & HighRegister);
    }
}

BOOLEAN KiEmulateIrqlWrite(PKTRAP_STATE Trap)
{
    static _Atomic ULONG Traps;
    const BOOLEAN InterruptsEnabled = (Trap->EFlags & EFLAGS_INTERRUPTS) != 0;
    const UCHAR *Code = (PUCHAR)Trap->Ip;

    KiRestoreInterrupts(InterruptsEnabled);
    /* Another CPU may have removed the mark by now. It never comes back. */
    if (KiIsFromUserMode(Trap) || !(KiIsIrqlWrite(Code, Mark) || KiIsIrqlWrite(Code, Prefix))) {
        return FALSE;
    }
    const KIRQL Irql =
        Trap->General[(Code[0] & HighRegister) * X86_R8 + (Code[3] & RegisterMask)] & HIGH_LEVEL;

    if (InterruptsEnabled && KeGetCurrentIrql() < DISPATCH_LEVEL && Irql >= DISPATCH_LEVEL) {
        MmTrimPageableMemory();
    }
    /* What a lower IRQL lets in interrupts the driver, and not this trap. */
    KiDisableInterrupts();
    if (++Traps > TrapBudget) {
        KiRemoveMark(Code);
    }
    KiSetIrql(Irql);
    Trap->Ip += WriteLength;
    return TRUE;
}
