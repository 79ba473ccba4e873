/* Constants that x86 and x64 share, for assembly too. */
#pragma once

#define PC_CR0      0x80010033 /* PG, WP, NE, ET, MP, PE */
#define PC_CR4      0x00000620 /* OSXMMEXCPT, OSFXSR, PAE */
#define PC_MSR_EFER 0xc0000080
#define PC_MXCSR    0x1f80 /* all exceptions masked */
#define PC_FPU_MODE 0x027f /* the same, and double precision */
#define PC_APIC     0xfee00000
#define PC_AP_START 0x8000 /* physical address of the other CPUs' first instruction */

#define PC_TRAP_STUB_SIZE     16
#define PC_SYSTEM_CALL_VECTOR 0x2e

#define PC_KERNEL_DATA_DESCRIPTOR 0x00cf93000000ffff
#define PC_USER_DATA_DESCRIPTOR   0x00cff3000000ffff
