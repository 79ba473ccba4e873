/*
 * The tracer's control requests: buffered IOCTLs to TRACER_DEVICE_NAME.
 * Their layout is the same for 32-bit and 64-bit callers.
 */
#pragma once

#include "cores/patch/site.h"

/* From user mode it opens only with SeLoadDriverPrivilege, which is an administrator's. */
#define TRACER_DEVICE_NAME "\\Device\\NtsimTracer"
#define TRACER_LINK_NAME   "\\DosDevices\\NtsimTracer"

/* CTL_CODE(FILE_DEVICE_UNKNOWN, 0x800 + n, METHOD_BUFFERED, FILE_WRITE_ACCESS) */
#define TRACER_REQUEST(n) (0x0022a000U + ((n) << 2))

#define TRACER_START TRACER_REQUEST(0) /* struct tracer_start in, struct tracer_layout out */
#define TRACER_ARM   TRACER_REQUEST(1) /* struct tracer_arm in */
#define TRACER_QUERY TRACER_REQUEST(2) /* struct tracer_state out */
/* An array of struct tracer_events in. Numbers that are neither armed nor waiting are ignored. */
#define TRACER_SET_EVENTS TRACER_REQUEST(3)

/*
 * An array of 32-bit probe numbers in. It ends when the code is as it was and no thread stands in
 * what the probes added. Calls in progress still log their returns. Probes that wait for a load are
 * withdrawn. Other numbers, as after their module has unloaded, are ignored.
 */
#define TRACER_REMOVE TRACER_REQUEST(4)
/*
 * Removes every probe, and gives calls in progress their real return addresses. After it nothing
 * writes to the log, which stays until the driver unloads.
 */
#define TRACER_STOP TRACER_REQUEST(5)

/* An array of struct tracer_source in. TRACER_SET_EVENTS and TRACER_REMOVE take their numbers. */
#define TRACER_ARM_SOURCES TRACER_REQUEST(6)
/*
 * A DLL's NT path in, in UTF-16 with its NUL. The unload waits for callbacks that are running.
 * These fail with STATUS_DEVICE_NOT_CONNECTED unless the tracer is the trace extension, and so does
 * the arming of a source that needs that.
 */
#define TRACER_LOAD_PLUGIN   TRACER_REQUEST(7)
#define TRACER_UNLOAD_PLUGIN TRACER_REQUEST(8)

/* A SipHash key in, with which names are hashed from now on; or nothing, to end that. */
#define TRACER_HIDE_NAMES TRACER_REQUEST(9)
/* A struct tracer_mark in, and then its text in UTF-16. */
#define TRACER_ADD_EVENT TRACER_REQUEST(10)
#define TRACER_GET_CALLS TRACER_REQUEST(11) /* struct tracer_calls out, for kernel mode only */

/* These four need TRACER_FOR_FILES. Between two files, events wait in the rings. */
#define TRACER_START_LOG TRACER_REQUEST(12) /* struct tracer_log in */
#define TRACER_FLUSH_LOG TRACER_REQUEST(13) /* It ends when all so far is in the file. */
#define TRACER_STOP_LOG  TRACER_REQUEST(14)
/*
 * 64 bits out: where the caller now has a struct log_buffer with one ring, until its handle closes
 * or its process ends. Notes that it writes there go into the file as marks.
 */
#define TRACER_MAP_LOG TRACER_REQUEST(15)

enum {
    TRACER_MAX_PROBES = 16384,
    TRACER_MAX_THREADS = 4096,
    TRACER_MAX_DEPTH = 65536,
    TRACER_NAME_LENGTH = 256,
    TRACER_MAX_PLUGINS = 4,
    TRACER_MAX_ETW_PROBES = 64,
    TRACER_SERVICE_NAME_SIZE = 64,
    TRACER_SERVICE_ARGUMENTS = 16,
    TRACER_TEXT_LENGTH = 512, /* of a mark's text, a file's name in an event, and a log's path */
};

enum tracer_flags {
    /* Probes count their hits in pageable memory. It is a deliberate fault, to show its effects. */
    TRACER_UNSAFE_THUNK = 1,
    TRACER_LOG_STACKS = 2, /* with each call, hit and ETW event */
    TRACER_FOR_PLUGINS = 4,
    TRACER_FOR_FILES = 8, /* The tracer reads its own log, and no host does. */
};

struct tracer_start {
    uint32_t flags;
    uint32_t slot_count;   /* events in each CPU's ring; a power of two */
    uint32_t thread_count; /* threads inside traced calls at once; a power of two */
    uint32_t depth;        /* nested traced calls on one thread */
};

