/*
 * Runs untrusted code on the host CPU, in 64-bit or compatibility mode.
 *
 * The code runs in a child process that has fixed mappings, can make no system call, and ends when
 * ntsim does. A child that hangs or dies is replaced. Runs go in batches through shared memory: one
 * that reaches its exit costs no system call, and one that faults costs one signal.
 */
#pragma once

#include "sim/base/error.h"
#include "sim/fuzz/sandbox/run.h"
#include "sim/inspect/arch.h"

struct sandbox;

/* The domain of the error which says that this host cannot run such code at all. */
#define SANDBOX_UNSUPPORTED g_quark_from_static_string("sandbox-unsupported")

struct sandbox *sandbox_open(enum architecture arch, const struct sandbox_region *regions,
                             size_t region_count, GError **error);
void sandbox_close(struct sandbox *sandbox);

/* Our own view of a region's byte at `address`, which is always writable. NULL if there is none. */
uint8_t *sandbox_memory(const struct sandbox *sandbox, uint64_t address);

/* SANDBOX_BATCH_SIZE runs, for the caller to fill in. */
struct sandbox_run *sandbox_runs(const struct sandbox *sandbox);

/* Makes the first `count` runs in order, and sets their results. */
bool sandbox_execute(struct sandbox *sandbox, size_t count, GError **error);

static inline uint64_t sandbox_exit_address(enum architecture arch)
{
    return arch == ARCH_X86 ? SANDBOX_EXIT_32 : SANDBOX_EXIT_64;
}

enum {
    SANDBOX_MAX_EXIT_SIZE = 14
};

/* Writes code that ends the run from any address and changes nothing. Returns its size. */
size_t sandbox_write_exit(enum architecture arch, uint8_t *code);
