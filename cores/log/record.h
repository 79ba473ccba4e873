/*
 * The compact form in which trace files store events. docs/trace-format.md defines it.
 *
 * Each record is relative to the event before it. A sequence starts from an event of all zeros.
 */
#pragma once

#include "cores/log/event.h"

enum {
    LOG_MAX_RECORD_SIZE = 52 + 10 * LOG_MAX_ARGUMENTS + LOG_MAX_DATA
};

/* Writes the record for `event`, updates `previous`, and returns the record's size. */
size_t log_record_encode(struct log_event *previous, const struct log_event *event,
                         uint8_t record[LOG_MAX_RECORD_SIZE]);

/*
 * Turns `event` from the previous event into the one recorded at `record`.
 * Its data points into the record. Returns the record's size, or 0 if the `size` bytes hold no
 * sound record.
 */
size_t log_record_decode(struct log_event *event, const uint8_t *record, size_t size);
