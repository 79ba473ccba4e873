/* Changing stacks. */
#include "fakekernel/arch/x86/asm.inc"

/*
 * SwapContext(SavedStack, NextStack, Next). The current thread changes together with the stack,
 * which lets a probe find the right shadow stack on the way out.
 *
 *   return address
 *   ebp                        <- ebp
 *   ebx, esi, edi
 *   the exception list
 *   x87 and SSE state, aligned
 *   the value of ebp           <- esp, *SavedStack
 */
FRAMED_FUNCTION _SwapContext
    push ebx
    push esi
    push edi
    push dword ptr fs:[PCR_EXCEPTION_LIST]
    sub esp, FLOAT_STATE_SIZE
    and esp, -16
    fxsave [esp]
    push ebp

    mov eax, ARGUMENT(0)
    mov ecx, ARGUMENT(2)
    mov [eax], esp
    mov esp, ARGUMENT(1)
    mov fs:[PCR_CURRENT_THREAD], ecx

    .globl _KiSwapContextResume
_KiSwapContextResume:
    pop ebp
    fxrstor [esp]
    lea esp, [ebp - 16]
    pop dword ptr fs:[PCR_EXCEPTION_LIST]
    pop edi
    pop esi
    pop ebx
    pop ebp
    ret
END_FUNCTION

/*
 * KiCallOnStack(Context, Routine, StackBase).
 *
 *   old stack: return address, ebp   <- ebp
 *   new stack: Context               <- esp
 */
FRAMED_FUNCTION _KiCallOnStack
    mov esp, ARGUMENT(2)
    push ARGUMENT(0)
    call ARGUMENT(1)
    leave
    ret
END_FUNCTION
