/*
 * Accesses to memory that may fault, where the kernel must not see the fault.
 *
 * For the length of one access the CPU has the guard's IDT. Its gates for faults end the access.
 * Its other gates put the real IDT back, and raise their event again there.
 */
#include "cores/ports/nt/breakpoint.inc"

#define MEMBER(name)  (W * ACCESS_##name)
#define SAVED_ACCESS  16
#define LOCALS        24
#define ROOM_FOR_TRAP 128

#ifdef _WIN64
#define TARGET [rsi]
#else
#define TARGET es:[esi]
#endif

/*
 * breakpoint_guard(access). Returns 0, or the vector of the fault.
 *
 *   saved registers
 *   access
 *   the real IDT register   <- bp
 */
FUNCTION NAME(breakpoint_guard)
    mov R(ax), FIRST_ARGUMENT
    .irp register, R(bp), R(bx), R(si), R(di)
    PUSH_REGISTER \register
    .endr
    sub R(sp), LOCALS
    ALLOCATED LOCALS
    END_PROLOGUE
    mov R(bp), R(sp)
    mov [R(bp) + SAVED_ACCESS], R(ax)
    mov R(si), [R(ax) + MEMBER(ADDRESS)]
    mov R(di), [R(ax) + MEMBER(VALUE)]
    mov R(cx), [R(ax) + MEMBER(EXTRA)]
#ifndef _WIN64
    mov es, word ptr [eax + MEMBER(SELECTOR)]
#endif
    test [R(sp) - ROOM_FOR_TRAP], eax /* If the stack overflows, then under the real IDT. */
    sidt [R(bp)]
    lidt [GLOBAL(breakpoint_guard_idt)]
    call WORD [R(ax) + MEMBER(ROUTINE)]
    xor eax, eax
.Lended:
    lidt [R(bp)]
#ifndef _WIN64
    mov ecx, ss
    mov es, ecx
#endif
    add R(sp), LOCALS
    .irp register, R(di), R(si), R(bx), R(bp)
    pop \register
    .endr
    ret
END_FUNCTION

/* It leaves without `iret`, which would let a second NMI into the handler of the first. */
.macro FAULT_HANDLER name, vector
FUNCTION \name
    UNWIND_DATA(.seh_pushframe @code)
    END_PROLOGUE
    mov R(ax), [R(bp) + SAVED_ACCESS]
    pop WORD [R(ax) + MEMBER(RESULT)]
    mov R(sp), R(bp)
    mov eax, \vector
    jmp .Lended
END_FUNCTION
.endm

.macro FORWARDER name, vector
FUNCTION \name
    UNWIND_DATA(.seh_pushframe)
    END_PROLOGUE
    lidt [R(bp)]
    int \vector
    lidt [GLOBAL(breakpoint_guard_idt)]
    IRET
END_FUNCTION
.endm

    FAULT_HANDLER NAME(breakpoint_on_stack_fault), 12
    FAULT_HANDLER NAME(breakpoint_on_protection_fault), 13
    FAULT_HANDLER NAME(breakpoint_on_page_fault), 14
    FORWARDER NAME(breakpoint_on_debug), 1
    FORWARDER NAME(breakpoint_on_nmi), 2
    FORWARDER NAME(breakpoint_on_machine_check), 18

/*
 * The routines, each with one access of its size. The request is at ax, the address in si,
 * the value at di, and an exchange's new value at cx. Loads and stores wider than a word are SSE
 * instructions', so xmm0 is free.
 */
.macro MOVES size, move, register
.Lload\size:
    \move \register, TARGET
    \move [R(di)], \register
    ret
.Lstore\size:
    \move \register, [R(di)]
    \move TARGET, \register
    ret
.endm

.macro WORD_ROUTINES size, accumulator, other
    MOVES \size, mov, \accumulator
.Lexchange\size:
    mov \accumulator, [R(di)]
    mov \other, [R(cx)]
    lock cmpxchg TARGET, \other
    mov [R(di)], \accumulator
    ret
.endm

.macro PAIR_ROUTINES size, move, exchange
    MOVES \size, \move, xmm0
.Lexchange\size:
    mov R(ax), [R(di)]
    mov R(dx), [R(di) + W]
    mov R(bx), [R(cx)]
    mov R(cx), [R(cx) + W]
    lock \exchange TARGET
    mov [R(di)], R(ax)
    mov [R(di) + W], R(dx)
    ret
.endm

FUNCTION NAME(breakpoint_access_memory)
    END_PROLOGUE
    WORD_ROUTINES 1, al, dl
    WORD_ROUTINES 2, ax, dx
    WORD_ROUTINES 4, eax, edx
#ifdef _WIN64
    WORD_ROUTINES 8, rax, rdx
    PAIR_ROUTINES 16, movups, cmpxchg16b
#else
    PAIR_ROUTINES 8, movlps, cmpxchg8b
    MOVES 16, movups, xmm0
    .set .Lexchange16, 0
#endif
END_FUNCTION

/* The number of bytes is in cx. */
FUNCTION NAME(breakpoint_compare)
    END_PROLOGUE
    repe cmpsb
    setne byte ptr [R(ax) + MEMBER(RESULT)]
    ret
END_FUNCTION

FUNCTION NAME(breakpoint_modify)
    END_PROLOGUE
    add byte ptr TARGET, 0
    ret
END_FUNCTION

    .section .rdata, "dr"
    .balign W
    .globl NAME(breakpoint_routines)
NAME(breakpoint_routines):
    .irp size, 1, 2, 4, 8, 16
    POINTER .Lload\size, .Lstore\size, .Lexchange\size
    .endr
