/* The trace file. docs/trace-format.md defines it. */
#pragma once

#include "cores/log/event.h"

#define TRACE_MAGIC "\x89NTTRC\r\n"

enum {
    TRACE_VERSION = 4,
    TRACE_DATA_VERSION = 3,     /* the first whose events have data */
    TRACE_FIRST_VERSION = 1,    /* which has neither arguments nor hits */
    TRACE_MAX_CHUNK = 64 << 20, /* bytes, compressed or not */
};

struct trace_header {
    char magic[8];
    uint32_t version;
} WIRE_FORMAT;

/* A zstd frame follows, with its content's size. */
struct trace_chunk_header {
    char type[4];
    uint32_t size;
} WIRE_FORMAT;

#define TRACE_CHUNK_INFO    "INFO"
#define TRACE_CHUNK_PROBES  "PROB"
#define TRACE_CHUNK_MODULE  "MODL"
#define TRACE_CHUNK_PROCESS "PROC"
#define TRACE_CHUNK_EVENTS  "EVNT"
#define TRACE_CHUNK_END     "DONE"

/* A system call's, or a note's. docs/trace-format.md lists the types. */
struct trace_parameter {
    const char *name;
    const char *type;
};

/* An image that has loaded. Frames number them from 0, in the order of their chunks. */
struct trace_module {
    const char *name;
    const char *file;
    uint64_t base;
    uint32_t size;
    uint32_t timestamp;

    const char *pdb; /* the file's name, or NULL if the image names none */
    uint8_t guid[16];
    uint32_t age;
    const uint32_t *sections; /* their RVAs */
    size_t section_count;
};

/* What events' probe numbers stand for. The names are printable text. */
struct trace_probe {
    const char *provider;
    const char *module;
    const char *function;
    uint32_t rva;
    bool has_entry; /* or hits */
    bool has_return;
    bool has_arguments;
    bool is_place; /* It logs hits, at `offset` in its function. */
    uint32_t offset;
    uint32_t unknown_arguments; /* a bit for each that is not recorded */
    bool returns_status;
    bool lacks_value;                         /* Its returns have none. */
    const struct trace_parameter *parameters; /* one for each argument, or none */
    size_t parameter_count;
    const char *kind; /* If it has notes, and with `has_return` completions: what they are. */
};

/* Such an event has a value. */
static inline bool trace_ends_call(const struct log_event *event)
{
    return event->kind == LOG_RETURN || event->kind == LOG_UNWIND;
}

/* What `has_return` stands for. */
static inline bool trace_is_end(const struct log_event *event)
{
    return trace_ends_call(event) || event->kind == LOG_COMPLETION;
}

/* 0 if the event lacks it. */
static inline uint64_t trace_field(const struct log_event *event, unsigned index)
{
    return index < event->argument_count ? event->arguments[index] : 0;
}

/* An end's value, or its status. */
static inline uint64_t trace_result(const struct log_event *end)
{
    return end->kind == LOG_COMPLETION ? trace_field(end, LOG_REQUEST_STATUS) : end->value;
}

static inline const char *trace_kind_name(enum log_kind kind)
{
    static const char *const names[LOG_KIND_COUNT] = {"entry", "return", "unwind",    "hit",
                                                      "event", "note",   "completion"};
    return names[kind];
}
