/* How an extension touches memory that may not be there. */
#include "cores/pe/unwind_info.h"
#include "fakekernel/mm/paging.h"
#include "fakekernel/trace/trace.h"

static const UCHAR *KiTraceAccessStart;
static SIZE_T KiTraceAccessSize;

/*
 * x86 has no table of functions. This one ends where nothing runs on, and no branch leads further.
 */
static SIZE_T KiMeasureByCode(const UCHAR *Code, SIZE_T Limit)
{
    struct x86_insn Instruction;
    LONG_PTR Furthest = 0;
    SIZE_T Size = 0;

    while (x86_decode(Code + Size, Limit - Size, X86_MODE_32, &Instruction) == X86_OK) {
        const enum x86_flow Flow = Instruction.flow;

        Size += Instruction.length;
        if (x86_is_relative_branch(&Instruction) && Flow != X86_FLOW_CALL) {
            Furthest = max(Furthest, (LONG_PTR)Size + Instruction.relative);
        }
        if ((Flow == X86_FLOW_RETURN || Flow == X86_FLOW_JUMP) && (LONG_PTR)Size > Furthest) {
            break;
        }
    }
    return Size;
}

/* Returns 0 if it cannot tell. */
static SIZE_T KiMeasureFunction(const UCHAR *Code)
{
    const MM_IMAGE *Image = MmFindImage(Code);
    const ULONG Rva = Image ? (ULONG)(Code - Image->Base) : 0;

    if (!Image || !pe_image_is_code(&Image->Pe, Rva)) {
        return 0;
    }
    if (pe_image_mode(&Image->Pe) == X86_MODE_32) {
        const struct pe_section *Section = pe_image_section(&Image->Pe, Rva);

        return KiMeasureByCode(Code, Section->rva + pe_section_size(Section) - Rva);
    }
    const struct pe_function *Function = pe_function_at(&Image->Pe, Rva);

    return Function ? Function->end - Rva : 0;
}

BOOLEAN KiSetTraceAccessRoutine(const VOID *Routine)
{
    KiTraceAccessStart = Routine;
    KiTraceAccessSize = Routine ? KiMeasureFunction(Routine) : 0;
    return !Routine || KiTraceAccessSize != 0;
}

BOOLEAN KiIsInTraceAccessMemory(const VOID *Ip)
{
    return (ULONG_PTR)Ip - (ULONG_PTR)KiTraceAccessStart < KiTraceAccessSize;
}

/* The place in the direct map, or NULL. Reading a device's registers could have any effect. */
static PUCHAR MiDbgTranslate(ULONG64 Address, ULONG Flags)
{
    if (Flags & MM_DBG_COPY_PHYSICAL) {
        return MmGetVirtualForPhysical((PHYSICAL_ADDRESS){.QuadPart = (LONGLONG)Address});
    }
    const PHYSICAL_ADDRESS Physical = MmGetPhysicalAddress((PVOID)(ULONG_PTR)Address);

    return Physical.QuadPart != 0 ? MmGetVirtualForPhysical(Physical) : NULL;
}

/* With interrupts off, no other CPU can finish taking a frame away. */
NTSTATUS NTAPI MmDbgCopyMemory(ULONG64 Address, PVOID Buffer, ULONG Size, ULONG Flags)
{
    for (ULONG Done = 0, Piece; Done < Size; Done += Piece) {
        const BOOLEAN InterruptsEnabled = KiDisableInterrupts();
        PUCHAR Memory = MiDbgTranslate(Address + Done, Flags);
        PUCHAR Own = (PUCHAR)Buffer + Done;

        Piece = min(Size - Done, PAGE_SIZE - BYTE_OFFSET(Address + Done));
        if (Memory) {
            RtlCopyMemory(Flags & MM_DBG_COPY_WRITE ? Memory : Own,
                          Flags & MM_DBG_COPY_WRITE ? Own : Memory, Piece);
        }
        KiRestoreInterrupts(InterruptsEnabled);
        if (!Memory) {
            return STATUS_UNSUCCESSFUL;
        }
    }
    return STATUS_SUCCESS;
}
