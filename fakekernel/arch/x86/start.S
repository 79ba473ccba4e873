/* Where each CPU enters the kernel. */
#include "fakekernel/arch/pc/asm.inc"
#include "fakekernel/arch/x86/asm.inc"

    .section .trap, "xr"

/* The image's entry point. ecx is the physical address of struct boot_info. */
FUNCTION _KiSystemStartup
    mov esp, offset _KiBootStackBase
    xor ebp, ebp
    push ecx
    push ebp
    jmp _KiInitializeKernel
END_FUNCTION

/*
 * The other CPUs start in real mode, in a copy of this code at PC_AP_START. It ends in a
 * KPROCESSOR_START, which KiBootProcessor fills in.
 */
#define COPIED(label) (PC_AP_START + label - _KiProcessorStartCode)

    .section .rdata, "dr"
    .balign 8
    .globl _KiProcessorStartCode, _KiProcessorStartParameters
    .att_syntax
    .code16
_KiProcessorStartCode:
    lgdtl COPIED(1f)
    movl COPIED(_KiProcessorStartParameters), %eax
    .intel_syntax noprefix
    ENABLE_PAGING X86_EFER
    .att_syntax
    ljmpl $X86_KERNEL_CODE, $COPIED(2f)
    .code32
2:
    movl $X86_KERNEL_DATA, %eax
    movl %eax, %ds
    movl %eax, %es
    movl %eax, %ss
    xorl %ebp, %ebp
    movl COPIED(_KiProcessorStartParameters) + 4, %ecx
    movl COPIED(_KiProcessorStartParameters) + 8, %esp
    jmpl *COPIED(_KiProcessorStartParameters) + 12

    .balign 8
3:
    .quad X86_BOOT_GDT
1:
    .short X86_BOOT_GDT_LIMIT
    .long COPIED(3b)
    .balign 8
_KiProcessorStartParameters:

    .bss
    .balign 16
    .globl _KiBootStackBase
    .skip 0x4000
_KiBootStackBase:
