/* A switch as MSVC lays it out, with its table among the code. Each `at_` label is a boundary. */
    .intel_syntax noprefix
    .text
#ifndef _WIN64
#define Choose _Choose
#endif
    .def Choose; .scl 2; .type 32; .endef
    .globl Choose
#ifdef _WIN64
#define ENTRY .rva
    .seh_proc Choose
Choose:
    .seh_endprologue
at_0:   lea rdx, [rip + __ImageBase]
at_1:   cmp ecx, 2
at_2:   ja at_8
at_3:   mov ecx, [rdx + 4 * rcx + 0x1100] /* the table's RVA */
at_4:   add rcx, rdx
at_5:   jmp rcx
#else
#define ENTRY .long
Choose:
at_0:   mov ecx, [esp + 4]
at_1:   cmp ecx, 2
at_2:   ja at_8
at_3:   jmp [table + 4 * ecx]
#endif
at_6:   xor eax, eax
at_7:   ret
at_8:   cpuid
at_9:   ret
    .balign 16, 0xcc
at_10:  mov eax, 0x12345678
at_11:  ret
    .ascii "text that decodes"
    .org 0x100, 0xcc
table:
    ENTRY at_6, at_10, at_6
#ifdef _WIN64
    .seh_endproc
#endif
