/* The records of an ETL file, and what two kinds of them say. The bytes may be hostile. */
#pragma once

#include <glib.h>

#include "cores/base/bytes.h"

struct etl_record {
    uint64_t file_offset; /* of its buffer */
    unsigned cpu;
    const uint8_t *payload; /* all of it, unless it is the kernel's */
    size_t size;

    /* These are 0 unless it is. */
    uint16_t hook;
    unsigned pointer_size;
    uint64_t time;
};

bool etl_is_file(const uint8_t *bytes, size_t size);

/* False ends the visit. */
typedef bool etl_visitor(void *context, const struct etl_record *record);

/*
 * Visits the records in the file's order, which is not that of time. What is cut short or damaged
 * is passed over, with a warning about `path` unless that is NULL.
 */
void etl_visit(const char *path, GBytes *file, etl_visitor *visit, void *context);

/* ---- etl_events.c ---- */

enum etl_image_kind {
    ETL_LOAD,
    ETL_UNLOAD,
    ETL_RUNDOWN_START,
    ETL_RUNDOWN_END,
};

struct etl_image {
    enum etl_image_kind kind;
    uint64_t time;
    uint32_t pid;
    bool is_kernels;
    uint64_t base;
    uint64_t size;
    uint32_t checksum;
    uint32_t timestamp;
    char *path;
};

/* An array of struct etl_image, in the order of time. */
GArray *etl_read_images(const char *path, GBytes *file);

/* The buffer that goes with an event. */
struct etl_pt {
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
    uint64_t settings;
    uint32_t size;
    uint32_t position;
    uint8_t bytes[];
} WIRE_FORMAT;

/* NULL unless the record is one, whole. */
const struct etl_pt *etl_pt_of(const struct etl_record *record);
