/* What a Multiboot boot loader does, for a flat image whose header gives its addresses. */
#pragma once

#include "sim/machine/machine.h"

struct multiboot_start {
    uint32_t entry;
    uint32_t eax;
    uint32_t ebx;
};

bool multiboot_load(const struct ram *ram, const struct machine_config *config,
                    struct multiboot_start *start, GError **error);
