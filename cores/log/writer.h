/*
 * Writing to a trace buffer. Safe in any context: no lock, no allocation, no call out.
 *
 * A writer reserves slots, fills them and commits. One that is preempted in between holds up the
 * reader of that ring until it runs again, so a kernel should write with interrupts off.
 */
#pragma once

#include "cores/log/buffer.h"

struct log_reservation {
    struct log_slot *slot;
    uint32_t stamp;
};

/* `buffer` is log_buffer_size bytes, aligned to LOG_CACHE_LINE, and the geometry is valid. */
void log_buffer_init(struct log_buffer *buffer, uint32_t cpu_count, uint32_t slot_count);

/* Counts events that could not be recorded. */
static inline void log_drop(struct log_buffer *buffer, unsigned cpu, unsigned count)
{
    atomic_fetch_add_explicit(&buffer->rings[cpu].dropped, count, memory_order_relaxed);
}

/* The slots that an event needs. */
static inline uint32_t log_length(uint32_t argument_count)
{
    const uint32_t per_slot = sizeof(struct log_slot) / sizeof(uintptr_t);
    return 1 + (argument_count + per_slot - 1) / per_slot;
}

/* Waits for room as long as the reader asks. Without room, it counts a drop and returns false. */
static inline bool log_reserve(struct log_buffer *buffer, unsigned cpu, uint32_t length,
                               struct log_reservation *reservation)
{
    struct log_ring *ring = &buffer->rings[cpu];

    for (uint32_t tries = 0;;) {
        uint32_t position = atomic_load_explicit(&ring->head, memory_order_relaxed);
        const uint32_t next = position + length;

        if ((int32_t)(atomic_load_explicit(&ring->limit, memory_order_acquire) - next) >= 0) {
            if (atomic_compare_exchange_strong(&ring->head, &position, next)) {
                struct log_slot *slots = (void *)((char *)ring + ring->slots_distance);

                *reservation = (struct log_reservation){&slots[position & ring->slot_mask], next};
                return true;
            }
        } else if (tries++ > buffer->patience) {
            buffer->patience = 0; /* The reader is gone. It sets this again if it comes back. */
            log_drop(buffer, cpu, 1);
            return false;
        }
    }
}

static inline uintptr_t *log_arguments(struct log_reservation reservation)
{
    return (uintptr_t *)(reservation.slot + 1);
}

static inline uint64_t *log_fields(struct log_reservation reservation)
{
    return (uint64_t *)(reservation.slot + 1);
}

static inline void log_commit(struct log_reservation reservation)
{
    atomic_store_explicit(&reservation.slot->stamp, reservation.stamp, memory_order_release);
}

/* The slots that an event with fields needs, without its data. */
static inline uint32_t log_length_with_fields(uint32_t count)
{
    const uint32_t per_slot = sizeof(struct log_slot) / sizeof(uint64_t);
    return 1 + (count + per_slot - 1) / per_slot;
}

/*
 * Appends an event to the ring of `event->cpu`, or counts it as dropped and returns false. An entry
 * has arguments, a note and a completion have fields, and any other event has a value.
 */
bool log_write(struct log_buffer *buffer, const struct log_event *event);