/* Where a debugger or a host finds the tracer's state. */
struct tracer_layout {
    uint64_t log_physical; /* a struct log_buffer */
    uint64_t shadow_table;
    uint64_t stubs; /* a struct fbt_stub for each probe number */
    uint64_t return_address;
};

enum tracer_kind {
    TRACER_FBT,
    /* A tracepoint's site is one instruction, with `function` as its offset. */
    TRACER_TP_CALL,  /* on a function's first instruction; it logs as fbt does */
    TRACER_TP_PLACE, /* anywhere; it logs a LOG_HIT, if it has any events */
    /* No probe, and it has no number: unused bytes for a gateway to a tracer out of reach. */
    TRACER_GATEWAY,
    TRACER_KIND_COUNT,
    /* These patch nothing, and are armed as sources. */
    TRACER_SYSCALL = TRACER_KIND_COUNT,
    /*
     * It logs a LOG_MESSAGE. One stands for all ETW probes that are on: its value has a bit for
     * each.
     */
    TRACER_ETW,
    TRACER_ACTIVITY, /* one of activities.h */
};

/* What is recorded of the memory that an argument points to. */
enum tracer_capture {
    TRACER_CAPTURE_NOTHING,
    TRACER_CAPTURE_STRING,
    TRACER_CAPTURE_OBJECT,
    TRACER_CAPTURE_64,
    TRACER_CAPTURE_WORD_TWICE, /* The rest are recorded on return, and this one also on entry. */
    TRACER_CAPTURE_OUT_WORD,
    TRACER_CAPTURE_OUT_32,
    TRACER_CAPTURE_OUT_64,
    TRACER_CAPTURE_OUT_IO_STATUS,
};

struct tracer_source {
    uint32_t number;
    uint8_t events;
    uint8_t kind;
    uint16_t bit; /* of an ETW probe, below TRACER_MAX_ETW_PROBES; or an enum activity */
    union {
        struct {
            char name[TRACER_SERVICE_NAME_SIZE]; /* without Nt */
            uint8_t captures[TRACER_SERVICE_ARGUMENTS];
        } service;
        uint8_t provider[16]; /* its GUID, or zeros for all */
        /* Which of SwapContext's arguments is the next thread, from 1; or 0 if it is current. */
        uint32_t next_thread;
    };
};

struct tracer_probe {
    uint32_t number; /* below TRACER_MAX_PROBES, and not armed at present */
    uint8_t events;  /* enum fbt_events and activity_watch, or 0 to keep it silent for now */
    uint8_t kind;
    /* The words that an entry records: up to 4 or 2 registers, and LOG_MAX_ARGUMENTS in all. */
    uint8_t register_arguments;
    uint8_t stack_arguments;
    struct patch_site site;
};
_Static_assert(sizeof(struct tracer_probe) == 16, "probe");

/* Changes what an armed probe logs. A call that has begun ends as it began. */
struct tracer_events {
    uint32_t number;
    uint32_t events;
};

enum tracer_when {
    TRACER_NOW,     /* the module is loaded */
    TRACER_ON_LOAD, /* when it next loads, before its entry point runs */
};

/* Arms all of the probes or none. They take the place of any with their numbers that still wait. */
struct tracer_arm {
    uint16_t module[TRACER_NAME_LENGTH]; /* the file's name, in UTF-16, padded with zeros */
    uint32_t timestamp;                  /* these two identify the build, as for a symbol server */
    uint32_t image_size;
    uint32_t when;
    uint32_t probe_count;
    struct tracer_probe probes[];
};

struct tracer_state {
    uint32_t armed;        /* probes, in all */
    uint32_t waiting;      /* requests whose module has not loaded */
    uint32_t status;       /* NTSTATUS, if arming has failed since the last TRACER_ARM came */
    uint32_t patch_status; /* if it failed over one probe: why, and which */
    uint32_t failed_probe;
    uint32_t busy_thread; /* if it gave up waiting, with STATUS_DEVICE_BUSY: for which thread id */
};

struct tracer_mark {
    uint32_t code;
    uint32_t reserved; /* 0 */
    uint64_t first;
    uint64_t second;
};

/* They work at any IRQL, for as long as the file that asked for them is open. */
struct tracer_calls {
    size_t size;
    bool (*is_on)(void); /* whether marks are logged */
    void (*add_event)(const struct tracer_mark *mark, const uint16_t *text, size_t length);
};

struct tracer_log {
    /* The file has a trace's beginning, with so many probes. Events of any other are dropped. */
    uint32_t probe_count;
    uint16_t path[TRACER_TEXT_LENGTH]; /* NT's, padded with zeros */
};
