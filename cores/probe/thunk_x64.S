/*
 * The two thunks. Each saves the flags and whatever general registers a C function may change; the
 * C code is compiled not to touch vector registers. Nothing below the stack pointer is live at a
 * function's boundary, so they can use the thread's stack.
 */
#include "cores/base/asm.inc"
#include "cores/probe/returns.h"

#ifdef _WIN32
#define ARGUMENT_1 rcx
#define ARGUMENT_2 rdx

#define SAVED_SIZE 64
#else
#define ARGUMENT_1 rdi
#define ARGUMENT_2 rsi

#define SAVED_SIZE 80
#endif

.macro SAVE_STATE home_size
    pushfq
    ALLOCATED 8
#ifndef _WIN32
    PUSH_REGISTER rsi
    PUSH_REGISTER rdi
#endif
    .irp register, rax, r11, r10, r9, r8, rdx, rcx
    PUSH_REGISTER \register
    .endr
    ALLOCATE \home_size
    END_PROLOGUE
.endm

.macro RESTORE_STATE home_size
    add rsp, \home_size
    .irp register, rcx, rdx, r8, r9, r10, r11, rax
    pop \register
    .endr
#ifndef _WIN32
    pop rdi
    pop rsi
#endif
    popfq
.endm

/*
 *   the probed function's return address (the slot)
 *   return address in the stub
 *   flags and other saved registers
 *   r9, r8, rdx, rcx                                  <- struct fbt_entry_frame
 *   home space                                        <- rsp
 */
FUNCTION fbt_general_entry_thunk
    SAVE_STATE 32
    lea ARGUMENT_1, [rsp + 32]
    call fbt_on_entry
    RESTORE_STATE 32
    ret
END_FUNCTION

/* The probed function has returned here. The call takes its slot again. */
FUNCTION fbt_return_thunk
#ifdef _WIN32
    .seh_handler fbt_unwind_handler, @unwind, @except
#endif
    END_PROLOGUE
    nop /* Some unwinders look up the byte before a return address. */
    .globl fbt_return_address
fbt_return_address:
    call fbt_finish_return
    .fill FBT_RETURN_SPACING - 5, 1, 0xcc
END_FUNCTION

/*
 *   the slot, which gets the real return address
 *   flags and saved registers
 *   alignment and home space                          <- rsp
 */
FUNCTION fbt_general_finish_return
    SAVE_STATE 40
    mov ARGUMENT_1, rax
    lea ARGUMENT_2, [rsp + 40 + SAVED_SIZE]
    call fbt_on_return
    RESTORE_STATE 40
    ret
END_FUNCTION

/*
 * A far patch has called its gateway, which has jumped here. This returns into the stub.
 *
 *   the slot
 *   return address behind the patch's call, which gets the stub's address
 *   flags and saved registers
 *   home space                                        <- rsp
 */
FUNCTION fbt_far_thunk
    SAVE_STATE 32
    lea ARGUMENT_1, [rsp + 32 + SAVED_SIZE]
    call fbt_on_far_entry
    RESTORE_STATE 32
    ret
END_FUNCTION

/* It never runs. Its unwind data describes a struct patch_far_frame. */
FUNCTION fbt_far_frame
    ALLOCATE 8
    .irp register, rbx, rsi, rdi
    PUSH_REGISTER \register
    .endr
    END_PROLOGUE
    nop
    .globl fbt_far_frame_marker
fbt_far_frame_marker:
    int3
END_FUNCTION

WEAK_JUMP fbt_entry_thunk, fbt_general_entry_thunk
WEAK_JUMP fbt_finish_return, fbt_general_finish_return

    .globl fbt_thunks_end
fbt_thunks_end:

