/*
 * The common case of a traced call, in the place of the core's thunks: both events wanted, the
 * thread's own stack, its first choice of shadow stack, and room in the log. It does what fbt.c
 * does, in the same order where an NMI could tell. In any other case it leaves everything as it
 * was, and goes to the general thunk.
 *
 *   the slot, on entry
 *   the thunk's return address, or the place for the real one   <- sp + SAVED
 *   flags
 *   ax, cx, dx, bx, bp, si, di, and on x86 sp                   <- sp
 */
#include "cores/base/asm.inc"
#include "cores/ports/nt/quick.h"

#ifdef _WIN64
#define R(name)       r##name
#define SYMBOL(name)  name
#define GLOBAL(name)  rip + name
#define PCR           gs
#define WORD_PTR      qword ptr
#define SAVED         (8 * QUICK_WORD)
#else
#define R(name)       e##name
#define SYMBOL(name)  _##name
#define GLOBAL(name)  _##name
#define PCR           fs
#define WORD_PTR      dword ptr
#define SAVED         (9 * QUICK_WORD)
#endif

#define SAVED_AX (SAVED - 2 * QUICK_WORD)
#define SAVED_CX (SAVED - 3 * QUICK_WORD)
#define SAVED_DX (SAVED - 4 * QUICK_WORD)
#define THE_SLOT (SAVED + QUICK_WORD)

.macro SAVE_STATE
#ifdef _WIN64
    pushfq
    ALLOCATED 8
    .irp register, rax, rcx, rdx, rbx, rbp, rsi, rdi
    PUSH_REGISTER \register
    .endr
    END_PROLOGUE
#else
    pushfd
    pushad
#endif
.endm

.macro RESTORE_STATE
#ifdef _WIN64
    .irp register, rdi, rsi, rbp, rbx, rdx, rcx, rax
    pop \register
    .endr
    popfq
#else
    popad
    popfd
#endif
.endm

/* bp = the thread, cx = the shadow table, di = the thread's first choice of stack in it. */
.macro FIND_SHADOW_STACK
    cli
    mov R(bp), PCR:[PCR_CURRENT_THREAD]
    mov R(cx), [GLOBAL(fbt_thunk_engine) + ENGINE_SHADOW]
    imul edi, ebp, TABLE_HASH
    shr edi, TABLE_HASH_SHIFT
    and edi, [R(cx) + TABLE_STACK_MASK]
    imul edi, [R(cx) + TABLE_STACK_SIZE]
    lea R(di), [R(cx) + R(di) + TABLE_STACKS]
.endm

/* Reserves edx slots: cx = the first, edx = its stamp. Only an NMI can come between. */
.macro RESERVE full
    movzx ecx, byte ptr PCR:[PCR_NUMBER]
    shl ecx, RING_SHIFT
    add R(cx), [GLOBAL(fbt_thunk_engine) + ENGINE_LOG]
    mov eax, [R(cx) + RING_HEAD]
    add edx, eax
    cmp [R(cx) + RING_LIMIT], edx
    js \full
    cmpxchg [R(cx) + RING_HEAD], edx
    jne \full
    and eax, [R(cx) + RING_SLOT_MASK]
    shl eax, SLOT_SHIFT
    add eax, [R(cx) + RING_SLOTS_DISTANCE]
    lea R(cx), [R(cx) + R(ax) + RING_HEAD]
.endm

/* Uses up bp. */
.macro LOG_THREAD
    add R(bp), [GLOBAL(tracer_caller) + CALLER_CLIENT_ID]
    mov eax, [R(bp)]
    mov [R(cx) + SLOT_PID], eax
    mov eax, [R(bp) + QUICK_WORD]
    mov [R(cx) + SLOT_TID], eax
.endm

/* The value is ax. */
.macro LOG_VALUE_AND_COMMIT
    mov [R(cx) + SLOT_VALUE], R(ax)
#ifndef _WIN64
    mov dword ptr [ecx + SLOT_VALUE + 4], 0
#endif
    mov ebp, edx
    rdtsc
    mov [R(cx) + SLOT_TIME], eax
    mov [R(cx) + SLOT_TIME + 4], edx
    mov [R(cx)], ebp
