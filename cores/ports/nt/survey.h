/*
 * Knowing that no thread is in code that is about to go. Nothing new may lead into that code.
 *
 * Both functions fail with STATUS_DEVICE_BUSY, and set tracer_state.busy_thread, if one thread
 * keeps them waiting for TRACER_PATIENCE.
 */
#pragma once

#include "cores/ports/nt/tracer.h"

typedef bool tracer_address_test(uintptr_t address);

/* Waits until each thread has been seen outside the stubs, the thunks and those islands. */
NTSTATUS tracer_wait_for_drain(tracer_address_test *is_in_island);

/* Gives every traced call its real return address, and waits until no thread is in the tracer. */
NTSTATUS tracer_evacuate(void);
