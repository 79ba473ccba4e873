/* Selectors on x86, and what assembly knows of C's structures. */
#pragma once

#include "fakekernel/arch/pc/layout.h"
#include "fakekernel/arch/spaces.h"

/* Windows' selectors. */
#define X86_KERNEL_CODE      0x08
#define X86_KERNEL_DATA      0x10
#define X86_USER_CODE        0x18
#define X86_USER_DATA        0x20
#define X86_TSS              0x28
#define X86_PCR              0x30
#define X86_TEB              0x38
#define X86_DOUBLE_FAULT_TSS 0x50

#define X86_KERNEL_CODE_DESCRIPTOR 0x00cf9b000000ffff
#define X86_USER_CODE_DESCRIPTOR   0x00cffb000000ffff
#define X86_BOOT_GDT               0, X86_KERNEL_CODE_DESCRIPTOR, PC_KERNEL_DATA_DESCRIPTOR
#define X86_BOOT_GDT_LIMIT         23

#define X86_EFER 0x00000800 /* NXE */

#define TRAP_GENERAL 12
#define TRAP_FRAME   44
#define TRAP_VECTOR  52
#define TRAP_IP      60
#define TRAP_CS      64
#define TRAP_EFLAGS  68
#define TRAP_USER_SP 72

#define TSS_EIP     0x20
#define TSS_EFLAGS  0x24
#define TSS_GENERAL 0x28
#define TSS_CS      0x4c

#define PCR_EXCEPTION_LIST 0 /* in the TEB too */
#define PCR_IRQL           0x24
#define PCR_RESUME         0x118 /* an eip and eflags, for the end of a trap that has moved esp */
#define PCR_CURRENT_THREAD 0x124

#define FLOAT_STATE_SIZE 512

#define CONTEXT_OFFSET_FLAGS  0x00
#define CONTEXT_OFFSET_GS     0x8c
#define CONTEXT_OFFSET_EDI    0x9c
#define CONTEXT_OFFSET_ESI    0xa0
#define CONTEXT_OFFSET_EBX    0xa4
#define CONTEXT_OFFSET_EDX    0xa8
#define CONTEXT_OFFSET_ECX    0xac
#define CONTEXT_OFFSET_EAX    0xb0
#define CONTEXT_OFFSET_EBP    0xb4
#define CONTEXT_OFFSET_EIP    0xb8
#define CONTEXT_OFFSET_CS     0xbc
#define CONTEXT_OFFSET_EFLAGS 0xc0
#define CONTEXT_OFFSET_ESP    0xc4
#define CONTEXT_OFFSET_SS     0xc8
#define CONTEXT_CAPTURED      0x10007 /* CONTEXT_FULL */
