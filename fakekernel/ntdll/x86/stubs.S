/* The ways into the kernel and back from it. */
#include "fakekernel/arch/x86/asm.inc"
#include "fakekernel/services.h"

/* Programs and tracers read a service's number from these bytes, so they are the ones of Windows. */
.macro SERVICE_STUB name, bytes
FUNCTION _Nt\name\()@\bytes
    .globl _Zw\name\()@\bytes
_Zw\name\()@\bytes:
    mov eax, number
    lea edx, [esp + 4]
    int 0x2e
    ret \bytes
END_FUNCTION
    .set number, number + 1
.endm

    .set number, 0
#define SERVICE(Name, ...) SERVICE_STUB Name, SERVICE_STDCALL_BYTES(Name, ##__VA_ARGS__)
#include "fakekernel/services.inc"

/*
 * edx points at the interrupted context, whose ebp is still in place. With its eip as the return
 * address, the chain of frames goes on there.
 */
.macro DISPATCHER name, routine
FUNCTION _\name
    mov eax, [edx + CONTEXT_OFFSET_EIP]
    mov [esp], eax
    push ebp
    mov ebp, esp
    push edx
    push ecx
    call _\routine
    int3
END_FUNCTION
.endm

DISPATCHER KiUserApcDispatcher, RtlpDeliverApc
DISPATCHER KiUserExceptionDispatcher, RtlpDeliverException
