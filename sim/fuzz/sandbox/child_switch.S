/* The ways into and out of the code that the sandbox's child runs. See child.c. */

#define USER_CODE_64 0x33
#define USER_DATA    0x2b
#define QUIET_FLAGS  2
#define STACK_SIZE   0x4000

/* struct sandbox_state */
#define STATE_RSP   (4 * 8)
#define STATE_IP    (16 * 8)
#define STATE_FLAGS (17 * 8)
#define STATE_XMM   (18 * 8)

    .intel_syntax noprefix

/* Applies `operation` to each register but rax and rsp, and its place in the state at rax. */
.macro each_register operation
    .set place, 0
    .irp name, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .if place != 0 && place != STATE_RSP
    \operation mov, \name, place
    .endif
    .set place, place + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    \operation movups, xmm\number, (STATE_XMM+16*\number)
    .endr
.endm

.macro load move, register, offset
    \move \register, [rax + \offset]
.endm

.macro save move, register, offset
    \move [rax + \offset], \register
.endm

    .section .exits, "ax"
    jmp exited                          /* SANDBOX_EXIT_64 */
    .org 16, 0xcc
    .byte 0xea                          /* SANDBOX_EXIT_32: a far jump */
    .long exited
    .word USER_CODE_64

    .text
    .globl child_start
child_start:
    lea rsp, [rip + stack_top]
    call child_main

/*
 * void child_enter(before, after, code_selector, fs_base, gs_base)
 *
 * It returns when the code exits or faults. iretq is the one way to load the mode, the stack
 * pointer and the flags at once, and it also makes the CPU see code that has just been stored.
 */
    .globl child_enter
child_enter:
    .irp name, rbx, rbp, r12, r13, r14, r15
    push \name
    .endr
    mov [rip + own_rsp], rsp
    mov [rip + after], rsi
    mov eax, USER_DATA
    .irp name, ds, es, fs, gs
    mov \name, eax
    .endr
    wrfsbase rcx
    wrgsbase r8
    push rax
    push qword ptr [rdi + STATE_RSP]
    push qword ptr [rdi + STATE_FLAGS]
    push rdx
    push qword ptr [rdi + STATE_IP]
    mov rax, rdi
    each_register load
    mov rax, [rax]
    iretq

exited:
    mov [rip + code_rax], rax
    mov rax, [rip + after]
    each_register save
    mov [rax + STATE_RSP], rsp
    mov rcx, [rip + code_rax]
    mov [rax], rcx
    mov qword ptr [rax + STATE_IP], 0
    mov rsp, [rip + own_rsp]
    pushfq
    pop qword ptr [rax + STATE_FLAGS]
    push QUIET_FLAGS
    popfq
resume:
    mov rsp, [rip + own_rsp]
    .irp name, r15, r14, r13, r12, rbp, rbx
    pop \name
    .endr
    ret

/* The handler never returns to the kernel, which saves a system call. */
    .globl child_catch
child_catch:
    push QUIET_FLAGS
    popfq
    push rax                            /* aligns the stack */
    call child_note_signal
    jmp resume

/* long child_call(number, arguments[6]): the only place from which the filter lets calls pass. */
    .globl child_call, child_call_end
child_call:
    mov rax, rdi
    mov r11, rsi
    .set place, 0
    .irp name, rdi, rsi, rdx, r10, r8, r9
    mov \name, [r11 + place]
    .set place, place + 8
    .endr
    syscall
child_call_end:
    ret

    .bss
    .balign 16
    .skip STACK_SIZE
stack_top:
own_rsp:
    .skip 8
after:
    .skip 8
code_rax:
    .skip 8

    .section .note.GNU-stack, "", @progbits
