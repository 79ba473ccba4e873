/* Compares two results of a case, but for what the manuals leave open or CPUs do differently. */
#pragma once

#include "sim/fuzz/emulate/subject.h"

/* What need not be equal. It is worked out for each case, and is nothing for most. */
struct leeway {
    uint64_t flags;
    uint8_t half_register; /* one whose upper half is open, or SUBJECT_NO_REGISTER */
    bool fault;            /* which of #GP, #SS and #PF, and where */
    bool target_fault;     /* #GP may stand for the host's fault */
    bool write_bit;
    bool memory;
    bool state;  /* the registers, the flags and memory */
    bool ending; /* with `state`, everything */
};

/* `iterations` is what model_run returned. */
struct leeway leeway_of(const struct subject *subject, const struct emulate_case *item,
                        uint64_t iterations, const struct sandbox_result *host);

bool compare_endings(const struct leeway *leeway, const struct sandbox_result *result,
                     const struct sandbox_result *host);
bool compare_registers(const struct leeway *leeway, unsigned number, uint64_t value, uint64_t host);
bool compare_flags(const struct leeway *leeway, uint64_t flags, uint64_t host);
bool compare_memory(const struct leeway *leeway, const struct sandbox_changes *changes,
                    const struct sandbox_changes *host);

/* All of the above, the instruction pointer and the vector registers. True if they agree. */
bool compare_results(const struct leeway *leeway, const struct sandbox_result *result,
                     const struct sandbox_result *host);
