/*
 * From the breakpoint gate to breakpoint_dispatch, and on to wherever that leaves the frame's
 * registers: after the instruction, or at one of the kernel's handlers. Interrupts stay off.
 *
 *   the machine frame         pushed by the CPU
 *   the previous handler      by the stub
 *   the gap, selectors and vector registers
 *   flags, ip and the general registers    <- the struct breakpoint_frame
 *   home space on x64
 */
#include "cores/ports/nt/breakpoint.inc"

#define MACHINE_CS    (2 * W) /* from the previous handler */
#define MACHINE_FLAGS (3 * W)
#define VIRTUAL_8086  0x20000
#define SAVED_SP      BREAKPOINT_REGISTER(4)
#define LIVE_SIZE     BREAKPOINT_VECTORS /* what the way out needs of the frame */
#define TAIL_SIZE     (3 * W)            /* what it puts on the new stack */

#ifdef _WIN64
#define HOME      32
#define REGISTERS rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
#define VECTORS   0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#else
#define HOME      0
#define REGISTERS eax, ecx, edx, ebx, esp, ebp, esi, edi
#define VECTORS   0, 1, 2, 3, 4, 5, 6, 7
#endif

/* All but the stack pointer, in a frame that lies `offset` above it. */
.macro FOR_EACH_REGISTER operation, offset
    .set number, 0
    .irp register, REGISTERS
    .if number != 4
    \operation \register, (\offset+BREAKPOINT_REGISTER(number))
    .endif
    .set number, number + 1
    .endr
.endm

.macro SAVE register, offset:vararg
    mov [R(sp) + \offset], \register
#ifdef _WIN64
    .seh_savereg \register, \offset
#else
    mov dword ptr [esp + \offset + 4], 0
#endif
.endm

.macro LOAD register, offset:vararg
    mov \register, [R(sp) + \offset]
.endm

/* One for each CPU, so that passing on a breakpoint from user mode needs no gs or fs. */
    .balign BREAKPOINT_STUB_SIZE * BREAKPOINT_STUB_COUNT, 0xcc
FUNCTION NAME(breakpoint_stubs)
    END_PROLOGUE
    .set cpu, 0
    .rept BREAKPOINT_STUB_COUNT
#ifdef _WIN64
    push qword ptr [rip + breakpoint_previous + W * cpu]
#else
    push dword ptr ss:[_breakpoint_previous + W * cpu] /* ds may be the user's */
#endif
    jmp NAME(breakpoint_entry)
    .balign BREAKPOINT_STUB_SIZE, 0xcc
    .set cpu, cpu + 1
    .endr
END_FUNCTION

FUNCTION NAME(breakpoint_entry)
    UNWIND_DATA(.seh_pushframe @code)
    test byte ptr [R(sp) + MACHINE_CS], 3
    jnz .Lreturn
#ifndef _WIN64
    test dword ptr [esp + MACHINE_FLAGS], VIRTUAL_8086
    jnz .Lreturn
#endif
    sub R(sp), HOME + BREAKPOINT_PREVIOUS
    ALLOCATED (HOME+BREAKPOINT_PREVIOUS)
    FOR_EACH_REGISTER SAVE, HOME
    END_PROLOGUE
    cld
#ifdef _WIN64
    lea rcx, [rsp + HOME]
    call breakpoint_dispatch
    add rsp, HOME
    test al, al
    jz .Lneeds_tail

    mov rax, rsp
    mov ecx, ss
    push rcx
    push qword ptr [rax + SAVED_SP]
    mov ecx, [rax + BREAKPOINT_FLAGS]
    push rcx
    mov ecx, cs
    push rcx
    push qword ptr [rax + BREAKPOINT_IP]
    FOR_EACH_REGISTER LOAD, 40
    iretq
#else
    .set number, 0
    .irp segment, es, cs, ss, ds, fs, gs
    mov word ptr [esp + BREAKPOINT_SELECTOR(number)], \segment
    .set number, number + 1
    .endr
    mov eax, ss
    mov ds, eax
    mov es, eax
    mov fs, word ptr [_breakpoint_pcr_selector]
    push esp
    call _breakpoint_dispatch
    pop ecx
    mov es, word ptr [esp + BREAKPOINT_SELECTOR(0)]
    mov ds, word ptr [esp + BREAKPOINT_SELECTOR(3)]
    mov fs, word ptr [esp + BREAKPOINT_SELECTOR(4)]
#endif

/*
 * The last words go just below the new stack pointer. If that has moved down into the frame or
 * past it, the frame first moves further down. Nothing live is ever below sp, where an NMI writes.
 */
.Lneeds_tail:
    mov R(bp), [R(sp) + SAVED_SP]
    lea R(cx), [R(bp) - TAIL_SIZE]
    lea R(dx), [R(sp) + LIVE_SIZE]
    cmp R(cx), R(dx)
    jae 2f
    mov R(si), R(sp)
    cmp R(cx), R(sp)
    cmovb R(sp), R(cx)
1:
    sub R(dx), W
    push WORD ss:[R(dx)]
    cmp R(dx), R(si)
    jne 1b
2:
    mov R(cx), [R(sp) + BREAKPOINT_IP]
    mov edx, [R(sp) + BREAKPOINT_FLAGS]
#ifndef _WIN64
    test al, al
    jz 3f
    mov [ebp - W], edx
    mov word ptr [ebp - 2 * W], cs
    mov [ebp - 3 * W], ecx
    sub dword ptr [esp + SAVED_SP], 3 * W
    FOR_EACH_REGISTER LOAD, 0
    mov esp, [esp + SAVED_SP]
    iretd
3:
#endif
    mov [R(bp) - W], R(cx)
    mov [R(bp) - 2 * W], R(dx)
    sub WORD [R(sp) + SAVED_SP], 2 * W
    FOR_EACH_REGISTER LOAD, 0
    mov R(sp), [R(sp) + SAVED_SP]
    POPF /* If this sets the trap flag, the CPU takes its single step at the end of the `ret`. */
.Lreturn:
    ret
END_FUNCTION

FUNCTION NAME(breakpoint_save_vectors)
    END_PROLOGUE
    mov R(ax), FIRST_ARGUMENT
    .irp n, VECTORS
    movups [R(ax) + BREAKPOINT_VECTORS + 16 * \n], xmm\n
    .endr
    ret
END_FUNCTION

FUNCTION NAME(breakpoint_load_vectors)
    END_PROLOGUE
    mov R(ax), FIRST_ARGUMENT
    .irp n, VECTORS
    movups xmm\n, [R(ax) + BREAKPOINT_VECTORS + 16 * \n]
    .endr
    ret
END_FUNCTION
