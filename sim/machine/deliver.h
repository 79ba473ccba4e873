/*
 * Taking an exception or an interrupt in protected or long mode, after the Intel SDM: volume 3,
 * chapter 6, and the INT n pseudocode in volume 2. It only reads, so a post-mortem can use it to
 * ask what failed.
 */
#pragma once

#include "sim/machine/memory.h"

enum {
    DELIVERY_MAX_FRAME = 6 * sizeof(uint64_t),
    DELIVERY_MAX_WRITE = 64,
    DELIVERY_TASK_WRITES = 3,
};

struct delivery_write {
    uint64_t address;
    size_t size;
    uint8_t bytes[DELIVERY_MAX_WRITE];
};

struct delivery {
    /* If it succeeds: the registers in the handler, and the bytes at their stack pointer. */
    struct cpu_registers registers;
    uint8_t frame[DELIVERY_MAX_FRAME];
    size_t frame_size;
    uint64_t frame_address;

    /*
     * What a task switch writes, in the old task's address space. Once there is any, the switch
     * has happened: `registers` are the new task's, even if the delivery then fails.
     */
    struct delivery_write task_writes[DELIVERY_TASK_WRITES];
    size_t task_write_count;

    /* If it fails: the exception that it raises, and a phrase such as "its gate is not present". */
    struct cpu_event fault;
    const char *reason;
};

/* `registers->ip` is that of the faulting instruction, the `int`, or the next one to run. */
bool deliver_event(const struct physical_memory *memory, const struct cpu_registers *registers,
                   const struct cpu_event *event, struct delivery *delivery);

/*
 * `second` arose while delivering `first`. Gives the event to deliver instead: `second`, or a
 * double fault. Returns false if the CPU shuts down.
 */
bool deliver_escalate(const struct cpu_event *first, const struct cpu_event *second,
                      struct cpu_event *next);
