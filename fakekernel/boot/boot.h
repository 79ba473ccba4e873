/* What the boot loader hands to the kernel. It has one layout in 32-bit and 64-bit code. */
#pragma once

#include "cores/control/notice.h"

struct boot_file {
    uint32_t start; /* physical */
    uint32_t size;
};

struct boot_info {
    uint32_t free_start; /* physical memory from here to `memory_end` is unused */
    uint32_t memory_end;
    uint32_t cpu_count;
    uint32_t has_debugger;
    uint32_t file_count;
    struct boot_file files[BOOT_MODULE_FIRST_FILE + BOOT_MAX_FILES];
};
