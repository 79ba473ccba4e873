/*
 * The trace buffer: one block of memory with a ring of events for each CPU.
 *
 * It holds no pointers and describes itself, so a reader outside the machine can drain it from
 * physical memory, even after a crash. Writers take no lock and may interrupt one another.
 *
 *   struct log_buffer | struct log_ring for each CPU | the slots of each ring
 *
 * An event takes one slot, and its arguments or fields fill the slots after it. An event never
 * wraps: it runs on into spare slots behind the ring's last. Its data, if it has any, comes after
 * all that and does wrap.
 */
#pragma once

#include <stdatomic.h>

#include "cores/log/event.h"

#define LOG_BUFFER_MAGIC 0x33474f4c4d49534eULL /* "NSIMLOG3" */

enum {
    LOG_CACHE_LINE = 64,
    LOG_MAX_SLOTS = 1 << 20,
};

/* In a slot's kind. The data then has its size in front, in 32 bits. */
#define LOG_HAS_DATA 0x80U

struct log_slot {
    /* Written last: the position after the event, which also tells this lap from the others. */
    _Atomic uint32_t stamp;
    uint32_t probe_and_kind; /* probe << 8 | kind */
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
    uint64_t value; /* or the number of its arguments or fields */
};
_Static_assert(sizeof(struct log_slot) == 32, "log slot");

enum {
    LOG_SPARE_SLOTS = LOG_MAX_ARGUMENTS * sizeof(uint64_t) / sizeof(struct log_slot)
};

/* The slots that an event's data takes. */
static inline uint32_t log_data_length(uint32_t size)
{
    return size == 0 ? 0 : (uint32_t)((sizeof(size) + size - 1) / sizeof(struct log_slot) + 1);
}

/* Positions count slots since the start, modulo 2^32. */
struct log_ring {
    _Alignas(LOG_CACHE_LINE) _Atomic uint32_t head; /* the next position to reserve */
    /* These two save a writer from working them out. */
    uint32_t slot_mask;
    uint32_t slots_distance; /* in bytes from this struct */
    _Alignas(8) _Atomic uint64_t dropped;
    _Alignas(LOG_CACHE_LINE) _Atomic uint32_t limit; /* a lap after the next position to read */
};

struct log_buffer {
    uint64_t magic;
    uint32_t cpu_count;
    uint32_t slot_count; /* in each ring; a power of two */

    /*
     * How many times a writer looks again at a full ring before it drops its event. A reader that
     * runs beside the writers may set it, to trade their speed for a complete trace.
     */
    _Atomic uint32_t patience;
    uint32_t word_size; /* of an argument */

    struct log_ring rings[];
};

static inline size_t log_slots_offset(uint32_t cpu_count, uint32_t slot_count, uint32_t cpu)
{
    return sizeof(struct log_buffer) + cpu_count * sizeof(struct log_ring) +
           (size_t)cpu * (slot_count + LOG_SPARE_SLOTS) * sizeof(struct log_slot);
}

static inline size_t log_buffer_size(uint32_t cpu_count, uint32_t slot_count)
{
    return log_slots_offset(cpu_count, slot_count, cpu_count);
}

static inline bool log_geometry_is_valid(uint32_t cpu_count, uint32_t slot_count)
{
    return cpu_count >= 1 && cpu_count <= LOG_MAX_CPUS && slot_count >= 1 &&
           slot_count <= LOG_MAX_SLOTS && (slot_count & (slot_count - 1)) == 0;
}
