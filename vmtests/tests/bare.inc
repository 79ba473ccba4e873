/*
 * The least that runs ring 3 with paging, in protected mode or, if BITS is 64, in long mode.
 *
 * The first 2 MiB are mapped one to one for every ring. Above them lie a few special pages, and the
 * local APIC. Every event ends the current case: its handler prints a line and goes to the next.
 */
#if BITS == 64
#define AX rax
#define BX rbx
#define CX rcx
#define SP rsp
#define WORD 8
#define IRET iretq
#define PUSHF pushfq
#define POPF popfq
#define CODE_FLAGS 0x00af
#else
#define AX eax
#define BX ebx
#define CX ecx
#define SP esp
#define WORD 4
#define IRET iretd
#define PUSHF pushfd
#define POPF popfd
#define CODE_FLAGS 0x00cf
#endif

#define CONSOLE 0xe9
#define MSR_EFER 0xc0000080
#define EFER_LME 0x100
#define EFER_NXE 0x800
#define CR4_PAE_OSFXSR 0x220
#define CR0_PG_WP_PE 0x80010001
#define FLAGS_IF 0x202

#define KERNEL_CS 0x08
#define KERNEL_SS 0x10
#define USER_SS 0x1b
#define USER_CS 0x23
#define MAIN_TSS 0x28
#define FAULT_TSS 0x38
#define OPEN_VECTOR 0x2e
#define VECTOR_COUNT 0x41

/* Physical memory. An address space has four tables, the root first and the page table last. */
#define SPACE_A 0x110000
#define SPACE_B 0x114000
#define PAGE_TABLE 0x3000
#define FRAME_A 0x118000
#define FRAME_B 0x119000
#define IDT 0x11a000
#define TSS 0x11b000
#define TASK 0x11b100
#define USER_STACK 0x11d000
#define KERNEL_STACK 0x11e000
#define TASK_STACK 0x11f000
#define ROOT(space) (space + (64 - BITS) / 32 * 0x1000)

#define WINDOW 0x200000  /* FRAME_A in one space, and FRAME_B in the other */
#define ALIAS 0x201000   /* FRAME_A, writable and not executable */
#define PRIVATE 0x202000 /* FRAME_A, for ring 0 */
#define APIC 0x203000
#define UNMAPPED 0x204000
#define PTE(space, address) (space + PAGE_TABLE + (address - WINDOW) / 512)
#define PRESENT 1
#define WRITABLE 2
#define USER 4
#define LARGE 0x80
#define NO_EXECUTE_HIGH 0x80000000

.macro STORE address, value:vararg
    mov dword ptr [\address], \value
.endm

.macro BUILD_SPACE space, frame
    STORE \space, (\space + 0x1000 + PRESENT + WRITABLE + USER)
    STORE (\space + 0x1000), (\space + 0x2000 + PRESENT + (BITS - 32) / 32 * (WRITABLE + USER))
    STORE (\space + 0x2000), (LARGE + PRESENT + WRITABLE + USER)
    STORE (\space + 0x2008), (\space + PAGE_TABLE + PRESENT + WRITABLE + USER)
    STORE PTE(\space, WINDOW), (\frame + PRESENT + USER)
    STORE PTE(\space, ALIAS), (FRAME_A + PRESENT + WRITABLE + USER)
    STORE (PTE(\space, ALIAS) + 4), NO_EXECUTE_HIGH
    STORE PTE(\space, PRIVATE), (FRAME_A + PRESENT + WRITABLE)
    STORE PTE(\space, APIC), (0xfee00000 + PRESENT + WRITABLE + USER)
.endm

/* Starts a case, whose code runs at `ring` and ends with END. Offsets count from `base`. */
.macro CASE name, ring=3, base=1f
    lea esi, [8f]
    lea eax, [9f]
    mov [next_case], eax
    lea eax, [\base]
    mov [case_base], eax
    jmp start_in_ring\ring
8:  .asciz "\name"
1:
.endm

.macro END
    int OPEN_VECTOR
9:
.endm

    .intel_syntax noprefix
    .code32
header:
    .long 0x1badb002, 0x10000, -(0x1badb002 + 0x10000)
    .long header, header, 0, TASK_STACK, _start

    .balign 8
