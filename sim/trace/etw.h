/* An ETW event as a logger's buffer has it. The bytes may be hostile, or cut short. */
#pragma once

#include "cores/base/bytes.h"

struct etw_guid {
    uint32_t first;
    uint16_t second;
    uint16_t third;
    uint8_t rest[8];
} WIRE_FORMAT;

enum {
    ETW_FLAG_EXTENDED = 0x1,
    ETW_FLAG_STRING_ONLY = 0x4,
    ETW_FLAG_32_BIT = 0x20,
    ETW_FLAG_64_BIT = 0x40,

    ETW_TYPE_32_BIT = 0x12, /* Real buffers tell the width by these, and leave the flags out. */
    ETW_TYPE_64_BIT = 0x13,

    ETW_ITEM_SCHEMA = 11,
    ETW_ITEM_TRAITS = 12,
    ETW_ITEM_ALIGNMENT = 8,
    ETW_ITEM_HAS_NEXT = 1,
};

/* EVENT_HEADER */
struct etw_header {
    uint16_t size;
    uint8_t type;
    uint8_t marker;
    uint16_t flags;
    uint16_t property;
    uint32_t tid;
    uint32_t pid;
    uint64_t time;
    struct etw_guid provider;
    uint16_t id;
    uint8_t version;
    uint8_t channel;
    uint8_t level;
    uint8_t opcode;
    uint16_t task;
    uint64_t keywords;
    uint64_t processor_time;
    struct etw_guid activity;
} WIRE_FORMAT;
_Static_assert(sizeof(struct etw_header) == 80, "EVENT_HEADER");

struct etw_item {
    uint16_t size; /* of it all */
    uint16_t type;
    uint16_t linkage;
    uint16_t data_size;
} WIRE_FORMAT;

/* MESSAGE_TRACE_HEADER. What its flags name follows it, in their order. */
struct etw_message_header {
    uint16_t size;
    uint8_t reserved;
    uint8_t marker;
    uint16_t number;
    uint16_t flags;
} WIRE_FORMAT;

enum {
    ETW_MESSAGE_MARKER = 0x90,
    ETW_MESSAGE_SEQUENCE = 0x1,
    ETW_MESSAGE_GUID = 0x2,
    ETW_MESSAGE_COMPONENT = 0x4,
    ETW_MESSAGE_TIME = 0x8,
    ETW_MESSAGE_PERFORMANCE_TIME = 0x10,
    ETW_MESSAGE_THREAD = 0x20,
    ETW_MESSAGE_32_BIT = 0x40,
};

struct etw_bytes {
    const uint8_t *data;
    size_t size;
};

/* The pointers are into the event's bytes, or static. */
struct etw_event {
    struct etw_guid provider;  /* For a WPP message, its message GUID or zeros. */
    const char *provider_name; /* These two may be NULL, and need not be printable. */
    const char *name;
    uint16_t id; /* or the message's number */

    const struct etw_header *header; /* NULL for a WPP message */
    unsigned pointer_size;
    bool is_cut;
    struct etw_bytes schema; /* its fields, in TraceLogging's encoding; no data if unknown */
    struct etw_bytes payload;
};

/* Fails unless the bytes hold a whole header. */
bool etw_parse(struct etw_event *event, const void *bytes, size_t size);

/* Printable names for a probe: else the GUID, and the id in decimal. The caller frees them. */
char *etw_provider_text(const struct etw_event *event);
char *etw_event_text(const struct etw_event *event);

/* In lower case, without braces. The caller frees it. */
char *etw_guid_text(const struct etw_guid *guid);

/* Takes `size` bytes off the front. If there are fewer, it takes none and returns NULL. */
const void *etw_take(struct etw_bytes *bytes, size_t size);

/* The same for text and its NUL. */
const char *etw_take_text(struct etw_bytes *bytes);

/* Skips a schema's tag: bytes of which all but the last have their top bit set. */
bool etw_skip_tag(struct etw_bytes *bytes);
