/*
 * An instruction such as `add [count], 1` reads and then writes, and without a lock prefix another
 * CPU can write in between. The emulator runs it as one. So to split it, the simulator notes what
 * it would read now, lets others run, and puts that back just before it runs the instruction.
 */
#pragma once

#include "sim/machine/memory.h"

/* It is plain data. */
struct update {
    uint64_t physical;
    uint8_t size; /* 0 if none has begun */
    uint8_t value[sizeof(uint64_t)];
};

/* Begins the CPU's next instruction, if it is such a one. */
void update_begin(struct update *update, const struct ram *ram,
                  const struct cpu_registers *registers);

/* Exchanges its value with the memory's. */
void update_swap(struct update *update, const struct ram *ram);
