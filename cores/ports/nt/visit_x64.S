/* The kernel routine of a visit. Whoever waits for the event may unload the tracer at once. */
#include "cores/base/asm.inc"

FUNCTION tracer_visit_routine
    ALLOCATE 40
    END_PROLOGUE
    call tracer_on_visit
    .globl tracer_visit_return
tracer_visit_return:
    mov rcx, rax
    xor edx, edx
    xor r8d, r8d
    add rsp, 40
    rex64 jmp [rip + __imp_KeSetEvent]
END_FUNCTION
