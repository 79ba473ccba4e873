/*
 * Notices: what the fake kernel tells the host while it runs.
 *
 * They go out through a debug console port, a byte at a time. Each is a type byte and a struct,
 * framed as in SLIP (RFC 1055), so that a notice cut short by a crash does not spoil the next.
 */
#pragma once

#include "cores/control/plan.h"

enum {
    CONSOLE_PORT = 0xe9, /* DbgPrint's text */
    NOTICE_PORT = 0xea,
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
};

struct notice_booted {
    uint64_t ticks_per_second; /* of the TSC */
    uint64_t thread_list;
    uint64_t module_list;
    uint64_t resume_ip;
    struct notice_thread_layout thread;
};

struct notice_image {
    uint64_t base;
    uint32_t file;
    uint32_t reserved;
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
    };
    return sizes[type];
}
