/* The steps that delivery through a gate and a task switch have in common. */
#pragma once

#include "sim/machine/deliver.h"

enum {
    SELECTOR_RPL = 3,
    SELECTOR_LDT = 4,
};

/* One try at delivering an event. Every step returns false once it has raised a fault. */
struct attempt {
    const struct physical_memory *memory;
    const struct cpu_registers *before;
    const struct cpu_event *event;
    struct delivery *delivery;
};

/* `code` is the error code without its EXT bit. */
bool attempt_raise(const struct attempt *attempt, enum cpu_vector vector, uint32_t code,
                   const char *reason);

/* Raises a fault whose error code names `selector`. */
bool attempt_reject(const struct attempt *attempt, enum cpu_vector vector, uint32_t selector,
                    const char *reason);

/* Reads from a system table. `reason` is for a table that is not mapped. */
bool attempt_read(const struct attempt *attempt, uint64_t address, void *buffer, size_t size,
                  const char *reason);

/* Raises `vector` with `reason` for a selector that is null, or lies beyond its table. */
bool attempt_read_descriptor(const struct attempt *attempt, uint32_t selector,
                             enum cpu_vector vector, const char *reason,
                             struct cpu_segment *segment);

/* Loads ss with a selector from a 32-bit TSS, for the handler's privilege level. */
bool attempt_load_stack_segment(const struct attempt *attempt, uint32_t selector);

/* Pushes a word of the mode's size. `reason` is for a stack that is not mapped. */
bool attempt_push(const struct attempt *attempt, uint64_t value, const char *reason);

/* The flags that the handler returns to. */
uint64_t attempt_saved_flags(const struct attempt *attempt);
