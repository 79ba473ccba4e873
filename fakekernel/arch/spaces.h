/* The system half of the address space, on both architectures. */
#pragma once

#define X64_DIRECT_MAP   0xffff800000000000 /* all of physical memory */
#define X64_SYSTEM_SPACE 0xffffa00000000000 /* pool, stacks and MDL mappings */
#define X64_IMAGE_SPACE  0xfffff80000000000 /* the kernel, then drivers */
#define X64_VOID_SPACE   0xfffff90000000000 /* never mapped: where missing imports point */
#define X64_SPACE_SIZE   0x40000000

#define X86_IMAGE_SPACE      0x80000000 /* the kernel, then drivers */
#define X86_IMAGE_SPACE_SIZE 0x08000000
#define X86_VOID_SPACE       0x88000000 /* never mapped: where missing imports point */
#define X86_DIRECT_MAP       0x90000000 /* all of physical memory, up to 512 MiB */
#define X86_SYSTEM_SPACE     0xb0000000 /* pool, stacks and MDL mappings */
#define X86_SPACE_SIZE       0x40000000
#define X86_APIC             0xfffe0000
#define X86_TASK_PRIORITY    (X86_APIC + 0x80)
