/*
 * Tracepoints: an INT3 over the first byte of any instruction, which is then emulated.
 *
 * The embedder catches the breakpoint, in a hook or in its exception dispatcher, and calls
 * tp_handle_trap. That takes no lock, allocates nothing, and calls only the port and the callback,
 * so it may run in any context, even inside itself. The other calls are made one at a time.
 */
#pragma once

#include "cores/probe/addresses.h"
#include "cores/probe/tp_retry.h"

enum {
    TP_INT3 = 0xcc,
    /* After so many iterations of a string instruction the trap ends, to let interrupts in. */
    TP_MAX_ITERATIONS = 64,
};

struct tp_trap {
    /* Its `ip` is one byte before where the trap returns: at the INT3, as NT reports it. */
    struct x86_cpu *cpu;
    struct x86_memory memory;
    struct x86_fault fault;
    uint32_t error_code; /* starts as 0; `memory` sets it when an access faults */
};

struct tracepoint;

/*
 * Runs before the instruction. `is_retry` says that this run of it has been announced already, and
 * was then interrupted. Returns true to have the breakpoint passed on, and the instruction not run.
 */
typedef bool tp_callback(struct tracepoint *point, struct tp_trap *trap, bool is_retry);

/* The embedder fills the first three members, and keeps it resident while it is registered. */
struct tracepoint {
    uintptr_t address;
    tp_callback *callback;
    struct x86_prepared instruction; /* from tp_prepare */
    _Atomic bool was_interrupted;
};

enum tp_match {
    TP_SAME,
    TP_DIFFERENT,
    TP_UNREADABLE,
};

/* Traps call all but the last. */
struct tp_port {
    enum tp_match (*compare_code)(uintptr_t address, const uint8_t *bytes, size_t size);
    bool (*write_code)(uintptr_t address, uint8_t byte); /* fails if it cannot reach the byte */
    /* Fills `trap->cpu->xmm`, or gives the fault that an SSE instruction would raise now. */
    bool (*fetch_vectors)(struct tp_trap *trap);
    /* Lets other CPUs get on while tp_remove waits. */
    void (*pause)(void);
};

/* The embedder fills the first three members, and zeroes the rest. */
struct tp_engine {
    const struct tp_port *port;
    struct address_table table;
    uintptr_t user_limit; /* below it, a page fault may end as an exception that is handled */

    _Atomic uint32_t registrations;
    /* Traps count themselves in by turns, so that a steady stream cannot starve a removal. */
    _Atomic uint32_t turn;
    _Atomic uint32_t active_traps[2];
    struct tp_retries retries;
};

enum tp_status {
    TP_OK,
    TP_ADDRESS_TAKEN,
    TP_TABLE_FULL,
};

/* Writes no code. */
enum tp_status tp_register(struct tp_engine *engine, struct tracepoint *point);

/* These write the INT3 and the original byte, and fail if the port does. */
bool tp_enable(const struct tp_engine *engine, const struct tracepoint *point);
bool tp_disable(const struct tp_engine *engine, const struct tracepoint *point);

/*
 * The tracepoint is disabled, or its code is gone. When this returns, no trap is using it.
 *
 * A trap that happened before and arrives after is sent back to run the instruction. Only if that
 * starts with 03 and follows a byte CD does it look like `int 3`, so there the embedder first lets
 * such traps arrive. With interrupts off in the handler, a rendezvous of all CPUs does that.
 */
void tp_remove(struct tp_engine *engine, const struct tracepoint *point);

enum tp_chance {
    TP_FIRST_CHANCE,
    /* The first came to nothing. The tracepoint is disabled, and the CPU runs its instruction. */
    TP_SECOND_CHANCE,
};

enum tp_verdict {
    TP_RESUME,  /* go on from `trap->cpu` */
    TP_STEPPED, /* the same, after the single-step trap that is due there */
    TP_FAULTED, /* raise `trap->fault` from `trap->cpu`, which stands at the instruction */
    TP_PASS_ON, /* the breakpoint is for someone else */
};

/* An instruction whose other bytes have been changed since also gets a second chance. */
enum tp_verdict tp_handle_trap(struct tp_engine *engine, struct tp_trap *trap,
                               enum tp_chance chance);
