/*
 * The x86 counterparts of subjects_x64.S. They are fastcall unless they say otherwise. The test
 * copies them to writable memory; an absolute address still refers to the original.
 */
#include "cores/probe/returns.h"

    .intel_syntax noprefix
    .section .rdata, "dr"

.macro SUBJECT name
    .fill 8, 1, 0xcc
    .globl _\name
_\name:
L\name:
.endm

    .globl _subjects_start, _subjects_end
_subjects_start:

SUBJECT subject_increment
    .byte 0x8b, 0xff /* mov edi, edi */
    lea eax, [ecx + 1]
    ret

SUBJECT subject_sum
    push ecx
    xor eax, eax
    jecxz 1f
    dec ecx
    call Lsubject_sum
    add eax, [esp]
1:
    pop ecx
    ret

SUBJECT subject_loads_constant
    mov eax, [Lconstant]
    ret

/* It learns its own address from a call. */
SUBJECT subject_takes_address
    call Lhere
Lhere:
    pop eax
    .set distance, Lconstant - Lhere
    mov eax, [eax + distance]
    ret

SUBJECT subject_starts_with_call
    call 1f
    call Lthere
Lthere:
    pop ecx
    sub ecx, 10
    sub eax, ecx
    ret
1:
    mov eax, [esp]
    ret

SUBJECT subject_starts_with_indirect_call
    call edx
    add eax, 100
    ret

SUBJECT subject_tail_calls
    jmp Lsubject_increment

SUBJECT subject_loops
    dec ecx
    jnz Lsubject_loops
    mov eax, 7
    ret

SUBJECT subject_sets_flags
    test ecx, ecx
    call Lsubject_starts_with_branch
    ret

SUBJECT subject_starts_with_branch
    jz 1f
    xor eax, eax
    ret
1:
    mov eax, 1
    ret

SUBJECT subject_is_jumped_out_of
    nop dword ptr [eax]
    call Lsubject_jumps_out

SUBJECT subject_jumps_out
    add esp, 4
    mov eax, 9
    ret

SUBJECT subject_does_nothing
    ret

SUBJECT subject_checks_registers
    .irp register, ebx, ebp, esi, edi
    push \register
    .endr
    .set value, 1
    .irp register, eax, ecx, edx, ebx, ebp, esi, edi
    mov \register, value
    .set value, value + 1
    .endr
    push 0xad7 /* OF, IF, SF, ZF, AF, PF and CF */
    popfd
    call Lsubject_does_nothing
    pushfd
    .set value, 1
    .irp register, eax, ecx, edx, ebx, ebp, esi, edi
    xor \register, value
    or eax, \register
    .set value, value + 1
    .endr
    pop ecx
    not ecx
    and ecx, 0x8d5
    or eax, ecx
    .irp register, edi, esi, ebp, ebx
    pop \register
    .endr
    ret

/* stdcall: gives its two arguments back in edx:eax. */
SUBJECT subject_pops_arguments
    mov eax, [esp + 4]
    mov edx, [esp + 8]
    ret 8

#define MOST_ARGUMENTS (4 * (FBT_RETURN_COUNT_32 - 1))

SUBJECT subject_passes_the_most
    sub esp, MOST_ARGUMENTS
    call Lsubject_pops_the_most
    ret

SUBJECT subject_pops_the_most
    mov eax, 77
    ret MOST_ARGUMENTS

/* cdecl: takes and gives a double. */
SUBJECT subject_halves
    fld qword ptr [esp + 4]
    fld1
    fadd st(0), st(0)
    fdivp st(1), st(0)
    ret

SUBJECT subject_calls_back
    .byte 0x8b, 0xff
    call ecx
    ret

    .fill 8, 1, 0xcc
Lconstant:
    .long 0x55667788
_subjects_end:
