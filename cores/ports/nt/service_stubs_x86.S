/* What the service table leads to, and the way on from there. */
#include "cores/base/asm.inc"
#include "cores/ports/nt/service_table.h"

    .text
    .balign TRACER_SERVICE_STUB_SIZE
    .globl _tracer_service_stubs
_tracer_service_stubs:
    .set index, 0
    .rept TRACER_MOST_SERVICES
    mov eax, index
    jmp _tracer_service_thunk
    .balign TRACER_SERVICE_STUB_SIZE, 0xcc
    .set index, index + 1
    .endr

/*
 *   the service's arguments, which this pops as the service would
 *   return address
 *   ebp                        <- ebp
 */
FUNCTION _tracer_service_thunk
    push ebp
    mov ebp, esp
    lea edx, [ebp + 8]
    push edx
    push eax
    call _tracer_serve
    leave
    pop ecx
    add esp, edx
    push ecx
    ret
END_FUNCTION

/* tracer_call_with(routine, arguments, count) */
FUNCTION _tracer_call_with
    push ebp
    mov ebp, esp
    mov edx, [ebp + 12]
    mov ecx, [ebp + 16]
    jmp 2f
1:
    push dword ptr [edx + 4 * ecx]
2:
    dec ecx
    jns 1b
    call [ebp + 8]
    leave
    ret
END_FUNCTION
