/* The threads of a stopped kernel. */
#pragma once

#include "sim/inspect/guest.h"

struct thread {
    uint64_t address;
    uint64_t id;
    bool is_waiting;
    bool waits_for_lock; /* one that is no dispatcher object, such as a rundown reference */
};

/* An array of struct thread, oldest first. It ends where the kernel's list is broken. */
GArray *threads_list(const struct guest *guest);

static inline const struct thread *threads_at(const GArray *threads, size_t index)
{
    return &g_array_index(threads, struct thread, index);
}

/* NULL if there is none. */
const struct thread *threads_find(const GArray *threads, uint64_t address);

/* For one that is on no CPU. Of the guest's own registers, they keep only the paging mode. */
bool thread_read_registers(const struct guest *guest, const struct thread *thread,
                           struct cpu_registers *registers);
