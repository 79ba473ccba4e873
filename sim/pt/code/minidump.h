/* The parts of a minidump that tell of memory and modules. A test compares them with dbghelp.h. */
#pragma once

#include "cores/base/bytes.h"

#define MINIDUMP_MAGIC "MDMP"

enum minidump_stream_type {
    MINIDUMP_MODULES = 4,     /* a count of 32 bits, and then the modules */
    MINIDUMP_RANGES = 5,      /* likewise */
    MINIDUMP_WIDE_RANGES = 9, /* struct minidump_wide_list, and then the ranges */
};

struct minidump_header {
    char signature[4];
    uint32_t version;
    uint32_t stream_count;
    uint32_t streams;
} WIRE_FORMAT;

struct minidump_stream {
    uint32_t type;
    uint32_t size;
    uint32_t offset;
} WIRE_FORMAT;

struct minidump_module {
    uint64_t base;
    uint32_t size;
    uint32_t checksum;
    uint32_t timestamp;
    uint32_t path; /* where its size in bytes is, and then UTF-16 */
    uint8_t unused[84];
} WIRE_FORMAT;

struct minidump_range {
    uint64_t address;
    uint32_t size;
    uint32_t offset;
} WIRE_FORMAT;

struct minidump_wide_list {
    uint64_t count;
    uint64_t offset; /* of the first range's bytes, which the others' follow */
} WIRE_FORMAT;

struct minidump_wide_range {
    uint64_t address;
    uint64_t size;
} WIRE_FORMAT;
