/* Functions with padding and a two-byte first instruction. Each gives its number. */
#include "cores/base/asm.inc"

#ifndef _WIN64
#define subjects _subjects
#endif

    .balign 16, 0xcc
    .globl subjects
subjects:
    .irp number, 0, 1, 2
    .fill 8, 1, 0xcc
    .byte 0x66, 0x90
    mov eax, \number
    ret
    .endr
