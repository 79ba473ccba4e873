/* The parts of the Multiboot 0.6.96 specification that ntsim uses. */
#pragma once

#define MULTIBOOT_HEADER_MAGIC 0x1badb002
#define MULTIBOOT_LOADER_MAGIC 0x2badb002
#define MULTIBOOT_SEARCH_LIMIT 8192

/* Header flags. */
#define MULTIBOOT_ALIGN_MODULES 0x00000001
#define MULTIBOOT_WANT_MEMORY   0x00000002
#define MULTIBOOT_HAS_ADDRESSES 0x00010000

/* Information flags. */
#define MULTIBOOT_INFO_MEMORY       0x1
#define MULTIBOOT_INFO_COMMAND_LINE 0x4
#define MULTIBOOT_INFO_MODULES      0x8

#define MULTIBOOT_UPPER_MEMORY 0x100000

#ifndef __ASSEMBLER__
#include <stdint.h>

struct multiboot_header {
    uint32_t magic;
    uint32_t flags;
    uint32_t checksum;
    uint32_t header_address;
    uint32_t load_address;
    uint32_t load_end;
    uint32_t bss_end;
    uint32_t entry;
};

struct multiboot_info {
    uint32_t flags;
    uint32_t lower_memory_kib;
    uint32_t upper_memory_kib;
    uint32_t boot_device;
    uint32_t command_line;
    uint32_t module_count;
    uint32_t modules;
};

struct multiboot_module {
    uint32_t start;
    uint32_t end;
    uint32_t name;
    uint32_t reserved;
};
#endif
