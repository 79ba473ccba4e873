/* The simulator's processors and their time, as its devices see them. */
#pragma once

#include "sim/machine/ata.h"
#include "sim/machine/processor.h"
#include "sim/machine/schedule.h"

struct board {
    struct machine_config config;
    struct engine *engine;
    struct processor processors[MACHINE_MAX_CPUS];
    struct processor *current;
    struct schedule schedule;
    struct engine_follower follower;
    struct code_history *code;
    struct ata *ata;
    uint64_t charged; /* instructions that were counted and not run */
    uint64_t idle_time;
};

static inline uint64_t board_instructions(const struct board *board)
{
    return engine_instructions(board->engine) + board->charged;
}

/* In nanoseconds. */
static inline uint64_t board_time(const struct board *board)
{
    return board_instructions(board) + board->idle_time;
}

struct emulator_devices board_devices(struct board *board);
