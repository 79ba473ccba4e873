/*
 * The thunks for x86. Each saves the flags and the registers that a C function may change, which
 * hold fastcall's arguments and the result. The C code is compiled not to touch the x87 or vector
 * registers.
 */
#include "cores/base/asm.inc"
#include "cores/probe/returns.h"

/*
 *   the thunk's return address
 *   ebp                          <- ebp
 *   flags, eax
 *   edx, ecx                     <- esp
 */
.macro SAVE_STATE
    push ebp
    mov ebp, esp
    pushfd
    .irp register, eax, edx, ecx
    push \register
    .endr
.endm

.macro RESTORE_STATE
    .irp register, ecx, edx, eax
    pop \register
    .endr
    popfd
    pop ebp
.endm

/* The probed function's return address, in its slot, lies just above this one's. */
FUNCTION _fbt_general_entry_thunk
    SAVE_STATE
    mov eax, esp
    call _fbt_on_entry
    RESTORE_STATE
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

FUNCTION _fbt_general_finish_return
    SAVE_STATE
    lea edx, [ebp + 4]
    call _fbt_on_return
    RESTORE_STATE
    ret
END_FUNCTION

WEAK_JUMP _fbt_entry_thunk, _fbt_general_entry_thunk
WEAK_JUMP _fbt_finish_return, _fbt_general_finish_return

    .globl _fbt_thunks_end
_fbt_thunks_end:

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
