#include "cores/ports/nt/capture.h"

#include "cores/ports/nt/system/activity.h"

enum {
    MOST_TEXT = 1024 * sizeof(WCHAR)
};

/* Where one argument's items go. */
struct target {
    struct log_items *items;
    unsigned argument;
};

static void add(struct target target, enum log_item_type type, const void *bytes, size_t size)
{
    log_items_add(target.items, type, target.argument, bytes, size);
}

/* A program must not get the kernel's memory into the trace. A failure adds its item. */
static bool fetch(struct target target, void *to, uintptr_t from, size_t size)
{
    const bool is_allowed =
        ExGetPreviousMode() == KernelMode || range_fits(from, size, (uintptr_t)MmUserProbeAddress);
    const size_t chunk_size = size % sizeof(uint32_t) == 0 ? sizeof(uint32_t) : sizeof(WCHAR);

    if (is_allowed && tracer_access_memory(to, from, size, chunk_size, TRUE)) {
        return true;
    }
    add(target,
        is_allowed && KeGetCurrentIrql() >= DISPATCH_LEVEL ? LOG_ITEM_PAGED_OUT
                                                           : LOG_ITEM_BAD_POINTER,
        NULL, 0);
    return false;
}

static void capture_number(struct target target, uintptr_t address, size_t size)
{
    uint64_t value;

    if (fetch(target, &value, address, size)) {
        add(target, LOG_ITEM_VALUE, &value, size);
    }
}

static void capture_string(struct target target, uintptr_t address)
{
    UNICODE_STRING string;

    if (!fetch(target, &string, address, sizeof(string))) {
        return;
    }
    const size_t room = min(log_items_room(target.items), MOST_TEXT);
    const size_t size = min(string.Length, room) / sizeof(WCHAR) * sizeof(WCHAR);

    if (size == 0 || fetch(target, log_items_next(target.items), (uintptr_t)string.Buffer, size)) {
        tracer_add_name(target.items, target.argument, size, string.Length > room);
    }
}

static void capture_object(struct target target, uintptr_t address)
{
    OBJECT_ATTRIBUTES attributes;

    if (!fetch(target, &attributes, address, sizeof(attributes))) {
        return;
    }
    const struct log_object object = {(uintptr_t)attributes.RootDirectory, attributes.Attributes};

    add(target, LOG_ITEM_OBJECT, &object, sizeof(object));
    if (attributes.ObjectName) {
        capture_string(target, (uintptr_t)attributes.ObjectName);
    }
}

static void capture_io_status(struct target target, uintptr_t address)
{
    IO_STATUS_BLOCK block;

    if (fetch(target, &block, address, sizeof(block))) {
        const struct log_io_status status = {(uint32_t)block.Status, block.Information};

        add(target, LOG_ITEM_IO_STATUS, &status, sizeof(status));
    }
}

static void capture(struct target target, enum tracer_capture kind, uintptr_t address)
{
    switch (address != 0 ? kind : TRACER_CAPTURE_NOTHING) {
    case TRACER_CAPTURE_STRING:
        capture_string(target, address);
        break;
    case TRACER_CAPTURE_OBJECT:
        capture_object(target, address);
        break;
    case TRACER_CAPTURE_OUT_32:
        capture_number(target, address, sizeof(uint32_t));
        break;
    case TRACER_CAPTURE_64:
    case TRACER_CAPTURE_OUT_64:
        capture_number(target, address, sizeof(uint64_t));
        break;
    case TRACER_CAPTURE_WORD_TWICE:
    case TRACER_CAPTURE_OUT_WORD:
        capture_number(target, address, sizeof(uintptr_t));
        break;
    case TRACER_CAPTURE_OUT_IO_STATUS:
        capture_io_status(target, address);
        break;
    default:
        break;
    }
}

void tracer_capture_inputs(struct log_items *items, const struct traced_call *call,
                           const uint8_t *captures)
{
    for (unsigned i = 0; i < call->argument_count; i++) {
        if (captures[i] <= TRACER_CAPTURE_WORD_TWICE) {
            capture((struct target){items, i}, captures[i], call->arguments[i]);
        }
    }
}

/* A request that is pending has not filled in its status block. */
void tracer_capture_outputs(struct log_items *items, const struct traced_call *call,
                            const uint8_t *captures, NTSTATUS status)
{
    for (unsigned i = 0; !NT_ERROR(status) && i < call->argument_count; i++) {
        if (captures[i] >= TRACER_CAPTURE_WORD_TWICE &&
            (captures[i] != TRACER_CAPTURE_OUT_IO_STATUS || status != STATUS_PENDING)) {
            capture((struct target){items, i}, captures[i], call->arguments[i]);
        }
    }
}
