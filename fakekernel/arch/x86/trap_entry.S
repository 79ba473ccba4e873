/*
 * From the IDT to KiDispatchTrap, and back. Code in the .trap section cannot be probed: it is not
 * entered by a call, or it depends on its return address.
 *
 *   ss, esp                 pushed by the CPU, if it came from ring 3
 *   eflags, cs, eip         pushed by the CPU
 *   error code              by the CPU or the stub
 *   vector                  by the stub
 *   eip, ebp                <- ebp
 *   the general registers
 *   ds, es, fs              <- esp, the KTRAP_STATE
 */
#include "fakekernel/arch/pc/asm.inc"
#include "fakekernel/arch/x86/asm.inc"

#define DOUBLE_FAULT    8
#define GENERAL(number) (TRAP_GENERAL + 4 * number)
#define TRAP_SP         GENERAL(4)

    .section .trap, "xr"

/* Loads every general register but esp from an array, and ebx last. */
.macro LOAD_GENERAL array
    mov eax, [\array + 0]
    mov ecx, [\array + 4]
    mov edx, [\array + 8]
    mov ebp, [\array + 20]
    mov esi, [\array + 24]
    mov edi, [\array + 28]
    mov ebx, [\array + 12]
.endm

/* The stubs are one function so that a fault in any of them has a symbol. */
    .balign PC_TRAP_STUB_SIZE
FUNCTION _KiTrapStubs
    TRAP_STUBS _KiTrapEntry
END_FUNCTION

/*
 * The double-fault task starts here, with the error code on its stack and the other task's TSS in
 * ebx. It builds the frame of an ordinary trap from that.
 */
FUNCTION _KiDoubleFaultEntry
    clts /* which the task switch has set */
    pop eax
    push X86_KERNEL_DATA
    push dword ptr [ebx + TSS_GENERAL + 16]
    push dword ptr [ebx + TSS_EFLAGS]
    push dword ptr [ebx + TSS_CS]
    push dword ptr [ebx + TSS_EIP]
    push eax
    push DOUBLE_FAULT
    LOAD_GENERAL ebx+TSS_GENERAL
    jmp _KiTrapEntry
END_FUNCTION

/* KiExitToUserMode(Trap) */
FUNCTION _KiExitToUserMode
    mov esp, [esp + 4]
    mov dword ptr fs:[PCR_EXCEPTION_LIST], -1
    jmp .Lto_user
END_FUNCTION

/* KiResumeInKernel(Copy) */
FUNCTION _KiResumeInKernel
    cli
    mov esp, [esp + 4]
    jmp .Lto_other_stack
END_FUNCTION

FUNCTION _KiTrapEntry
    push dword ptr [esp + 8]
    push ebp
    .irp register, edi, esi, ebp, esp, ebx, edx, ecx, eax
    push \register
    .endr
    .irp segment, ds, es, fs
    mov eax, \segment
    push eax
    .endr
    lea ebp, [esp + TRAP_FRAME]

    lea eax, [esp + TRAP_USER_SP]
    cmp dword ptr [esp + TRAP_VECTOR], DOUBLE_FAULT
    je 1f
    test byte ptr [esp + TRAP_CS], 3
    jz 2f
1:
    mov eax, [esp + TRAP_USER_SP]
2:
    mov [esp + TRAP_SP], eax

    mov eax, X86_USER_DATA | 3
    mov ds, eax
    mov es, eax
    mov eax, X86_PCR
    mov fs, eax
    cld
    mov ecx, esp
    call "@KiDispatchTrap@4"

    cli
    test byte ptr [esp + TRAP_CS], 3
    jnz .Lto_user
    lea eax, [esp + TRAP_USER_SP]
    cmp eax, [esp + TRAP_SP]
    je .Lreturn

    /* A handler has moved esp, perhaps into this frame, so the frame for iret is built last. */
.Lto_other_stack:
    mov eax, [esp + TRAP_IP]
    mov fs:[PCR_RESUME], eax
    mov eax, [esp + TRAP_EFLAGS]
    mov fs:[PCR_RESUME + 4], eax
    LOAD_GENERAL esp+TRAP_GENERAL
    mov esp, [esp + TRAP_SP]
    push dword ptr fs:[PCR_RESUME + 4]
    push X86_KERNEL_CODE
    push dword ptr fs:[PCR_RESUME]
    iretd

.Lto_user:
    mov eax, [esp + TRAP_SP]
    mov [esp + TRAP_USER_SP], eax
.Lreturn:
    mov fs, word ptr [esp]
    mov es, word ptr [esp + 4]
    mov ds, word ptr [esp + 8]
    LOAD_GENERAL esp+TRAP_GENERAL
    add esp, TRAP_IP
    iretd
END_FUNCTION
