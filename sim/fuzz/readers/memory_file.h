/* For readers that take a path. */
#pragma once

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/fuzz/readers/target.h"

/* Returns a path that leads to these bytes, until the next call. */
static inline const char *store_in_memory(const uint8_t *data, size_t size)
{
    static char *path;
    static int file;

    if (!path) {
        file = memfd_create("input", MFD_CLOEXEC);
        path = g_strdup_printf("/proc/self/fd/%d", file);
    }
    const bool is_stored = ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size;
    assert(is_stored);
    return path;
}
