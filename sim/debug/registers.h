/* A CPU's registers, by GDB's names and numbers. */
#pragma once

#include "sim/inspect/arch.h"
#include "sim/machine/emulator.h"

struct register_file {
    struct cpu_registers core;
    struct cpu_vectors vectors;
    uint64_t cr8;
};

struct register_file register_file_read(struct emulator_cpu *cpu);

/* The target description, which gives them their numbers. */
char *registers_describe(enum architecture arch);

/* Adds them all, as the `g` packet's answer has them. */
void registers_encode(enum architecture arch, const struct register_file *file, GString *packet);

/* Returns false unless this register can be set, and to that many bytes. */
bool registers_set(enum architecture arch, struct register_file *file, uint64_t number,
                   GBytes *value);
