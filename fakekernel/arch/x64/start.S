/* Where each CPU enters the kernel. */
#include "cores/base/asm.inc"
#include "fakekernel/arch/x64/layout.h"
#include "fakekernel/arch/pc/asm.inc"

    .section .trap, "xr"

/* The image's entry point. rcx is the physical address of struct boot_info. */
FUNCTION KiSystemStartup
    END_PROLOGUE
    lea rsp, [rip + KiBootStackBase - 40]
    jmp KiInitializeKernel
END_FUNCTION

/*
 * The other CPUs start in real mode, in a copy of this code at PC_AP_START. It ends in a
 * KPROCESSOR_START, which KiBootProcessor fills in.
 */
#define COPIED(label) (PC_AP_START + label - KiProcessorStartCode)

    .section .rdata, "dr"
    .balign 8
    .globl KiProcessorStartCode, KiProcessorStartParameters
    .att_syntax
    .code16
KiProcessorStartCode:
    lgdtl COPIED(1f)
    movl COPIED(KiProcessorStartParameters), %eax
    .intel_syntax noprefix
    ENABLE_PAGING X64_EFER
    .att_syntax
    ljmpl $X64_KERNEL_CODE, $COPIED(2f)
    .intel_syntax noprefix
    .code64
2:
    mov ecx, [rip + .Lparameters + 4]
    mov rsp, [rip + .Lparameters + 8]
    jmp qword ptr [rip + .Lparameters + 16]

    .balign 8
3:
    .quad X64_BOOT_GDT
1:
    .short X64_BOOT_GDT_LIMIT
    .long COPIED(3b)
    .balign 8
.Lparameters:
KiProcessorStartParameters:

    .bss
    .balign 16
    .globl KiBootStackBase
    .skip 0x4000
KiBootStackBase:
