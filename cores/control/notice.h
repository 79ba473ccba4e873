/*
 * Notices: what the fake kernel tells the host while it runs.
 *
 * They go out through a debug console port, a byte at a time. Each is a type byte and a struct,
 * framed as in SLIP (RFC 1055), so that a notice cut short by a crash does not spoil the next.
 * With a kernel debugger they are prints; see notice_text.h.
 */
#pragma once

#include "cores/control/plan.h"

enum {
    CONSOLE_PORT = 0xe9, /* DbgPrint's text */
    NOTICE_PORT = 0xea,
};

/* How a seed disturbs the kernel. No other machine than the simulator does. */
enum {
    DISTURBANCE_THREADS_VECTOR = 0xd2, /* It is to end the running thread's quantum. */
    DISTURBANCE_PAGING_VECTOR = 0xd3,  /* It is to trim some pages. */
    DISTURBANCE_NMI_PORT = 0xeb,       /* reads as 1 if an NMI that nobody claims was such a one */
    DISTURBANCE_HASTE_PORT = 0xec, /* reads as 1 if a driver is to go as soon as it has unloaded */
};

/* The Multiboot modules, in order. The plan's files follow these. */
enum boot_module {
    BOOT_MODULE_KERNEL,
    BOOT_MODULE_PLAN,
    BOOT_MODULE_FIRST_FILE,
};

enum {
    BOOT_MAX_FILES = 66,
    BOOT_MAX_CPUS = 16,
};

enum notice_framing {
    NOTICE_END = 0xc0,
    NOTICE_ESCAPE = 0xdb,
    NOTICE_ESCAPED_END = 0xdc,
    NOTICE_ESCAPED_ESCAPE = 0xdd,
};

enum notice_type {
    NOTICE_BOOTED,            /* struct notice_booted */
    NOTICE_LOADED,            /* struct notice_image */
    NOTICE_UNLOADED,          /* struct notice_image */
    NOTICE_MISSING_IMPORT,    /* struct notice_import */
    NOTICE_TRACER,            /* struct tracer_layout */
    NOTICE_FINISHED,          /* struct plan_result; the machine halts */
    NOTICE_STOPPED,           /* struct notice_stopped; the machine halts */
    NOTICE_STEP,              /* struct notice_step */
    NOTICE_USER_EXCEPTION,    /* struct notice_user_exception */
    NOTICE_ALLOCATION_FAILED, /* struct notice_allocation */
    NOTICE_DEVICE_FAILED,     /* struct notice_device */
    NOTICE_TRACER_STOPPED,    /* struct notice_receipt */
    NOTICE_TRACING_OFF,       /* struct notice_tracing_off */
    NOTICE_LIVE_DUMP,         /* struct notice_live_dump */
    NOTICE_PROCESS,           /* struct notice_process */
    NOTICE_PT,                /* struct notice_pt */
    NOTICE_TYPE_COUNT,
};

/* Where a thread's fields are, for a host that looks for the cause of a hang. */
struct notice_thread_layout {
    uint32_t link; /* in the list of all threads */
    uint32_t id;
    uint32_t waiting;    /* a byte, not 0 while the thread is blocked */
    uint32_t saved_sp;   /* where it goes on at `resume_ip` */
    uint32_t process;    /* a pointer to its own */
    uint32_t root_table; /* in a process: 64 bits for CR3 */
    uint32_t process_id;
    uint32_t current; /* in a processor's block: a pointer to its thread */
};

/* Where it finds what a thread or a CPU waits for. */
struct notice_wait_layout {
    uint32_t cpu_obstacle;    /* in a processor's block: a pointer to a struct notice_obstacle */
    uint32_t thread_obstacle; /* the same, in a thread */
    uint32_t has_timeout;     /* a byte in a thread */
    uint32_t blocks;          /* in a thread: a pointer to its first wait block */
    uint32_t block_next;
    uint32_t block_object;
    uint32_t block_type;
    uint32_t mutant_owner;
};

#define NOTICE_SPIN_WRITER       0x80000000U
#define NOTICE_SPIN_WRITER_SHIFT 24

enum notice_obstacle_kind {
    NOTICE_SPIN_LOCK,        /* It points to its holder's processor block. */
    NOTICE_SHARED_SPIN_LOCK, /* Its 32 bits have NOTICE_SPIN_WRITER, and that CPU's number. */
    NOTICE_SPIN_READERS,     /* of such a lock */
    NOTICE_FAST_MUTEX,       /* At `holder` is a pointer to a thread. */
    /* At `holder` are a pointer to pairs of a thread and a word, and their count. */
    NOTICE_RESOURCE,
    NOTICE_PUSH_LOCK,
    NOTICE_RUNDOWN,
    NOTICE_OBSTACLE_KIND_COUNT,
};

/* A lock that is no dispatcher object, on the stack of whoever waits for it. */
struct notice_obstacle {
    uint64_t lock;
    uint64_t holder; /* or 0 */
    uint64_t kind;
};

struct notice_booted {
    uint64_t ticks_per_second; /* of the TSC */
    uint64_t thread_list;
    uint64_t module_list;
    uint64_t resume_ip;
    uint64_t plan;                      /* its physical address */
    uint64_t processors[BOOT_MAX_CPUS]; /* their blocks, and then zeros */
    struct notice_thread_layout thread;
    struct notice_wait_layout wait;
};

struct notice_image {
    uint64_t base;
    uint32_t file;
    uint32_t reserved;
};