gdt:
    .quad 0
    .word 0xffff, 0, 0x9b00, CODE_FLAGS
    .word 0xffff, 0, 0x9300, 0x00cf
    .word 0xffff, 0, 0xf300, 0x00cf
    .word 0xffff, 0, 0xfb00, CODE_FLAGS
    .word 103, TSS & 0xffff, 0x8900 + (TSS >> 16), 0, 0, 0, 0, 0
    .word 103, TASK & 0xffff, 0x8900 + (TASK >> 16), 0
gdt_register:
    .word . - gdt - 1
    .quad gdt
idt_register:
    .word VECTOR_COUNT * 2 * WORD - 1
    .quad IDT
next_case:
    .long 0
case_base:
    .long 0

    .globl _start
_start:
    mov al, 0xff /* QEMU's firmware leaves the PIC's timer on. */
    out 0x21, al
    BUILD_SPACE SPACE_A, FRAME_A
    BUILD_SPACE SPACE_B, FRAME_B
    mov eax, CR4_PAE_OSFXSR
    mov cr4, eax
    mov eax, ROOT(SPACE_A)
    mov cr3, eax
    mov ecx, MSR_EFER
    mov eax, EFER_NXE + (BITS - 32) / 32 * EFER_LME
    xor edx, edx
    wrmsr
    mov eax, CR0_PG_WP_PE
    mov cr0, eax
    lgdt [gdt_register]
    .att_syntax
    ljmp $KERNEL_CS, $fill_tables
    .intel_syntax noprefix

#if BITS == 64
    .code64
#endif
fill_tables:
    mov eax, KERNEL_SS
    mov ss, eax
    mov eax, USER_SS
    mov ds, eax
    mov es, eax
    mov eax, offset stubs
    mov ebx, IDT
1:  mov [BX], ax
    mov word ptr [BX + 2], KERNEL_CS
    mov [BX + 4], eax
    mov word ptr [BX + 4], 0x8e00
    add eax, 16
    add ebx, 2 * WORD
    cmp ebx, IDT + VECTOR_COUNT * 2 * WORD
    jb 1b
    mov byte ptr [IDT + OPEN_VECTOR * 2 * WORD + 5], 0xee
    lidt [idt_register]
    STORE (TSS + 4), KERNEL_STACK
    STORE (TSS + 8), ((64 - BITS) / 32 * KERNEL_SS)
    STORE (TSS + 100), (104 << 16) /* no I/O bitmap */
    mov eax, MAIN_TSS
    ltr ax
    mov esp, KERNEL_STACK
    jmp main

start_in_ring3:
    push USER_SS
    push USER_STACK
    push FLAGS_IF
    push USER_CS
    push AX
    call print_name
    IRET

start_in_ring0:
    push AX
/* Prints the string at esi, and clears eax. */
print_name:
    lodsb
    test al, al
    jz 1f
    out CONSOLE, al
    jmp print_name
1:  xor eax, eax
    ret

/* Prints a space and the low 16 bits of ebx. */
print_number:
    mov al, ' '
    out CONSOLE, al
    mov ecx, 4
1:  rol bx, 4
    mov eax, ebx
    and eax, 15
    mov al, [digits + AX]
    out CONSOLE, al
    loop 1b
    ret
digits:
    .ascii "0123456789abcdef"

    .balign 16
stubs:
    .set vector, 0
    .rept VECTOR_COUNT
    .if vector != 8 && (vector < 10 || vector > 14)
    push 0
    .endif
    push offset vector
    jmp report
    .balign 16
    .set vector, vector + 1
    .endr

/* Prints the vector, the error code, the offset of the saved ip, the saved cs, and ax. */
report:
    mov ebp, eax
    mov eax, [case_base]
    sub [SP + 2 * WORD], eax
    .rept 4
    pop BX
    call print_number
    .endr
    mov ebx, ebp
    call print_number
    mov al, '\n'
    out CONSOLE, al
    mov eax, KERNEL_SS
    mov ss, eax
    mov esp, KERNEL_STACK
    mov eax, [next_case]
    jmp AX
