/* The service table, the Zw stubs, and the call from one to the other. */
#include "cores/base/asm.inc"
#include "fakekernel/services.h"

    .section .rdata, "dr"
    .balign 8
    .globl KiServiceTable
KiServiceTable:
#define SERVICE(Name, ...) .quad Nt##Name
#include "fakekernel/services.inc"

    .text

/*
 * With the first four in their home space, the arguments are an array.
 *
 *   arguments, return address
 *   home space                  <- rsp
 */
.macro ZW_STUB name
HOTPATCHABLE_FUNCTION \name
    mov [rsp + 8], rcx
    mov [rsp + 16], rdx
    mov [rsp + 24], r8
    mov [rsp + 32], r9
    ALLOCATE 40
    END_PROLOGUE
    mov ecx, number
    lea rdx, [rsp + 48]
    xor r8d, r8d /* KernelMode */
    call KiDispatchService
    nop /* Keeps the return address out of the epilogue. */
    add rsp, 40
    ret
END_FUNCTION
    .set number, number + 1
.endm

    .set number, 0
#define SERVICE(Name, ...) ZW_STUB Zw##Name
#include "fakekernel/services.inc"

/*
 * KiCallService(Service, Arguments, Count).
 *
 *   return address
 *   room for the most arguments   <- rsp
 */
#define CALL_FRAME (8 * SERVICE_MAX_ARGUMENTS + 8)

HOTPATCHABLE_FUNCTION KiCallService
    ALLOCATE CALL_FRAME
    END_PROLOGUE
    mov rax, rcx
    mov r8d, r8d
    jmp 2f
1:
    mov rcx, [rdx + 8 * r8]
    mov [rsp + 8 * r8], rcx
2:
    dec r8
    jns 1b
    mov rcx, [rsp]
    mov rdx, [rsp + 8]
    mov r8, [rsp + 16]
    mov r9, [rsp + 24]
    call rax
    nop
    add rsp, CALL_FRAME
    ret
END_FUNCTION
