/* What simulator.c shares with its main loop, in simulator_loop.c. */
#pragma once

#include "sim/machine/board.h"
#include "sim/machine/simulator.h"

struct spinning {
    uint64_t last_pause; /* the engine's count then */
    unsigned score; /* It rises with each pause in a row. A clock tick does not take it all away. */
};

struct simulator {
    struct machine machine;
    struct board board;
    struct spinning spinning;
    struct code_history code;
    struct ata ata;
    uint64_t run_end; /* in instructions */
    const struct simulator_observer *observer;
    struct engine_observer relay;
};

/* The machine's `run`: runs its processors for a stretch of instructions. */
enum machine_status simulator_run(struct machine *machine, GError **error);
