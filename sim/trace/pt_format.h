/* The chunks of a trace file that hold Intel PT. docs/trace-format.md defines them. */
#pragma once

#include "cores/base/bytes.h"
#include "cores/control/pt.h"

#define TRACE_CHUNK_PT_PACKETS   "PTPK"
#define TRACE_CHUNK_PT_CODE      "PTCD"
#define TRACE_CHUNK_PT_THREADS   "PTTH"
#define TRACE_CHUNK_PT_FUNCTIONS "PTFN"

/* The packets follow. */
struct trace_pt_packets {
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
    uint32_t tsc_per_crystal;
    uint8_t tsc_per_bus_cycle;
    uint8_t mtc_period;
    uint8_t cpu;
    uint8_t occasion;
} WIRE_FORMAT;

struct trace_pt_page {
    uint64_t time;
    uint64_t address;
    uint8_t bytes[4096];
} WIRE_FORMAT;

struct trace_pt_thread {
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
    uint32_t cpu;
} WIRE_FORMAT;

/* Its name follows, and then its functions. */
struct trace_pt_module {
    uint64_t time;
    uint64_t base;
    uint32_t size;
} WIRE_FORMAT;

/* Its name follows. */
struct trace_pt_function {
    uint32_t rva;
    uint32_t size;
} WIRE_FORMAT;
