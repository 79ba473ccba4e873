/*
 * The kernel routine of a visit. Whoever waits for the event may unload the tracer at once.
 *
 *   argument 5             FALSE
 *   argument 4             0
 *   argument 3       =>    the event
 *   argument 2             the return address  <- esp, for KeSetEvent
 *   argument 1
 *   the return address
 */
#include "cores/base/asm.inc"

FUNCTION "_tracer_visit_routine@20"
    call _tracer_on_visit
    .globl _tracer_visit_return
_tracer_visit_return:
    pop ecx
    add esp, 20
    push 0
    push 0
    push eax
    push ecx
    jmp dword ptr ["__imp__KeSetEvent@12"]
END_FUNCTION
