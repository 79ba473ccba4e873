/*
 * An event's data: items, one after another with no padding. docs/trace-format.md defines them.
 * A reader skips the types that it does not know.
 */
#pragma once

#include "cores/log/event.h"

/* Trace files store these numbers. All but the last three are about what an argument points to. */
enum log_item_type {
    LOG_ITEM_VALUE = 1,       /* a number of 4 or 8 bytes */
    LOG_ITEM_TEXT = 2,        /* UTF-16 */
    LOG_ITEM_CUT_TEXT = 3,    /* the start of a longer one */
    LOG_ITEM_OBJECT = 4,      /* struct log_object. An item for its name follows, if it has one. */
    LOG_ITEM_IO_STATUS = 5,   /* struct log_io_status */
    LOG_ITEM_BAD_POINTER = 6, /* It has no bytes, and nor has the next. */
    LOG_ITEM_PAGED_OUT = 7,   /* or bad: at that IRQL there was no way to tell */
    LOG_ITEM_ETW = 8,         /* the event as a logger's buffer has it, perhaps cut short */
    LOG_ITEM_ADDRESSES = 9,   /* struct log_address, innermost first; only in a trace buffer */
    LOG_ITEM_STACK = 10,      /* what they become in a trace file: struct log_frame */
};

struct log_item {
    uint8_t type;
    uint8_t argument; /* For a stack, it is LOG_STACK_IS_CUT or 0. */
    uint16_t size;    /* of the bytes that follow */
} WIRE_FORMAT;

struct log_object {
    uint64_t root;
    uint32_t attributes;
} WIRE_FORMAT;

struct log_io_status {
    uint32_t status;
    uint64_t information;
} WIRE_FORMAT;

struct log_address {
    uint64_t address;
    uint32_t image; /* its log_image_key, or 0 */
    uint32_t offset;
} WIRE_FORMAT;

/*
 * What a symbol server knows an image by, with its size in whole pages. Of its file's name, only
 * ASCII letters and digits count.
 */
static inline uint32_t log_image_key(const char *name, uint32_t timestamp, uint32_t size)
{
    const uint32_t prime = 0x01000193;
    uint32_t key = (timestamp * prime ^ size) * prime;

    for (; *name != '\0'; name++) {
        const uint32_t lower = (uint8_t)*name | 0x20U;

        if ((lower >= 'a' && lower <= 'z') || (*name >= '0' && *name <= '9')) {
            key = (key ^ lower) * prime;
        }
    }
    return key ?: 1;
}

#define LOG_NO_MODULE UINT32_MAX /* Then the offset is the address. */

struct log_frame {
    uint32_t module;
    uint64_t offset;
} WIRE_FORMAT;

enum {
    LOG_MAX_FRAMES = 50,
    LOG_STACK_IS_CUT = 1, /* The walk met its limit, or memory that is paged out. */
};

static inline const uint8_t *log_item_bytes(const struct log_item *item)
{
    return (const uint8_t *)(item + 1);
}

/* The item after `item`, or with NULL the first. NULL at the end, or where one does not fit. */
static inline const struct log_item *log_item_next(const struct log_event *event,
                                                   const struct log_item *item)
{
    const size_t offset = item ? (size_t)(log_item_bytes(item) - event->data) + item->size : 0;

    if (!range_fits(offset, sizeof(*item), event->data_size)) {
        return NULL;
    }
    item = (const struct log_item *)(event->data + offset);
    return range_fits(offset + sizeof(*item), item->size, event->data_size) ? item : NULL;
}

/* Items that are being written. */
struct log_items {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

/* Where the next item's bytes go, and how many may. They can be written before it is added. */
static inline uint8_t *log_items_next(const struct log_items *items)
{
    return items->bytes + items->size + sizeof(struct log_item);
}

static inline size_t log_items_room(const struct log_items *items)
{
    const size_t used = items->size + sizeof(struct log_item);

    return used < items->capacity ? items->capacity - used : 0;
}

/* `bytes` is NULL if they are in place. An item that does not fit is left out. */
static inline void log_items_add(struct log_items *items, enum log_item_type type,
                                 unsigned argument, const void *bytes, size_t size)
{
    if (!range_fits(items->size + sizeof(struct log_item), size, items->capacity)) {
        return;
    }
    if (bytes) {
        __builtin_memcpy(log_items_next(items), bytes, size);
    }
    *(struct log_item *)(items->bytes + items->size) =
        (struct log_item){(uint8_t)type, (uint8_t)argument, (uint16_t)size};
    items->size += sizeof(struct log_item) + size;
}
