#include "cores/base/asm.inc"

/* Compilers call this with a frame's size in rax. It touches each page, to meet the guard page. */
HOTPATCHABLE_FUNCTION __chkstk
    END_PROLOGUE
    mov r10, rsp
    mov r11, rax
1:
    cmp r11, 0x1000
    jb 2f
    sub r10, 0x1000
    sub r11, 0x1000
    test byte ptr [r10], 0
    jmp 1b
2:
    ret
END_FUNCTION
