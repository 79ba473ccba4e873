/* Unwind codes, chains and epilogues that the real DLLs lack. Nothing runs this code. */
    .intel_syntax noprefix
    .text

.macro function name
    .p2align 4
    .seh_proc \name
\name:
.endm

handler:
    ret

function far_saves
    .seh_handler handler, @except
    push rbx
    .seh_pushreg rbx
    sub rsp, 0x200000
    .seh_stackalloc 0x200000
    mov [rsp + 0x180000], rsi
    .seh_savereg rsi, 0x180000
    mov [rsp + 0x7fff8], rdi
    .seh_savereg rdi, 0x7fff8
    movaps [rsp + 0x190000], xmm15
    .seh_savexmm xmm15, 0x190000
    movaps [rsp + 0x20], xmm6
    .seh_savexmm xmm6, 0x20
    .seh_endprologue
    nop
    add rsp, 0x200000
    pop rbx
    rep ret
    .seh_endproc

/* With r12 as its base, the lea has a SIB byte. */
.macro framed register
function frame_in_\register
    .seh_handler handler, @unwind
    push \register
    .seh_pushreg \register
    sub rsp, 0x200
    .seh_stackalloc 0x200
    lea \register, [rsp + 0xf0]
    .seh_setframe \register, 0xf0
    mov [rsp + 0x30], r15
    .seh_savereg r15, 0x30
    .seh_endprologue
    sub rsp, rcx
    lea rsp, [\register + 0x110]
    pop \register
    ret
    lea rsp, [\register - 0xf0]
    add rsp, 0x200
    pop \register
    ret
    .seh_endproc
.endm
framed rbp
framed r12
framed r13

.macro trap_handler name, error_code
function \name
    .seh_pushframe \error_code
    push rbp
    .seh_pushreg rbp
    sub rsp, 0x80
    .seh_stackalloc 0x80
    .seh_endprologue
    nop
    ud2
    .seh_endproc
.endm
trap_handler without_error_code
trap_handler with_error_code, @code

.macro ending name, last:vararg
function \name
    .seh_handler handler, @except, @unwind
    push r14
    .seh_pushreg r14
    push rsi
    .seh_pushreg rsi
    sub rsp, 0x28
    .seh_stackalloc 0x28
    .seh_endprologue
    jmp rax /* as in a switch */
    jmp [rcx + 8 * rax]
    add rsp, 0x28
    pop rsi
    pop r14
    \last
    .seh_endproc
.endm
ending pops_arguments, ret 16
ending bounded_return, .byte 0xf2, 0xc3
ending calls_a_leaf, jmp handler
ending calls_a_function, jmp far_saves
ending calls_itself, jmp calls_itself
ending calls_an_import, jmp [rip + pointer]
ending calls_through_memory, jmp [rax]
ending calls_a_register, .byte 0x48, 0xff, 0xe0 /* rex.w jmp rax */
ending calls_a_method, .byte 0x49, 0xff, 0x20   /* rex.w jmp [r8] */

function shares_its_pops
    push rbx
    .seh_pushreg rbx
    sub rsp, 0x20
    .seh_stackalloc 0x20
    .seh_endprologue
    add rsp, 0x20
    jmp 1f
    add rsp, 0x20
1:  pop rbx
    ret
    .seh_endproc

function returns_within_its_prologue
    push rbx
    .seh_pushreg rbx
    sub rsp, 0x20
    .seh_stackalloc 0x20
    jne 1f
    add rsp, 0x20
    pop rbx
    ret
1:  mov [rsp + 0x30], rsi
    .seh_savereg rsi, 0x30
    .seh_endprologue
    ud2
    .seh_endproc

function has_only_a_handler
    .seh_handler handler, @except
    .seh_endprologue
    nop
    ret
    .seh_endproc

/* The assembler has no directives for the rest, so their tables are spelled out. */
#define HEADER(version, flags, prologue, slots, frame) .byte version | flags << 3, prologue, slots, frame
#define CODE(offset, operation, operand)               .byte offset, operation | operand << 4
#define ENTRY(name)                                    .rva name, name##_end, name##_info

#define HAS_HANDLER 1
#define CHAINED     4
#define PUSH        0
#define ALLOCATE    2
#define SET_FRAME   3
#define SAVE        4
#define EPILOGUE    6
#define RBX         3
#define RBP         5
#define RSI         6
#define RDI         7
#define FRAME       (RBP | 1 << 4)

version_2:
    push rbx
    sub rsp, 0x20
    add rsp, 0x20
1:  pop rbx
    ret
    add rsp, 0x20
    pop rbx
    ret
version_2_end:
    .set first_epilogue, version_2_end - 1b

primary:
    push rbp
    sub rsp, 0x40
    lea rbp, [rsp + 0x10]
    jmp second
primary_end:
second:
    mov [rbp + 0x10], rsi
    nop
second_end:
third:
    mov [rbp + 0x18], rdi
    jmp indirect
    lea rsp, [rbp + 0x30]
    pop rbp
third_end:
last: /* The epilogue goes on into this entry. */
    ret
last_end:
indirect:
    nop
    lea rsp, [rbp + 0x30]
    pop rbp
    ret
indirect_end:

    .section .xdata, "dr"
    .p2align 2
version_2_info:
    HEADER(2, 0, 5, 4, 0)
    CODE(2, EPILOGUE, 1) /* their size, and that one of them ends the function */
    CODE(first_epilogue, EPILOGUE, 0)
    CODE(5, ALLOCATE, 3)
    CODE(1, PUSH, RBX)
primary_info:
    HEADER(1, HAS_HANDLER, 10, 3, FRAME)
    CODE(10, SET_FRAME, 0)
    CODE(5, ALLOCATE, 7)
    CODE(1, PUSH, RBP)
    .short 0
    .rva handler
second_info:
    HEADER(1, CHAINED, 4, 2, FRAME)
    CODE(4, SAVE, RSI)
    .short 4
primary_entry:
    ENTRY(primary)
third_info:
    HEADER(1, CHAINED, 4, 2, FRAME)
    CODE(4, SAVE, RDI)
    .short 5
    ENTRY(second)
last_info:
    HEADER(1, CHAINED, 0, 0, FRAME)
    ENTRY(primary)

    .section .pdata, "dr"
    ENTRY(version_2)
    ENTRY(primary)
    ENTRY(second)
    ENTRY(third)
    ENTRY(last)
    .rva indirect, indirect_end, primary_entry + 1

    .data
pointer:
    .quad 0
