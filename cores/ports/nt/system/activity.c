#include "cores/ports/nt/system/activity.h"

#include "cores/ports/nt/caller.h"

_Atomic uint32_t tracer_activity_tags[ACTIVITY_COUNT];

/* It is what log_write does, without a struct log_event to fill in and to copy from. */
__attribute__((no_builtin)) void tracer_write_fields(uint32_t tag, enum log_kind kind,
                                                     const uint64_t *fields, uint32_t count)
{
    const bool were_enabled = tracer_disable_interrupts();
    struct log_reservation reservation;
    struct fbt_caller caller;

    fbt_thunk_engine.identify(&caller);
    if (log_reserve(fbt_thunk_engine.log, caller.cpu, log_length_with_fields(count),
                    &reservation)) {
        reservation.slot->probe_and_kind = (tag & ~(uint32_t)UINT8_MAX) | kind;
        reservation.slot->pid = caller.pid;
        reservation.slot->tid = caller.tid;
        reservation.slot->time = caller.time;
        reservation.slot->value = count;
#pragma nounroll
        for (uint32_t i = 0; i < count; i++) {
            log_fields(reservation)[i] = fields[i];
        }
        log_commit(reservation);
    }
    tracer_restore_interrupts(were_enabled);
}

/* The stack is the one place that is free at any IRQL, and where a page fault may come between. */
static __attribute__((no_builtin)) void note_with_text(enum activity activity,
                                                       const uint64_t *fields, uint32_t count,
                                                       const WCHAR *text, size_t length)
{
    _Alignas(uint32_t) uint8_t bytes[sizeof(struct log_item) + TRACER_TEXT_LENGTH * sizeof(WCHAR)];
    struct log_items items = {bytes, 0, sizeof(bytes)};
    const uint32_t tag = tracer_tag_of(activity);
    const size_t kept = min(length, TRACER_TEXT_LENGTH);
    struct log_event event;

    if (!(tag & FBT_ENTRY)) {
        return;
    }
    for (size_t i = 0; i < kept; i++) {
        ((WCHAR *)log_items_next(&items))[i] = text[i];
    }
    if (activity == ACTIVITY_MARK) {
        log_items_add(&items, kept < length ? LOG_ITEM_CUT_TEXT : LOG_ITEM_TEXT, count, NULL,
                      kept * sizeof(WCHAR));
    } else {
        tracer_add_name(&items, count, kept * sizeof(WCHAR), kept < length);
    }
    event.probe = fbt_tag_number(tag);
    event.kind = LOG_NOTE;
    event.argument_count = (uint8_t)(count + 1);
    for (uint32_t i = 0; i < count; i++) {
        event.arguments[i] = fields[i];
    }
    event.arguments[count] = 0;
    event.data = bytes;
    event.data_size = (uint16_t)items.size;
    tracer_log(&event);
}

void tracer_note_named(enum activity activity, const uint64_t *fields, uint32_t count,
                       PCUNICODE_STRING name)
{
    note_with_text(activity, fields, count, name ? name->Buffer : NULL,
                   name ? name->Length / sizeof(WCHAR) : 0);
}

void tracer_add_mark(const struct tracer_mark *mark, const uint16_t *text, size_t length)
{
    note_with_text(ACTIVITY_MARK, FIELDS(mark->code, mark->first, mark->second), text, length);
}
