/*
 * The seeded schedule: which CPU runs, for how long, and what happens to it then.
 *
 * As in PCT (Burckhardt and others, ASPLOS 2010), CPUs have random priorities, the best that can
 * run does, and at a few random instructions, the change points, it falls to last place. PCT
 * spreads those evenly over a run of known length. Here the length is unknown, so the gaps between
 * them grow. That leaves few for late code, such as an unload routine, so half of the seeds count
 * only the first few times that each block runs. A change point may also bring an interrupt. Each
 * seed draws its own density and its own mix.
 */
#pragma once

#include "sim/base/random.h"
#include "sim/machine/disturbance.h"
#include "sim/machine/engine.h"

/* A source of change points. */
struct change_points {
    uint64_t gap;      /* on average, in instructions */
    unsigned patience; /* The gap doubles after each so many. */
    unsigned count;
};

/* It is plain data. A `now` counts instructions. */
struct schedule {
    struct random random;
    unsigned cpu_count;
    uint8_t order[MACHINE_MAX_CPUS]; /* by falling priority */
    unsigned longest_turn_bits;
    uint64_t turn_end;
    bool is_hasty; /* for DISTURB_UNLOADS */

    unsigned actions; /* that a change point chooses from; 0 if there are none */
    struct change_points in_focus;
    struct change_points anywhere;
    struct focus_count focus;
    uint64_t next_anywhere;
    unsigned steps; /* If not 0, a change point comes after that many single instructions. */
};

/* The schedule of seed 0, which has few change points, and no disturbances. */
void schedule_init(struct schedule *schedule, unsigned cpu_count);

void schedule_seed(struct schedule *schedule, uint64_t seed, unsigned disturbances, uint64_t now);

/* How far the current CPU may run, if nothing else stops it within `count` instructions. */
struct engine_limits schedule_limits(struct schedule *schedule, uint64_t now, uint64_t count);

enum {
    SCHEDULE_DEMOTION = DISTURB_ALL + 1
};

/*
 * `cpu` has run within those limits. At a change point, returns a disturbance or SCHEDULE_DEMOTION.
 */
unsigned schedule_advance(struct schedule *schedule, unsigned cpu, uint64_t now,
                          const struct engine_exit *exit);