.endm

.macro LOG_ARGUMENTS
    mov R(ax), [R(sp) + SAVED_CX]
    mov [R(cx) + SLOT_ARGUMENTS], R(ax)
    mov R(ax), [R(sp) + SAVED_DX]
    mov [R(cx) + SLOT_ARGUMENTS + QUICK_WORD], R(ax)
#ifdef _WIN64
    mov [rcx + SLOT_ARGUMENTS + 16], r8
    mov [rcx + SLOT_ARGUMENTS + 24], r9
#define BEFORE_STACK_ARGUMENTS (THE_SLOT + 32)
#else
#define BEFORE_STACK_ARGUMENTS THE_SLOT
#endif
    movzx edi, byte ptr [R(si) + PROBE_STACK_ARGUMENTS]
    test edi, edi
    jz 2f
    movzx ebp, byte ptr [R(si) + PROBE_REGISTER_ARGUMENTS]
    lea R(bp), [R(cx) + R(bp) * QUICK_WORD + SLOT_ARGUMENTS - QUICK_WORD]
1:
    mov R(ax), [R(sp) + R(di) * QUICK_WORD + BEFORE_STACK_ARGUMENTS]
    mov [R(bp) + R(di) * QUICK_WORD], R(ax)
    dec edi
    jnz 1b
2:
.endm

/* Pushes a frame with the tag in ebx, and swaps the return address. */
.macro BEGIN_CALL
    mov eax, [R(di) + STACK_DEPTH]
    lea eax, [R(ax) + 2 * R(ax)]
    lea R(bp), [R(di) + 8 * R(ax) + STACK_FRAMES]
    mov WORD_PTR [R(bp)], -1
    inc dword ptr [R(di) + STACK_DEPTH]
    lea R(di), [R(sp) + THE_SLOT]
    mov [R(bp)], R(di)
    mov R(ax), [R(di)]
    mov [R(bp) + FRAME_RETURN_ADDRESS], R(ax)
    mov [R(bp) + FRAME_TAG], ebx
#ifdef _WIN64
    lea rax, [rip + fbt_return_address]
#else
    mov dword ptr [ebp + FRAME_RECORD], 0
    mov eax, fs:[0]
    sub eax, edi
    cmp eax, RECORD_MAX_DISTANCE
    jae 1f
    mov ebx, [eax + edi + RECORD_HANDLER]
    cmp ebx, offset _seh_proxy
    je 1f
    add eax, edi
    mov [ebp + FRAME_HANDLER], ebx
    mov [ebp + FRAME_RECORD], eax
    mov dword ptr [eax + RECORD_HANDLER], offset _seh_proxy
1:
    mov eax, edi
    and eax, (FBT_RETURN_COUNT_32 - 1) * 4
    lea eax, [2 * eax + _fbt_return_address]
#endif
    mov [R(di)], R(ax)
.endm

/* si = where it returns to in the stub, ebx = the tag. */
FUNCTION SYMBOL(fbt_entry_thunk)
    SAVE_STATE
    mov R(si), [R(sp) + SAVED]
    mov ebx, [R(si) + PROBE_TAG]
    cmp bl, TAG_BOTH_EVENTS
    jne .Lgeneral_entry
    FIND_SHADOW_STACK

    lea R(dx), [R(sp) + THE_SLOT]
    mov R(ax), [GLOBAL(tracer_caller) + CALLER_STACK_TOP]
    mov R(ax), [R(bp) + R(ax)]
    sub R(ax), R(dx)
    cmp R(ax), [GLOBAL(tracer_caller) + CALLER_QUICK_SIZE]
    ja .Lgeneral_entry

    cmp [R(di)], R(bp)
    jne .Lclaim
    mov eax, [R(di) + STACK_DEPTH]
    cmp eax, [R(cx) + TABLE_FRAME_COUNT]
    je .Lgeneral_entry
    lea eax, [R(ax) + 2 * R(ax)]
    cmp [R(di) + 8 * R(ax) + STACK_FLOOR], R(dx)
    jbe .Lgeneral_entry /* a tail call, a loop, or a call that was jumped out of */
