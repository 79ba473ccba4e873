#include "sim/machine/schedule.h"

#define NEVER UINT64_MAX

enum {
    SHORTEST_TURN_BITS = 7,
    PLAIN_TURN_BITS = 16,
    MAX_STEPS_INTO_BLOCK = 4,
};

/* Each seed draws a power of two from each of these. */
struct bit_range {
    unsigned fewest;
    unsigned most;
};

static const struct bit_range longest_turn = {12, 20};
static const struct bit_range first_gap_in_focus = {2, 11};
static const struct bit_range first_gap_anywhere = {10, 17};
static const struct bit_range patience_in_focus = {1, 7};
static const struct bit_range visits_in_new_code = {1, 5};
static const struct bit_range first_gap_in_new_code = {3, 8};
static const struct bit_range patience_in_new_code = {5, 8};
static const struct bit_range patience_anywhere = {0, 5};

static unsigned draw_bits(struct schedule *schedule, struct bit_range range)
{
    return range.fewest + random_below(&schedule->random, range.most - range.fewest + 1);
}

/* ---- Priorities ---- */

static void demote(struct schedule *schedule, unsigned cpu)
{
    uint8_t *place = memchr(schedule->order, (int)cpu, schedule->cpu_count);
    uint8_t *last = &schedule->order[schedule->cpu_count - 1];

    memmove(place, place + 1, (size_t)(last - place));
    *last = (uint8_t)cpu;
}

/* Turns keep a CPU from starving the others. Short and long ones are as likely. */
static void start_turn(struct schedule *schedule, uint64_t now)
{
    const struct bit_range lengths = {SHORTEST_TURN_BITS, schedule->longest_turn_bits};
    const unsigned longest = 1U << draw_bits(schedule, lengths);

    for (unsigned count = schedule->cpu_count; count > 1; count--) {
        demote(schedule, schedule->order[random_below(&schedule->random, count)]);
    }
    schedule->turn_end =
        schedule->cpu_count > 1 ? now + 1 + random_below(&schedule->random, longest) : NEVER;
}

/* ---- Change points ---- */

static uint64_t draw_gap(struct schedule *schedule, struct change_points *points)
{
    const uint64_t gap = 1 + random_next(&schedule->random) % (2 * points->gap);

    if (++points->count % points->patience == 0) {
        points->gap *= 2;
    }
    return gap;
}

static struct change_points draw_points(struct schedule *schedule, struct bit_range first_gap,
                                        struct bit_range patience)
{
    const uint64_t gap = 1U << draw_bits(schedule, first_gap);

    return (struct change_points){.gap = gap, .patience = 1U << draw_bits(schedule, patience)};
}

/*
 * One action can hide what another would show, as an interrupt serializes. So most seeds omit some.
 */
static unsigned draw_actions(struct schedule *schedule, unsigned possible)
{
    unsigned actions = 0;

    while (actions == 0) {
        actions = possible & (unsigned)random_next(&schedule->random);
    }
    return actions;
}

void schedule_init(struct schedule *schedule, unsigned cpu_count)
{
    *schedule = (struct schedule){
        .cpu_count = cpu_count,
        .longest_turn_bits = PLAIN_TURN_BITS,
        .actions = cpu_count > 1 ? SCHEDULE_DEMOTION : 0,
        .anywhere = {.gap = 1U << PLAIN_TURN_BITS, .patience = UINT_MAX},
        .next_anywhere = cpu_count > 1 ? 0 : NEVER,
    };
    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        schedule->order[cpu] = (uint8_t)cpu;
    }
    start_turn(schedule, 0);
}

void schedule_seed(struct schedule *schedule, uint64_t seed, unsigned disturbances, uint64_t now)
{
    const unsigned possible =
        (disturbances & DISTURB_INTERRUPTS) | (schedule->cpu_count > 1 ? SCHEDULE_DEMOTION : 0);

    if (seed == 0) {
        return;
    }
    schedule->random = random_for(seed, 0);
    schedule->is_hasty = random_one_in(&schedule->random, 2) && (disturbances & DISTURB_UNLOADS);
    if (possible == 0) {
        return;
    }
    schedule->longest_turn_bits = draw_bits(schedule, longest_turn);
    schedule->actions = draw_actions(schedule, possible);
    if (random_one_in(&schedule->random, 2)) {
        schedule->in_focus = draw_points(schedule, first_gap_in_focus, patience_in_focus);
    } else {
        schedule->in_focus = draw_points(schedule, first_gap_in_new_code, patience_in_new_code);
        schedule->focus.most_visits = (uint8_t)(1U << draw_bits(schedule, visits_in_new_code));
    }
    schedule->anywhere = draw_points(schedule, first_gap_anywhere, patience_anywhere);
    schedule->focus.left = draw_gap(schedule, &schedule->in_focus);
    schedule->next_anywhere = now + draw_gap(schedule, &schedule->anywhere);
    start_turn(schedule, now);
}

static unsigned act(struct schedule *schedule, unsigned cpu)
{
    unsigned action = 0;

    while (!(action & schedule->actions)) {
        action = SCHEDULE_DEMOTION >>
                 random_below(&schedule->random, __builtin_ctz(SCHEDULE_DEMOTION) + 1);
    }
    if (action == SCHEDULE_DEMOTION) {
        demote(schedule, cpu);
    }
    return action;
}

/* Blocks run whole, so the last few instructions before a change point go one at a time. */
static bool has_reached_change_point(struct schedule *schedule, uint64_t now,
                                     const struct engine_exit *exit)
{
    if (schedule->steps != 0) {
        return --schedule->steps == 0;
    }
    if (exit->ending & BLOCK_IN_FOCUS) {
        schedule->steps = (unsigned)schedule->focus.left;
        schedule->focus.left = draw_gap(schedule, &schedule->in_focus);
        return schedule->steps == 0;
    }
    if (now >= schedule->next_anywhere) {
        schedule->steps = random_below(&schedule->random, MAX_STEPS_INTO_BLOCK + 1);
        schedule->next_anywhere = now + draw_gap(schedule, &schedule->anywhere);
        return schedule->steps == 0;
    }
    return false;
}

/* ---- Running ---- */

struct engine_limits schedule_limits(struct schedule *schedule, uint64_t now, uint64_t count)
{
    const uint64_t end = MIN(schedule->turn_end, schedule->next_anywhere);

    if (schedule->steps != 0) {
        return (struct engine_limits){.count = 0};
    }
    return (struct engine_limits){
        .count = end > now ? MIN(count, end - now) : 1,
        .focus = schedule->in_focus.gap != 0 ? &schedule->focus : NULL,
    };
}

unsigned schedule_advance(struct schedule *schedule, unsigned cpu, uint64_t now,
                          const struct engine_exit *exit)
{
    if (now >= schedule->turn_end) {
        start_turn(schedule, now);
        demote(schedule, cpu);
    } else if (exit->ending & BLOCK_PAUSE) {
        demote(schedule, cpu);
    }
    if (schedule->actions == 0) {
        return 0;
    }
    /* Between two stores to code is where a patch is most likely to be wrong. */
    const bool is_change_point = has_reached_change_point(schedule, now, exit) ||
                                 (exit->changed_code && random_one_in(&schedule->random, 2));

    return is_change_point ? act(schedule, cpu) : 0;
}
