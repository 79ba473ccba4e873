/* Windows' full kernel dump: a header, and then the pages of each run of physical memory. */
#pragma once

#include "cores/base/bytes.h"

#define DUMP_SIGNATURE "PAGE" /* It also fills what the header does not use. */
#define DUMP_VALID_32  "DUMP"
#define DUMP_VALID_64  "DU64"

enum {
    DUMP_FREE_BUILD = 0xf,
    DUMP_TYPE_FULL = 1,
    DUMP_COMMENT_SIZE = 128,

    /* Control, integer and segment registers. */
    DUMP_CONTEXT_FLAGS_32 = 0x10007,
    DUMP_CONTEXT_FLAGS_64 = 0x100007,

    /* In KUSER_SHARED_DATA. */
    DUMP_SHARED_UP_TIME = 0x8,
    DUMP_SHARED_SYSTEM_TIME = 0x14,
    DUMP_SHARED_BUILD = 0x260,
};

#define DUMP_SHARED_DATA_32 0xffdf0000
#define DUMP_SHARED_DATA_64 0xfffff78000000000

/* CONTEXT, as far as it is filled in. */
struct dump_context_32 {
    uint32_t flags;
    uint8_t debug_and_floating_point[136];
    uint32_t gs, fs, es, ds;
    uint32_t edi, esi, ebx, edx, ecx, eax, ebp;
    uint32_t eip, cs, eflags, esp, ss;
} WIRE_FORMAT;

struct dump_context_64 {
    uint64_t home[6];
    uint32_t flags;
    uint32_t mxcsr;
    uint16_t cs, ds, es, fs, gs, ss;
    uint32_t eflags;
    uint64_t debug[6];
    uint64_t general[16];
    uint64_t rip;
} WIRE_FORMAT;

/* Fields whose names start with `unused` keep the filler. */
struct dump_header_32 {
    char signature[4];
    char valid[4];
    uint32_t build_kind;
    uint32_t build;
    uint32_t root_table;
    uint32_t frame_database;
    uint32_t module_list;
    uint32_t process_list;
    uint32_t machine;
    uint32_t cpu_count;
    uint32_t code;
    uint32_t parameters[4];
    uint8_t unused_version[32];
    uint8_t has_pae;
    uint8_t unused_1[3];
    uint32_t debugger_data;
    uint32_t run_count;
    uint32_t page_count;
    uint32_t run_first_page;
    uint32_t run_page_count;
    uint8_t unused_runs[684];
    union {
        struct dump_context_32 context;
        uint8_t context_record[1200];
    };
    uint8_t exception_record[80];
    char comment[DUMP_COMMENT_SIZE];
    uint8_t unused_2[1768];
    uint32_t type;
    uint8_t unused_3[20];
    uint64_t file_size;
    uint8_t unused_4[16];
    uint64_t up_time;
    uint64_t system_time;
    uint8_t unused_5[56];
} WIRE_FORMAT;
_Static_assert(sizeof(struct dump_header_32) == 0x1000, "DUMP_HEADER32");
_Static_assert(offsetof(struct dump_header_32, context) == 0x320, "ContextRecord");
_Static_assert(offsetof(struct dump_header_32, type) == 0xf88, "DumpType");

struct dump_header_64 {
    char signature[4];
    char valid[4];
    uint32_t build_kind;
    uint32_t build;
    uint64_t root_table;
    uint64_t frame_database;
    uint64_t module_list;
    uint64_t process_list;
    uint32_t machine;
    uint32_t cpu_count;
    uint32_t code;
    uint32_t unused_1;
    uint64_t parameters[4];
    uint8_t unused_version[32];
    uint64_t debugger_data;
    uint32_t run_count;
    uint32_t unused_2;
    uint64_t page_count;
    uint64_t run_first_page;
    uint64_t run_page_count;
    uint8_t unused_runs[672];
    union {
        struct dump_context_64 context;
        uint8_t context_record[3000];
    };
    uint8_t exception_record[152];
    uint32_t type;
    uint32_t unused_3;
    uint64_t file_size;
    uint64_t system_time;
    char comment[DUMP_COMMENT_SIZE];
    uint64_t up_time;
    uint8_t unused_4[4040];
} WIRE_FORMAT;
_Static_assert(sizeof(struct dump_header_64) == 0x2000, "DUMP_HEADER64");
_Static_assert(offsetof(struct dump_header_64, context) == 0x348, "ContextRecord");
_Static_assert(offsetof(struct dump_header_64, type) == 0xf98, "DumpType");
