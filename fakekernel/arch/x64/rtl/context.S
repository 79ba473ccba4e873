/* Capturing and restoring a CONTEXT, and the frame under which termination handlers run. */
#include "cores/base/asm.inc"
#include "fakekernel/arch/x64/layout.h"

#define GENERAL(number) (CONTEXT_OFFSET_GENERAL + 8 * number)

    .section .trap, "xr"

/* RtlCaptureContext(Context): the caller's registers, as they will be after the return. */
FUNCTION RtlCaptureContext
    pushfq
    ALLOCATED 8
    END_PROLOGUE
    .set number, 0
    .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    mov [rcx + GENERAL(number)], \register
    .set number, number + 1
    .endr
    add qword ptr [rcx + GENERAL(4)], 16
    mov rax, [rsp + 8]
    mov [rcx + CONTEXT_OFFSET_RIP], rax
    mov eax, [rsp]
    mov [rcx + CONTEXT_OFFSET_EFLAGS], eax
    mov word ptr [rcx + CONTEXT_OFFSET_CS], cs
    mov word ptr [rcx + CONTEXT_OFFSET_SS], ss
    mov dword ptr [rcx + CONTEXT_OFFSET_FLAGS], CONTEXT_CAPTURED
    stmxcsr [rcx + CONTEXT_OFFSET_MXCSR]
    fxsave [rcx + CONTEXT_OFFSET_FLOAT]
    add rsp, 8
    ret
END_FUNCTION

/*
 * RtlRestoreContext(Context, Record).
 *
 *   return address
 *   ss, rsp, rflags, cs, rip   for iretq   <- rsp
 */
FUNCTION RtlRestoreContext
    ALLOCATE 40
    END_PROLOGUE
    fxrstor [rcx + CONTEXT_OFFSET_FLOAT]
    ldmxcsr [rcx + CONTEXT_OFFSET_MXCSR]
    mov rax, [rcx + CONTEXT_OFFSET_RIP]
    mov [rsp], rax
    mov eax, cs
    mov [rsp + 8], rax
    mov eax, [rcx + CONTEXT_OFFSET_EFLAGS]
    mov [rsp + 16], rax
    mov rax, [rcx + GENERAL(4)]
    mov [rsp + 24], rax
    mov eax, ss
    mov [rsp + 32], rax
    .set number, 0
    .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .if number != 1 && number != 4
    mov \register, [rcx + GENERAL(number)]
    .endif
    .set number, number + 1
    .endr
    mov rcx, [rcx + GENERAL(1)]
    iretq
END_FUNCTION

    .text

/*
 * RtlpCallTerminationHandler(Record, Frame, Context, Dispatcher, Handler). A later unwind that
 * meets this frame has collided with ours, and RtlpResumeCollidedUnwind lets it take over.
 *
 *   Handler, home space, return address
 *   Dispatcher
 *   home space                            <- rsp
 */
HOTPATCHABLE_FUNCTION RtlpCallTerminationHandler
    .seh_handler RtlpResumeCollidedUnwind, @unwind, @except
    ALLOCATE 40
    END_PROLOGUE
    mov [rsp + 32], r9
    call qword ptr [rsp + 80]
    nop /* Keeps the return address out of the epilogue. */
    add rsp, 40
    ret
END_FUNCTION
