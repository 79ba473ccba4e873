/* The service table, the Zw stubs, and the call from one to the other. */
#include "fakekernel/arch/x86/asm.inc"
#include "fakekernel/services.h"

/* The decoration makes the linker check each function against its line in the list. */
.macro TABLE_ENTRY name, bytes
    .long _Nt\name\()@\bytes
.endm

    .section .rdata, "dr"
    .balign 4
    .globl _KiServiceTable
_KiServiceTable:
#define SERVICE(Name, ...) TABLE_ENTRY Name, SERVICE_STDCALL_BYTES(Name, ##__VA_ARGS__)
#include "fakekernel/services.inc"

    .text

.macro ZW_STUB name, bytes
FRAMED_FUNCTION _Zw\name\()@\bytes
    lea eax, [ebp + 8]
    push 0 /* KernelMode */
    push eax
    push number
    call _KiDispatchService
    leave
    ret \bytes
END_FUNCTION
    .set number, number + 1
.endm

    .set number, 0
#define SERVICE(Name, ...) ZW_STUB Name, SERVICE_STDCALL_BYTES(Name, ##__VA_ARGS__)
#include "fakekernel/services.inc"

/* KiCallService(Service, Arguments, Count) */
FRAMED_FUNCTION _KiCallService
    mov edx, ARGUMENT(1)
    mov ecx, ARGUMENT(2)
    jmp 2f
1:
    push dword ptr [edx + 4 * ecx]
2:
    dec ecx
    jns 1b
    call ARGUMENT(0)
    leave
    ret
END_FUNCTION