.Lhas_stack:
    movzx edx, byte ptr [R(si) + PROBE_LOG_LENGTH]
    RESERVE .Lno_room
    mov [R(cx) + SLOT_PROBE_AND_KIND], ebx
    mov byte ptr [R(cx) + SLOT_PROBE_AND_KIND], KIND_ENTRY
    LOG_THREAD
    BEGIN_CALL
    LOG_ARGUMENTS
    movzx eax, byte ptr [R(si) + PROBE_ARGUMENT_COUNT]
    LOG_VALUE_AND_COMMIT
    RESTORE_STATE
    ret

.Lclaim:
    /* A tail call belongs with its caller, in the thread's other stack. */
#ifdef _WIN64
    lea rax, [rip + fbt_return_address]
    cmp rax, [rdx]
    je .Lgeneral_entry
#else
    mov eax, [edx]
    sub eax, offset _fbt_return_address
    cmp eax, FBT_RETURN_COUNT_32 * FBT_RETURN_SPACING
    jb .Lgeneral_entry
#endif
    or bl, TAG_CLAIM
    xor eax, eax
    lock cmpxchg [R(di)], R(bp)
    je .Lhas_stack
    jmp .Lgeneral_entry
.Lno_room:
    test bl, TAG_CLAIM
    jz .Lgeneral_entry
    mov WORD_PTR [R(di)], 0
.Lgeneral_entry:
    RESTORE_STATE
    jmp SYMBOL(fbt_general_entry_thunk)
END_FUNCTION

/* si = the newest frame, ebx = its tag. */
FUNCTION SYMBOL(fbt_finish_return)
    SAVE_STATE
    FIND_SHADOW_STACK
    cmp [R(di)], R(bp)
    jne .Lgeneral_return
    mov eax, [R(di) + STACK_DEPTH]
    lea eax, [R(ax) + 2 * R(ax)]
    lea R(si), [R(di) + 8 * R(ax) + STACK_FLOOR]

    /* Is that the call which returns? See fbt_return_slot. */
    lea R(dx), [R(sp) + SAVED]
#ifdef _WIN64
    cmp rdx, [rsi]
#else
    mov eax, [esi]
    sub edx, eax
    cmp edx, FBT_RETURN_COUNT_32 * 4
    jae .Lgeneral_return
    and eax, (FBT_RETURN_COUNT_32 - 1) * 4
    lea eax, [2 * eax + _fbt_return_address + 5]
    cmp eax, [esp + SAVED]
#endif
    jne .Lgeneral_return
    mov ebx, [R(si) + FRAME_TAG]
    test bl, TAG_BOTH_EVENTS
    jpo .Lgeneral_return /* It has only one of them. */

    mov edx, 1
    RESERVE .Lgeneral_return
    mov [R(cx) + SLOT_PROBE_AND_KIND], ebx
    mov byte ptr [R(cx) + SLOT_PROBE_AND_KIND], KIND_RETURN
    LOG_THREAD
    mov R(ax), [R(sp) + SAVED_AX]
    LOG_VALUE_AND_COMMIT

    mov R(ax), [R(si) + FRAME_RETURN_ADDRESS]
    mov [R(sp) + SAVED], R(ax)
#ifndef _WIN64
    mov eax, [esi + FRAME_RECORD]
    test eax, eax
    jz 1f
    cmp dword ptr [eax + RECORD_HANDLER], offset _seh_proxy
    jne 1f
    mov edx, [esi + FRAME_HANDLER]
    mov [eax + RECORD_HANDLER], edx
1:
#endif
    mov WORD_PTR [R(si)], -1
    dec dword ptr [R(di) + STACK_DEPTH]
    test bl, TAG_CLAIM
    jz 2f
    mov WORD_PTR [R(di)], 0
2:
    RESTORE_STATE
    ret

.Lgeneral_return:
    RESTORE_STATE
    jmp SYMBOL(fbt_general_finish_return)
END_FUNCTION

    .globl SYMBOL(tracer_quick_end)
SYMBOL(tracer_quick_end):
