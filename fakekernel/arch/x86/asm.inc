/* Macros for the kernel's 32-bit assembly. */
#include "cores/base/asm.inc"
#include "fakekernel/arch/x86/layout.h"

/* Starts a function as Microsoft's compiler does. */
.macro FRAMED_FUNCTION name
HOTPATCHABLE_FUNCTION \name
    .byte 0x8b, 0xff /* mov edi, edi */
    push ebp
    .byte 0x8b, 0xec /* mov ebp, esp */
.endm

/* A framed function's arguments, from 0. */
#define ARGUMENT(index) dword ptr [ebp + 8 + 4 * index]
