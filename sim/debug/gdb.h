/* A stub for GDB's remote protocol. docs/debugging.md says what users see of it. */
#pragma once

#include "sim/scenario/run.h"

/* As run_to_end, under the control of the first GDB that connects. `run` is on the simulator. */
bool gdb_serve(struct run *run, uint16_t port, const volatile sig_atomic_t *interrupted,
               GError **error);
