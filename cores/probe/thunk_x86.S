/*
 * The thunks for x86. Each saves the flags and the registers that a C function may change, which
 * hold fastcall's arguments and the result. The C code is compiled not to touch the x87 or vector
 * registers.
 */
#include "cores/base/asm.inc"
#include "cores/probe/returns.h"

/*
 * Calls function(engine, stack, eax).
 *
 *   the thunk's return address   <- stack
 *   ebp                          <- ebp
 *   flags, ecx, edx
 *   eax and the other arguments
 */
.macro CALL_WITH_STATE_SAVED function
    push ebp
    mov ebp, esp
    pushfd
    .irp register, ecx, edx, eax, eax
    push \register
    .endr
    lea eax, [ebp + 4]
    push eax
    lea eax, [_fbt_thunk_engine]
    push eax
    call \function
    add esp, 12
    .irp register, eax, edx, ecx
    pop \register
    .endr
    popfd
    pop ebp
.endm

/* The probed function's return address, in its slot, lies just above this one's. */
FUNCTION _fbt_entry_thunk
    CALL_WITH_STATE_SAVED _fbt_on_entry
    ret
END_FUNCTION

/* The probed function has returned to one of these. */
FUNCTION _fbt_return_thunk
    .fill FBT_RETURN_SPACING, 1, 0x90
    .globl _fbt_return_address
_fbt_return_address:
    .rept FBT_RETURN_COUNT_32
    call _fbt_finish_return
    .balign FBT_RETURN_SPACING, 0xcc
    .endr
END_FUNCTION

FUNCTION _fbt_finish_return
    CALL_WITH_STATE_SAVED _fbt_on_return
    ret
END_FUNCTION

/*
 * fbt_call_handler(handler, exception, record, context, dispatcher). A handler may be cdecl or
 * stdcall, and need not keep any register but ebp.
 */
FUNCTION _fbt_call_handler
    push ebp
    mov ebp, esp
    .irp register, ebx, esi, edi
    push \register
    .endr
    .irp offset, 24, 20, 16, 12
    push dword ptr [ebp + \offset]
    .endr
    call dword ptr [ebp + 8]
    lea esp, [ebp - 12]
    .irp register, edi, esi, ebx, ebp
    pop \register
    .endr
    ret
END_FUNCTION
