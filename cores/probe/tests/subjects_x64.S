/*
 * Functions to probe, with the first instructions that have broken other patchers. They take and
 * give values as on Windows. The test copies them to writable memory.
 */
    .intel_syntax noprefix
#ifdef _WIN32
    .section .rdata, "dr"
#else
    .section .note.GNU-stack, "", @progbits
    .section .rodata
#endif

.macro SUBJECT name
    .fill 8, 1, 0xcc
    .globl \name
\name:
.L\name:
.endm

    .globl subjects_start, subjects_end
subjects_start:

SUBJECT subject_increment
    lea rax, [rcx + 1]
    ret

/* The sum of 1 to rcx, by recursion. Its first instruction is one byte long. */
SUBJECT subject_sum
    push rcx
    xor eax, eax
    jrcxz 1f
    dec rcx
    call .Lsubject_sum
    add rax, [rsp]
1:
    pop rcx
    ret

SUBJECT subject_loads_constant
    mov rax, [rip + .Lconstant]
    ret

SUBJECT subject_takes_address
    lea rax, [rip + .Lconstant]
    mov rax, [rax]
    ret

/* Gives how far the return address that its callee sees lies from its own start: 5. */
SUBJECT subject_starts_with_call
    call 1f
    lea rcx, [rip + .Lsubject_starts_with_call]
    sub rax, rcx
    ret
1:
    mov rax, [rsp]
    ret

SUBJECT subject_starts_with_indirect_call
    call rdx
    add rax, 100
    ret

SUBJECT subject_tail_calls
    jmp .Lsubject_increment

/* Counts rcx down by jumping to its own start. */
SUBJECT subject_loops
    dec rcx
    jnz .Lsubject_loops
    mov eax, 7
    ret

/* Gives 1 if rcx is zero. The function that it calls starts with a branch on its flags. */
SUBJECT subject_sets_flags
    test rcx, rcx
    call .Lsubject_starts_with_branch
    ret

SUBJECT subject_starts_with_branch
    jz 1f
    xor eax, eax
    ret
1:
    mov eax, 1
    ret

/* Its callee never returns: as with longjmp, it goes straight back to this function's caller. */
SUBJECT subject_is_jumped_out_of
    nop dword ptr [rax]
    call .Lsubject_jumps_out

SUBJECT subject_jumps_out
    add rsp, 8
    mov eax, 9
    ret

SUBJECT subject_does_nothing
    ret

/* Gives 0 if a call to subject_does_nothing changes no volatile register and no flag. */
SUBJECT subject_checks_registers
    push rsi
    push rdi
    .set value, 1
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    mov \register, value
    .set value, value + 1
    .endr
    movq xmm0, rdx
    movq xmm5, r9
    push 0xad7 /* OF, IF, SF, ZF, AF, PF and CF */
    popfq
    call .Lsubject_does_nothing
    pushfq
    .set value, 1
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    xor \register, value
    or rax, \register
    .set value, value + 1
    .endr
    pop rcx
    not rcx
    and rcx, 0x8d5
    or rax, rcx
    movq rcx, xmm0
    movq rdx, xmm5
    lea rcx, [rcx + rdx - 10]
    or rax, rcx
    pop rdi
    pop rsi
    ret

    .fill 8, 1, 0xcc
.Lconstant:
    .quad 0x1122334455667788
subjects_end:
