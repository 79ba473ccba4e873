/* The latest events that one CPU has taken through its IDT, or has tried to. */
#pragma once

#include "sim/machine/cpu.h"

enum {
    HISTORY_LENGTH = 2048 /* more nested faults than fit on the largest kernel stack */
};

/* Only the simulator knows these. */
struct history_time {
    uint64_t moment; /* its count of instructions */
    uint64_t tsc;
};

struct history_entry {
    struct cpu_event event;
    struct cpu_registers registers; /* before delivery */
    struct history_time when;
};

struct history {
    uint64_t count;
    struct history_entry entries[HISTORY_LENGTH];
};

/* How many of a history's bytes are in use. */
static inline size_t history_size(uint64_t count)
{
    return offsetof(struct history, entries) +
           (count < HISTORY_LENGTH ? count : HISTORY_LENGTH) * sizeof(struct history_entry);
}

/* `age` 0 is the latest. Returns NULL beyond what is kept. */
static inline const struct history_entry *history_get(const struct history *history, uint64_t age)
{
    return age < history->count && age < HISTORY_LENGTH
               ? &history->entries[(history->count - 1 - age) % HISTORY_LENGTH]
               : NULL;
}

/* True if both stand at one instruction with one stack pointer. */
static inline bool history_same_place(const struct cpu_registers *left,
                                      const struct cpu_registers *right)
{
    return left->ip == right->ip && left->general[X86_RSP] == right->general[X86_RSP];
}

static inline void history_add(struct history *history, const struct cpu_event *event,
                               const struct cpu_registers *registers, struct history_time when)
{
    const struct history_entry *latest = history_get(history, 0);

    /* An interrupt that was delivered is of no interest, and would push the faults out. */
    if (latest && latest->event.source == EVENT_EXTERNAL && latest->event.vector != VECTOR_NMI &&
        (event->source == EVENT_EXTERNAL || !history_same_place(&latest->registers, registers))) {
        history->count--;
    }
    history->entries[history->count++ % HISTORY_LENGTH] =
        (struct history_entry){*event, *registers, when};
}
