/* The ways into the kernel and back from it. */
#include "cores/base/asm.inc"
#include "fakekernel/arch/x64/layout.h"

#define CONTEXT_OFFSET_RSP (CONTEXT_OFFSET_GENERAL + 8 * 4)

/* Programs and tracers read a service's number from these bytes, so they are the ones of Windows. */
.macro SERVICE_STUB name
FUNCTION Nt\name
    END_PROLOGUE
    .globl Zw\name
Zw\name:
    .byte 0x4c, 0x8b, 0xd1 /* mov r10, rcx */
    mov eax, number
    syscall
    ret
END_FUNCTION
    .set number, number + 1
.endm

    .set number, 0
#define SERVICE(Name, ...) SERVICE_STUB Name
#include "fakekernel/services.inc"

/*
 * rdx points at the interrupted context, whose nonvolatile registers are still in place. A machine
 * frame leads an unwinder there.
 *
 *   ss, rsp, rflags, cs, rip
 *   home space                 <- rsp
 */
.macro DISPATCHER name, routine
FUNCTION \name
    push 0
    push [rdx + CONTEXT_OFFSET_RSP]
    push 0
    push 0
    push [rdx + CONTEXT_OFFSET_RIP]
    .seh_pushframe
    ALLOCATE 32
    END_PROLOGUE
    call \routine
    int3
END_FUNCTION
.endm

DISPATCHER KiUserApcDispatcher, RtlpDeliverApc
DISPATCHER KiUserExceptionDispatcher, RtlpDeliverException
