/* Cases of changing privilege, address space and task. privilege.c has what each must print. */
#include "bare.inc"

#define APIC_EOI (APIC + 0xb0)
#define APIC_TPR (APIC + 0x80)
#define APIC_SPURIOUS (APIC + 0xf0)
#define APIC_COMMAND (APIC + 0x300)
#define APIC_LVT_TIMER (APIC + 0x320)
#define APIC_TIMER_START (APIC + 0x380)
#define MSR_STAR 0xc0000081
#define MSR_LSTAR 0xc0000082
#define MSR_FMASK 0xc0000084
#define MSR_KERNEL_GS_BASE 0xc0000102

/* Four bytes each, which make one block. */
#define CODE_MOV(value) (0x2ecd00b0 + (value << 8)) /* mov al, value; int 0x2e */
#define CODE_IN 0x2ecd80e4                          /* in al, 0x80; int 0x2e */

.macro SIMPLE name, instruction:vararg
    CASE \name
    nop
    \instruction
    END
.endm

.macro RUN_WINDOW name, space
    mov eax, ROOT(\space)
    mov cr3, AX
    CASE \name, 3, WINDOW
    END
.endm

.macro SET_MSR number, high, low:vararg
    mov ecx, \number
    mov edx, \high
    mov eax, \low
    wrmsr
.endm

main:
    SIMPLE open_gate, nop
    SIMPLE closed_gate, int 0x40
    SIMPLE hlt, hlt
    SIMPLE cli, cli
    SIMPLE cr3, mov cr3, AX
    SIMPLE rdmsr, rdmsr
    SIMPLE in, in al, 0x80
    SIMPLE out, out 0x80, al
    SIMPLE outs, outsb
    SIMPLE ud2, ud2
    SIMPLE private_read, mov eax, [PRIVATE]
    SIMPLE read_only_write, mov [WINDOW], eax
    SIMPLE unmapped_read, mov eax, [UNMAPPED]
    SIMPLE misaligned, movaps [SP - 8], xmm0
    CASE no_execute, 3, ALIAS
    END

    CASE single_step
    PUSHF
    or byte ptr [SP + 1], 1
    POPF
    mov al, 1
    mov al, 2
    END

    STORE APIC_SPURIOUS, 0x1ff
    STORE APIC_LVT_TIMER, 0x40
    STORE APIC_TIMER_START, 1000
2:  cmp dword ptr [APIC + 0x220], 0 /* requested, and waiting for the iret */
    je 2b
    CASE timer
2:  jmp 2b
    END
    STORE APIC_EOI, 0

    /* An interrupt waits for the task priority to fall. */
    CASE task_priority, 0
    jmp 3f
2:  jmp 2b
3:  STORE APIC_TPR, 0x40
    STORE APIC_COMMAND, 0x40040
    sti
    jmp 4f
4:  mov al, 1
    STORE APIC_TPR, 0x30
    jmp 2b
    END
    STORE APIC_EOI, 0

    CASE nmi
    jmp 3f
2:  jmp 2b
3:  STORE APIC_COMMAND, 0x400
    jmp 2b
    END

    /* One address, and blocks of one size, with different code. */
    STORE FRAME_A, CODE_MOV(1)
    STORE FRAME_B, CODE_IN
    .rept 2
    RUN_WINDOW space_a, SPACE_A
    RUN_WINDOW space_b, SPACE_B
    .endr
    RUN_WINDOW space_a, SPACE_A
    STORE PTE(SPACE_A, WINDOW), (FRAME_B + PRESENT + USER)
    invlpg [WINDOW]
    CASE remapped, 3, WINDOW
    END
    STORE PTE(SPACE_A, WINDOW), (FRAME_A + PRESENT + USER)
    invlpg [WINDOW]

    /* The frame is used for data, and then for other code. */
    .irp code, CODE_MOV(2), CODE_IN, CODE_MOV(3)
    STORE (ALIAS + 0x800), 0
    STORE ALIAS, 0
    STORE ALIAS, \code
    CASE reused, 3, WINDOW
    END
    .endr

    /* The same code, where it is allowed and where it is not. */
    STORE ALIAS, CODE_IN
    .rept 2
    CASE in_ring0, 0, WINDOW
    END
    CASE in_ring3, 3, WINDOW
    END
    .endr

