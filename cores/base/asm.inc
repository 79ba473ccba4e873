/* Macros for x86 and x64 assembly files. On 64-bit Windows they also emit unwind data. */

.intel_syntax noprefix

#ifdef _WIN64
#define UNWIND_DATA(...) __VA_ARGS__
#else
#define UNWIND_DATA(...)
#endif

#ifdef _WIN32
#define SYMBOL_DATA(...) __VA_ARGS__
#else
#define SYMBOL_DATA(...)
.section .note.GNU-stack, "", @progbits
#endif

.text

.macro FUNCTION name
    .balign 16, 0xcc
    .globl \name
    SYMBOL_DATA(.def \name; .scl 2; .type 32; .endef)
\name:
    UNWIND_DATA(.seh_proc \name)
.endm

/* A function with room before it for a hotpatch. Its first instruction needs two bytes or more. */
.macro HOTPATCHABLE_FUNCTION name
    .fill 6, 1, 0xcc
    FUNCTION \name
.endm

/* A function that only jumps to `target`, unless another file defines it. */
.macro WEAK_JUMP name, target
    .weak \name
    SYMBOL_DATA(.def \name; .scl 2; .type 32; .endef)
\name:
    jmp \target
.endm

.macro END_FUNCTION
    UNWIND_DATA(.seh_endproc)
.endm

.macro PUSH_REGISTER register
    push \register
    UNWIND_DATA(.seh_pushreg \register)
.endm

/* The last instruction took `size` bytes of stack. */
.macro ALLOCATED size
    UNWIND_DATA(.seh_stackalloc \size)
.endm

.macro ALLOCATE size
    sub rsp, \size
    ALLOCATED \size
.endm

.macro END_PROLOGUE
    UNWIND_DATA(.seh_endprologue)
.endm
