/* Reading QEMU's text: its register dumps, and its log of exceptions (-d int,cpu_reset). */
#pragma once

#include "sim/machine/machine.h"

/* Takes from one line of a register dump what it has. Returns true for a dump's last line. */
bool qemu_parse_registers(const char *line, struct cpu_registers *registers);

/* Parses `info registers -a`. Returns how many CPUs it described. */
unsigned qemu_parse_all_registers(const char *text, struct machine_state *state);

/*
 * The log does not say which CPU took an event. But in long mode each CPU has a TSS of its own, and
 * in protected mode, where tasks switch, a GDT.
 */
uint64_t qemu_cpu_mark(const struct cpu_registers *registers);

struct qemu_log {
    struct history *histories;
    uint64_t marks[MACHINE_MAX_CPUS]; /* that each history belongs to, in order of appearance */
    unsigned known_count;
    unsigned capacity;
    unsigned double_faulter; /* the history with the latest double fault */
    bool saw_triple_fault;

    bool announced_interrupt;
    bool in_entry;
    struct history_entry entry;
};

void qemu_log_line(struct qemu_log *log, const char *line);
