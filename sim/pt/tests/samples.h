/* Small files of each kind that holds a trace or its code, laid out by offsets. */
#pragma once

#include <glib.h>

#include "cores/base/bytes.h"

/* ---- ETL. Records go into an array, and arrays into a file. ---- */

enum {
    SAMPLE_LOAD = 0x030a,
    SAMPLE_UNLOAD = 0x1402,
    SAMPLE_RUNDOWN_END = 0x1404,
};

struct sample_image {
    uint16_t hook;
    uint64_t time;
    uint32_t pid;
    uint64_t base;
    uint32_t size;
    uint32_t timestamp;
    const char *path;
};

struct sample_pt {
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
    uint32_t position;
};

/* It has the first buffer. */
GByteArray *sample_etl(void);
void sample_add_image(GByteArray *records, struct sample_image image);
/* Its settings tell of a ring of 4 KiB. */
void sample_add_pt(GByteArray *records, struct sample_pt event, const uint8_t *bytes, size_t size);
/* It empties `records`. */
void sample_add_buffer(GByteArray *file, GByteArray *records, uint8_t cpu, bool is_compressed);

/* ---- Dumps ---- */

enum sample_dump_type {
    SAMPLE_BITMAP_DUMP = 5,
    SAMPLE_RANGES_DUMP = 8,
};

/* An x64 full dump that maps `page` at 0x1000. */
GByteArray *sample_full_dump(const uint8_t page[4096]);

/* An x64 full dump of one run as another type, with only the pages that are not blank. */
GByteArray *sample_convert_dump(const uint8_t *full, size_t size, enum sample_dump_type type);

/* It has `bytes` at 0x1000, split between its two lists, and one module. */
GByteArray *sample_minidump(const uint8_t *bytes, size_t size);
