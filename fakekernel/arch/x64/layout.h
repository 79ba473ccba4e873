/* The address space, selectors and vectors on x64, and what assembly knows of C's structures. */
#pragma once

#define X64_DIRECT_MAP   0xffff800000000000 /* all of physical memory */
#define X64_SYSTEM_SPACE 0xffffa00000000000 /* pool, stacks and MDL mappings */
#define X64_IMAGE_SPACE  0xfffff80000000000 /* the kernel, then drivers */
#define X64_VOID_SPACE   0xfffff90000000000 /* never mapped: where missing imports point */
#define X64_SPACE_SIZE   0x40000000

/* Windows' selectors. */
#define X64_KERNEL_CODE 0x10
#define X64_KERNEL_DATA 0x18
#define X64_USER_DATA   0x28
#define X64_USER_CODE   0x30
#define X64_TSS         0x40

#define X64_KERNEL_CODE_DESCRIPTOR 0x00209b0000000000
#define X64_KERNEL_DATA_DESCRIPTOR 0x00cf93000000ffff
#define X64_USER_DATA_DESCRIPTOR   0x00cff3000000ffff
#define X64_USER_CODE_DESCRIPTOR   0x0020fb0000000000

#define X64_CR0      0x80010033 /* PG, WP, NE, ET, MP, PE */
#define X64_CR4      0x00000620 /* OSXMMEXCPT, OSFXSR, PAE */
#define X64_MSR_EFER 0xc0000080
#define X64_EFER     0x00000900 /* NXE, LME */
#define X64_MXCSR    0x1f80     /* all exceptions masked */
#define X64_AP_START 0x8000     /* physical address of the other CPUs' first instruction */

#define X64_TRAP_STUB_SIZE 16

#define TRAP_XMM     32
#define TRAP_MXCSR   128
#define TRAP_GENERAL 136
#define TRAP_VECTOR  264

#define SWITCH_XMM   32
#define SWITCH_MXCSR 192
#define SWITCH_SIZE  200 /* below the pushed registers */

#define PCR_CURRENT_THREAD 0x188

#define CONTEXT_OFFSET_FLAGS   0x30
#define CONTEXT_OFFSET_MXCSR   0x34
#define CONTEXT_OFFSET_CS      0x38
#define CONTEXT_OFFSET_SS      0x42
#define CONTEXT_OFFSET_EFLAGS  0x44
#define CONTEXT_OFFSET_GENERAL 0x78
#define CONTEXT_OFFSET_RIP     0xf8
#define CONTEXT_OFFSET_FLOAT   0x100
#define CONTEXT_CAPTURED       0x10000b /* CONTEXT_FULL */