#if BITS == 64
    SIMPLE syscall_off, syscall
    SET_MSR MSR_EFER, 0, (EFER_NXE + EFER_LME + 1)
    SET_MSR MSR_STAR, ((USER_SS - 8) << 16 | KERNEL_CS), 0
    SET_MSR MSR_LSTAR, 0, offset system_call
    SET_MSR MSR_FMASK, 0, 0x700
    SET_MSR MSR_KERNEL_GS_BASE, 0, offset digits

    /* The handler runs the code at rbx, and returns with what that leaves in ax. */
    .irp probe, get_cs, get_ss, get_flags, get_gs_data
    CASE \probe
    mov ebx, offset \probe
    std
    syscall
    cld
    END
    .endr

    CASE step_over_syscall
    mov ebx, offset get_flags
    PUSHF
    or byte ptr [SP + 1], 1
    POPF
    syscall
    END

    SIMPLE sysret, sysretq
    SIMPLE swapgs, swapgs

    push 0
    push 0
    lidt [SP]
    ud2

system_call:
    jmp rbx
get_cs:
    mov eax, cs
    sysretq
get_ss:
    mov eax, ss
    sysretq
get_flags:
    PUSHF
    pop AX
    and eax, 0x700
    sysretq
get_gs_data:
    swapgs
    mov ax, gs:[0]
    swapgs
    sysretq
#else
#define TSS_CR3 28
#define TSS_IP 32
#define TSS_FLAGS 36
#define TSS_AX 40
#define TSS_SP 56
#define TSS_ES 72
#define TSS_CS 76
#define TSS_SS 80
#define TSS_DS 84

    STORE (IDT + 8 * 8), (FAULT_TSS << 16)
    STORE (IDT + 8 * 8 + 4), 0x8500
    STORE (TASK + TSS_CR3), ROOT(SPACE_B)
    STORE (TASK + TSS_IP), offset fault_task
    STORE (TASK + TSS_FLAGS), 2
    STORE (TASK + TSS_SP), TASK_STACK
    STORE (TASK + TSS_ES), USER_SS
    STORE (TASK + TSS_CS), KERNEL_CS
    STORE (TASK + TSS_SS), KERNEL_SS
    STORE (TASK + TSS_DS), USER_SS
    mov eax, 0x1234
    mov esp, UNMAPPED + 0x100
overflow:
    push eax

.macro SHOW name, instruction:vararg
    CASE \name, 0
    \instruction
    mov ebx, eax
    call print_number
    mov al, '\n'
    out CONSOLE, al
9:
.endm

fault_task:
    PUSHF
    mov ebp, cr0
    sub dword ptr [TSS + TSS_IP], offset overflow
    and dword ptr [SP], 0x4200
    SHOW flags, pop eax
    SHOW error_code, pop eax
    SHOW cr0, mov eax, ebp
    SHOW tr, str eax
    SHOW back_link, mov eax, [TASK]
    SHOW old_ip, mov eax, [TSS + TSS_IP]
    SHOW old_ax, mov eax, [TSS + TSS_AX]
    SHOW old_sp, mov eax, [TSS + TSS_SP]
    SHOW old_type, mov al, [gdt + MAIN_TSS + 5]
    SHOW new_type, mov al, [gdt + FAULT_TSS + 5]
    SHOW window, mov eax, [WINDOW]
    CASE fpu, 0
    fld1
    END

    /* The task is still busy. */
    mov esp, UNMAPPED + 0x100
    push eax
#endif
