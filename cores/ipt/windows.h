/* What Windows' ipt.sys takes and gives, as ionescu007/winipt describes it. */
#pragma once

#include "cores/base/bytes.h"

enum {
    IPT_IOCTL_REQUEST = 0x220004,
    IPT_IOCTL_READ = 0x220006,
    IPT_VERSION = 1,             /* of requests, options and traces */
    IPT_SHORTEST_REQUEST = 0x28, /* as before Windows 10 2004 */
    IPT_SMALLEST_BUFFER = 4096,
};

enum ipt_timing {
    IPT_TIMING_NONE,
    IPT_TIMING_MTC,
    IPT_TIMING_CYC, /* and MTC */
};

enum ipt_code_mode {
    IPT_CODE_USER,
    IPT_CODE_KERNEL,
    IPT_CODE_BOTH,
};

union ipt_settings {
    struct {
        uint64_t version : 4;
        uint64_t timing : 4;
        uint64_t mtc_period : 4;
        uint64_t cyc_threshold : 4;
        uint64_t size : 4; /* IPT_SMALLEST_BUFFER << size */
        uint64_t match : 3;
        uint64_t is_inherited : 1;
        uint64_t code_mode : 4;
        uint64_t reserved : 36;
    };
    uint64_t bits;
};

enum ipt_request_type {
    IPT_GET_TRACE_VERSION = 0,
    IPT_GET_TRACE_SIZE = 1,
    IPT_GET_TRACE = 2, /* with IPT_IOCTL_READ */
    IPT_START_PROCESS = 5,
    IPT_STOP_PROCESS = 6,
    IPT_PAUSE_THREAD = 7,
    IPT_RESUME_THREAD = 8,
    IPT_QUERY_PROCESS = 9,
    IPT_SET_RANGE = 13,
    IPT_QUERY_RANGE = 14,
    IPT_QUERY_STOPPED = 15,
    IPT_START_PROCESS_TO_FILE = 0x100, /* ntsim's own, since Windows' is not published */
};

struct ipt_request {
    uint32_t major;
    uint32_t minor;
    uint32_t type;
    uint32_t unused;
    union {
        uint64_t handle; /* of a process or a thread */
        struct {
            uint16_t version;
            uint16_t unused[3];
            uint64_t process;
        } get;
        struct {
            uint64_t process;
            union ipt_settings settings;
            uint64_t file;
        } start;
        struct {
            uint64_t thread;
            uint32_t index;
            uint32_t use; /* enum ipt_range_use */
            uint64_t first;
            uint64_t last;
        } range;
    };
};
_Static_assert(sizeof(struct ipt_request) == 0x30, "IPT_INPUT_BUFFER");

union ipt_reply {
    struct {
        uint32_t major;
        uint32_t minor;
    } buffers;
    struct {
        uint16_t version;
        uint16_t unused[3];
        uint64_t size;
    } trace;
    uint8_t was_on;
    uint8_t has_stopped;
    union ipt_settings settings;
    struct {
        uint32_t use;
        uint32_t unused;
        uint64_t first;
        uint64_t last;
    } range;
};
_Static_assert(sizeof(union ipt_reply) == 0x18, "IPT_OUTPUT_BUFFER");

/* Entries follow. ipttool's files have only those. */
struct ipt_trace_header {
    uint16_t version;
    uint16_t is_valid;
    uint32_t size;
} WIRE_FORMAT;

/* A thread's ring follows. It has wrapped if a PSB lies behind `offset`. */
struct ipt_trace_entry {
    uint64_t thread;
    uint32_t timing;
    uint32_t mtc_period;
    uint32_t tsc_per_crystal;
    uint32_t offset;
    uint32_t size;
} WIRE_FORMAT;
_Static_assert(sizeof(struct ipt_trace_entry) == 0x1c, "IPT_TRACE_HEADER");
