/* The boot loader runs in 32-bit protected mode, with paging off. */
#pragma once

#include "cores/pe/image.h"
#include "fakekernel/boot/boot.h"

/* Zeroed pages, taken from `boot->free_start`. */
void *loader_allocate(struct boot_info *boot, uint32_t size);

/*
 * Builds the first page tables, with the kernel's `memory` at its preferred base, and
 * jumps to the kernel's entry point with the physical address of `boot`.
 */
_Noreturn void loader_start_kernel(struct boot_info *boot, const struct pe_image *kernel,
                                   const void *memory);
