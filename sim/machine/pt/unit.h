/*
 * One CPU's Intel PT unit: which packets its branches and events make, after the Intel SDM's table
 * "Packet Generation under Different Enable Conditions". It is plain data, and cannot be moved.
 */
#pragma once

#include "sim/machine/block.h"
#include "sim/machine/pt/encoder.h"
#include "sim/machine/ram.h"

/* Where a CPU stands. */
struct pt_place {
    uint64_t time;
    uint64_t ip;
    const struct cpu_registers *registers; /* for the mode and CR3 */
};

struct pt_wiring {
    const struct ram *ram;
    /* If not NULL, it takes the output in place of memory, as a trace port does. */
    void (*port)(void *context, unsigned cpu, const uint8_t *bytes, size_t size);
    void *context;
    unsigned cpu;
    uint32_t bandwidth; /* bytes in a microsecond, or 0 for any number */
};

struct pt_unit {
    struct pt_wiring wiring;
    struct pt_registers registers;
    struct pt_encoder encoder;
    uint64_t ip;
    uint64_t cr3;
    uint64_t psb_time;    /* of the last one since it was turned on, or 0 */
    bool wants_interrupt; /* The user clears it. */
};

void pt_unit_init(struct pt_unit *unit, const struct pt_wiring *wiring);

/* The calls below do nothing unless this is so, but for a write. */
static inline bool pt_unit_is_on(const struct pt_unit *unit)
{
    return unit->registers.status & IPT_STATUS_TRIGGERED;
}

/* The instruction at `writer` has written an MSR, and led to `place`. False means #GP. */
bool pt_unit_write(struct pt_unit *unit, uint32_t msr, uint64_t value, uint64_t writer,
                   const struct pt_place *place);

/*
 * A block begins, whose code has been what it is since `code_time`. If the last PSB+ came before
 * that, there is one now: its time tells a decoder which code to use from this address on.
 */
void pt_unit_begin(struct pt_unit *unit, const struct pt_place *place, uint64_t code_time);

/* A block has led to `place` by its last instruction, or with NULL has stopped short of that. */
void pt_unit_end(struct pt_unit *unit, const struct block *block, const struct pt_place *place);

/* An event has taken the CPU to `place`, before the instruction at `from`. */
void pt_unit_divert(struct pt_unit *unit, uint64_t from, const struct pt_place *place);