struct notice_process {
    uint32_t pid;
    uint32_t file; /* its program */
};

/* An import that nothing exports is bound to a page of its own, which is never mapped. */
struct notice_import {
    uint64_t address;
    uint32_t file;
    uint32_t slot; /* RVA in the importer's address table */
};

/* A step of the plan begins. */
struct notice_step {
    uint64_t printed; /* bytes so far, since the two ports keep no order between them */
    uint32_t index;
    uint32_t reserved;
};

/* A process is about to die of an exception that it did not handle. */
struct notice_user_exception {
    uint64_t ip;
    uint64_t parameters[2];
    uint32_t code;
    uint32_t pid;
};

/* A failure has been injected. */
struct notice_allocation {
    uint64_t caller; /* a return address */
    uint32_t number; /* among the allocations that could have been failed, from 1 */
    uint32_t reserved;
};

/* A device that no step asked for could not be added or started. */
struct notice_device {
    uint32_t file;
    uint32_t status;
};

/* The kernel waits until the host has acted on the notice, and has set this byte to 1. */
struct notice_receipt {
    uint64_t physical_address;
};

enum notice_tracing_fault {
    NOTICE_NO_DEBUGGING,
    NOTICE_NO_INIT_EXPORT,
    NOTICE_EXTENSION_FAILED,
    NOTICE_NO_TABLE_POINTER,
    NOTICE_BAD_ACCESS_ROUTINE,
    NOTICE_LOADED_AGAIN,
    NOTICE_TRACING_FAULT_COUNT,
};

/* The trace extension has loaded, and is not connected. */
struct notice_tracing_off {
    uint32_t file;
    uint32_t fault;
    uint32_t status;
};

/* The third parameter of bugcheck 0xC4 0x62 points to this: the oldest block that was left. */
struct notice_leak {
    uint64_t address;
    uint64_t size;
    uint64_t caller; /* the return address of the call that allocated it */
    uint32_t tag;
    uint32_t reserved;
};

enum notice_stop_reason {
    NOTICE_BUGCHECK,
    NOTICE_USED_MISSING_IMPORT, /* parameter 0 is the address */
    NOTICE_ALL_THREADS_WAIT,
    NOTICE_ONLY_TIMERS_RUN,     /* parameter 0 is how many minutes the plan has waited */
    NOTICE_SPIN_LOCK_REENTERED, /* parameter 0 is the lock */
    NOTICE_STOP_REASON_COUNT,
};

#define NOTICE_UNKNOWN_IRQL UINT32_MAX

struct notice_stopped {
    uint32_t reason;
    uint32_t cpu;
    uint32_t code;
    uint32_t irql;
    uint64_t parameters[4];
    uint64_t ip; /* with these registers, a place to start walking the stack */
    uint64_t flags;
    uint64_t general[X86_REGISTER_COUNT];
};

/* All CPUs stand still until the receipt. */
struct notice_live_dump {
    struct notice_receipt receipt;
    struct notice_stopped state; /* of the thread that asks */
    uint64_t root_table;
    uint32_t code_segment;
    uint32_t stack_segment;
};

/* A buffer of Intel PT. Its oldest byte is at `position`, unless that is its size. */
struct notice_pt {
    uint64_t time;
    uint64_t buffer; /* its physical address */
    uint32_t size;
    uint32_t position;
    uint32_t pid;
    uint32_t tid;
    uint16_t cpu;
    uint16_t occasion; /* enum pt_occasion */
    uint32_t mtc_period;
};

union notice_body {
    struct notice_booted booted;
    struct notice_image image;
    struct notice_import import;
    struct tracer_layout tracer;
    struct plan_result finished;
    struct notice_stopped stopped;
    struct notice_step step;
    struct notice_user_exception user_exception;
    struct notice_allocation allocation;
    struct notice_device device;
    struct notice_receipt receipt;
    struct notice_tracing_off tracing_off;
    struct notice_live_dump live_dump;
    struct notice_process process;
    struct notice_pt pt;
};

static inline size_t notice_size(enum notice_type type)
{
    static const size_t sizes[NOTICE_TYPE_COUNT] = {
        [NOTICE_BOOTED] = sizeof(struct notice_booted),
        [NOTICE_LOADED] = sizeof(struct notice_image),
        [NOTICE_UNLOADED] = sizeof(struct notice_image),
        [NOTICE_MISSING_IMPORT] = sizeof(struct notice_import),
        [NOTICE_TRACER] = sizeof(struct tracer_layout),
        [NOTICE_FINISHED] = sizeof(struct plan_result),
        [NOTICE_STOPPED] = sizeof(struct notice_stopped),
        [NOTICE_STEP] = sizeof(struct notice_step),
        [NOTICE_USER_EXCEPTION] = sizeof(struct notice_user_exception),
        [NOTICE_ALLOCATION_FAILED] = sizeof(struct notice_allocation),
        [NOTICE_DEVICE_FAILED] = sizeof(struct notice_device),
        [NOTICE_TRACER_STOPPED] = sizeof(struct notice_receipt),
        [NOTICE_TRACING_OFF] = sizeof(struct notice_tracing_off),
        [NOTICE_LIVE_DUMP] = sizeof(struct notice_live_dump),
        [NOTICE_PROCESS] = sizeof(struct notice_process),
        [NOTICE_PT] = sizeof(struct notice_pt),
    };
    return sizes[type];
}
