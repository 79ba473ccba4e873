/* What compilers call for, with conventions that C cannot express. */
#include "fakekernel/arch/x86/asm.inc"

/* Multiplies two 64-bit numbers in memory into edx:eax. Destroys ecx. */
.macro MULTIPLY left, right
    mov ecx, [\left + 4]
    imul ecx, [\right]
    mov eax, [\right + 4]
    imul eax, [\left]
    add ecx, eax
    mov eax, [\left]
    mul dword ptr [\right]
    add edx, ecx
.endm

FRAMED_FUNCTION __allmul
    MULTIPLY ebp+8, ebp+16
    pop ebp
    ret 16
END_FUNCTION

/*
 * (Dividend, Divisor) gives the quotient in edx:eax, and the remainder in ebx:ecx.
 *
 *   arguments, return address, ebp   <- ebp
 *   the quotient                     <- esp
 */
.macro DIVIDE_WITH_REMAINDER name, divide
FRAMED_FUNCTION \name
    .irp index, 3, 2, 1, 0
    push ARGUMENT(\index)
    .endr
    call \divide
    push edx
    push eax
    MULTIPLY esp, ebp+16
    mov ecx, ARGUMENT(0)
    mov ebx, ARGUMENT(1)
    sub ecx, eax
    sbb ebx, edx
    pop eax
    pop edx
    pop ebp
    ret 16
END_FUNCTION
.endm

DIVIDE_WITH_REMAINDER __alldvrm, __alldiv
DIVIDE_WITH_REMAINDER __aulldvrm, __aulldiv

/* These shift edx:eax by cl, which may be 64 or more. `double` moves bits from `from` to `to`. */
.macro SHIFT name, double, single, from, to
FRAMED_FUNCTION \name
    push ecx
    jmp 2f
1:
    /* A shift instruction takes its count modulo 32. */
    \double \to, \from, 31
    \single \from, 31
    sub cl, 31
2:
    cmp cl, 32
    jae 1b
    \double \to, \from, cl
    \single \from, cl
    pop ecx
    pop ebp
    ret
END_FUNCTION
.endm

SHIFT __allshl, shld, shl, eax, edx
SHIFT __allshr, shrd, sar, edx, eax
SHIFT __aullshr, shrd, shr, edx, eax

    .section .trap, "xr"

/* As _chkstk, with the size rounded up so that the caller's esp is a multiple of 16. */
FUNCTION __alloca_probe_16
    push ecx
    lea ecx, [esp + 8]
    sub ecx, eax
    and ecx, 15
    add eax, ecx
    pop ecx
    jmp __chkstk
END_FUNCTION

/* Takes eax bytes from the caller's stack, and touches each page, to meet the guard page. */
FUNCTION __chkstk
    push ecx
    lea ecx, [esp + 8]
    jmp 2f
1:
    sub ecx, 0x1000
    sub eax, 0x1000
    test [ecx], eax
2:
    cmp eax, 0x1000
    jae 1b
    sub ecx, eax
    test [ecx], eax

    /* The saved ecx may lie below the new esp, so it is popped before esp moves. */
    lea eax, [ecx - 4]
    pop ecx
    xchg eax, esp
    mov eax, [eax]
    mov [esp], eax
    ret
END_FUNCTION
