/* Capturing and restoring a CONTEXT, and calling code that belongs to another frame. */
#include "fakekernel/arch/x86/asm.inc"

#define FIELD(name) CONTEXT_OFFSET_##name

    .section .trap, "xr"

/* RtlCaptureContext(Context): the caller's registers, as they will be after the return. */
FUNCTION _RtlCaptureContext@4
    pushfd
    push eax
    mov eax, [esp + 12]
    pop dword ptr [eax + FIELD(EAX)]
    pop dword ptr [eax + FIELD(EFLAGS)]
    mov [eax + FIELD(ECX)], ecx
    mov [eax + FIELD(EDX)], edx
    mov [eax + FIELD(EBX)], ebx
    mov [eax + FIELD(EBP)], ebp
    mov [eax + FIELD(ESI)], esi
    mov [eax + FIELD(EDI)], edi
    mov ecx, [esp]
    mov [eax + FIELD(EIP)], ecx
    lea ecx, [esp + 8]
    mov [eax + FIELD(ESP)], ecx
    .set offset_of_segment, FIELD(GS)
    .irp segment, gs, fs, es, ds
    mov ecx, \segment
    mov [eax + offset_of_segment], ecx
    .set offset_of_segment, offset_of_segment + 4
    .endr
    mov ecx, cs
    mov [eax + FIELD(CS)], ecx
    mov ecx, ss
    mov [eax + FIELD(SS)], ecx
    mov dword ptr [eax + FIELD(FLAGS)], CONTEXT_CAPTURED
    ret 4
END_FUNCTION

/*
 * RtlRestoreContext(Context, Record). An interrupt may overwrite the context once esp has moved
 * above it, so the last values go through the new stack.
 *
 *   eflags, cs, eip   for iret
 *   eax, ecx          <- ecx, then esp
 */
FUNCTION _RtlRestoreContext
    mov eax, [esp + 4]
    mov ecx, [eax + FIELD(ESP)]
    sub ecx, 20
    mov edx, [eax + FIELD(EFLAGS)]
    mov [ecx + 16], edx
    mov edx, cs
    mov [ecx + 12], edx
    mov edx, [eax + FIELD(EIP)]
    mov [ecx + 8], edx
    mov edx, [eax + FIELD(EAX)]
    mov [ecx + 4], edx
    mov edx, [eax + FIELD(ECX)]
    mov [ecx], edx
    mov edx, [eax + FIELD(EDX)]
    mov ebx, [eax + FIELD(EBX)]
    mov ebp, [eax + FIELD(EBP)]
    mov esi, [eax + FIELD(ESI)]
    mov edi, [eax + FIELD(EDI)]
    mov esp, ecx
    pop ecx
    pop eax
    iretd
END_FUNCTION

/* RtlpJumpIntoFrame(Code, FramePointer). The code takes its esp from its frame. */
FUNCTION _RtlpJumpIntoFrame
    mov ebp, [esp + 8]
    jmp dword ptr [esp + 4]
END_FUNCTION

/* RtlpCallInFrame(Code, FramePointer). A probe here would borrow the guard that it runs under. */
FRAMED_FUNCTION _RtlpCallInFrame
    push ebx
    push esi
    push edi
    mov eax, ARGUMENT(0)
    mov ebp, ARGUMENT(1)
    call eax
    pop edi
    pop esi
    pop ebx
    pop ebp
    ret
END_FUNCTION

    .text

/*
 * RtlpExecuteHandler(Record, Frame, Context, Dispatcher). Some handlers pop their arguments.
 *
 *   return address, ebp    <- ebp
 *   ebx, esi, edi
 *   the four arguments     <- esp
 */
FRAMED_FUNCTION _RtlpExecuteHandler
    push ebx
    push esi
    push edi
    mov eax, ARGUMENT(1)
    .irp index, 3, 2, 1, 0
    push ARGUMENT(\index)
    .endr
    call dword ptr [eax + 4]
    lea esp, [ebp - 12]
    pop edi
    pop esi
    pop ebx
    pop ebp
    ret
END_FUNCTION
