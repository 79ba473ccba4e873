/* Writing to a trace buffer. Safe in any context: no lock, no allocation, no call out. */
#pragma once

#include "cores/log/buffer.h"

/* `buffer` is log_buffer_size bytes, aligned to LOG_CACHE_LINE, and the geometry is valid. */
void log_buffer_init(struct log_buffer *buffer, uint32_t cpu_count, uint32_t slot_count);

/* Counts events that could not be recorded. */
static inline void log_drop(struct log_buffer *buffer, unsigned cpu, unsigned count)
{
    atomic_fetch_add_explicit(&buffer->rings[cpu].dropped, count, memory_order_relaxed);
}

/* Waits as long as the reader asks. Returns false if the ring is still full. */
static inline bool log_wait_for_room(struct log_buffer *buffer, struct log_ring *ring)
{
    for (uint32_t tries = 0; tries <= buffer->patience; tries++) {
        const uint32_t tail = ring->tail;
        if (ring->head - tail < buffer->slot_count) {
            return true;
        }
    }
    buffer->patience = 0; /* The reader is gone. It sets this again if it comes back. */
    return false;
}

/*
 * Appends an event to the ring of `event->cpu`, or counts it as dropped and returns false.
 *
 * A writer that is preempted in here holds up the reader of that ring until it runs again, so a
 * kernel should call it with interrupts off.
 */
static inline bool log_write(struct log_buffer *buffer, const struct log_event *event)
{
    struct log_ring *ring = &buffer->rings[event->cpu];
    const uint32_t slot_count = buffer->slot_count;
    uint32_t position;

    for (;;) {
        /* In this order, since a later tail could pass an earlier head. */
        const uint32_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
        position = atomic_load_explicit(&ring->head, memory_order_relaxed);

        if (__builtin_expect(position - tail >= slot_count, false)) {
            if (!log_wait_for_room(buffer, ring)) {
                log_drop(buffer, event->cpu, 1);
                return false;
            }
        } else if (atomic_compare_exchange_strong(&ring->head, &position, position + 1)) {
            break;
        }
    }

    struct log_slot *slots =
        (void *)((char *)buffer + log_slots_offset(buffer->cpu_count, slot_count, event->cpu));
    struct log_slot *slot = &slots[position & (slot_count - 1)];

    slot->probe_and_kind = event->probe << 8 | event->kind;
    slot->pid = event->pid;
    slot->tid = event->tid;
    slot->time = event->time;
    slot->value = event->value;
    atomic_store_explicit(&slot->stamp, position + 1, memory_order_release);
    return true;
}
