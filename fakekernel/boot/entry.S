/* The Multiboot header and entry point. The loader is a flat binary, so the header places it. */
#include "fakekernel/boot/multiboot.h"

#define FLAGS (MULTIBOOT_ALIGN_MODULES | MULTIBOOT_WANT_MEMORY | MULTIBOOT_HAS_ADDRESSES)

    .intel_syntax noprefix
    .section .multiboot, "a"
header:
    .long MULTIBOOT_HEADER_MAGIC, FLAGS, -(MULTIBOOT_HEADER_MAGIC + FLAGS)
    .long header, loader_image_start, loader_image_end, loader_bss_end, loader_entry

    .text
    .globl loader_entry
loader_entry:
    mov esp, offset stack_top
    cld
    push ebx
    call loader_main

    .bss
    .balign 16
    .skip 4096
stack_top:
