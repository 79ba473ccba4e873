/* Selectors on x64, and what assembly knows of C's structures. */
#pragma once

#include "fakekernel/arch/pc/layout.h"
#include "fakekernel/arch/spaces.h"

/* Windows' selectors. */
#define X64_KERNEL_CODE 0x10
#define X64_KERNEL_DATA 0x18
#define X64_USER_DATA   0x28
#define X64_USER_CODE   0x30
#define X64_TSS         0x40

#define X64_KERNEL_CODE_DESCRIPTOR 0x00209b0000000000
#define X64_USER_CODE_DESCRIPTOR   0x0020fb0000000000
#define X64_BOOT_GDT               0, 0, X64_KERNEL_CODE_DESCRIPTOR, PC_KERNEL_DATA_DESCRIPTOR
#define X64_BOOT_GDT_LIMIT         31

#define X64_EFER        0x00000901 /* NXE, LME, SCE */
#define X64_MSR_GS_BASE 0xc0000101

#define TRAP_XMM     32
#define TRAP_MXCSR   128
#define TRAP_GENERAL 136
#define TRAP_VECTOR  264
#define TRAP_CS      288

#define SWITCH_XMM   32
#define SWITCH_MXCSR 192
#define SWITCH_SIZE  200 /* below the pushed registers */

#define PCR_TSS            0x8
#define PCR_USER_RSP       0x10
#define PCR_CURRENT_THREAD 0x188
#define TSS_RSP0           4

#define CONTEXT_OFFSET_FLAGS   0x30
#define CONTEXT_OFFSET_MXCSR   0x34
#define CONTEXT_OFFSET_CS      0x38
#define CONTEXT_OFFSET_SS      0x42
#define CONTEXT_OFFSET_EFLAGS  0x44
#define CONTEXT_OFFSET_GENERAL 0x78
#define CONTEXT_OFFSET_RIP     0xf8
#define CONTEXT_OFFSET_FLOAT   0x100
#define CONTEXT_CAPTURED       0x10000b /* CONTEXT_FULL */
