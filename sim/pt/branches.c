#include "sim/pt/branches.h"

#include "sim/trace/pt_format.h"

const char *pt_branch_kind_name(enum pt_branch_kind kind)
{
#define NAME(kind, name) name,
    static const char *const names[] = {PT_BRANCH_KINDS(NAME)};

    return names[kind];
}

/* The clock is that of the packet at hand. What led up to it is taken to run a tick at a time. */
static void pass_time(struct pt_branches *branches, unsigned instructions, bool is_at_packet)
{
    const struct ipt_clock *clock = &branches->decoder->flow.clock;
    const GArray *threads = branches->decoder->piece.threads;
    struct pt_branch *latest = &branches->latest;
    const uint64_t guess = latest->time + instructions;
    const uint64_t now = ipt_clock_now(clock);

    latest->time =
        !clock->has_time ? guess : MAX(latest->time, is_at_packet ? now : MIN(guess, now));
    for (; is_at_packet && threads && branches->threads_passed < threads->len;
         branches->threads_passed++) {
        const struct trace_pt_thread *thread =
            &g_array_index(threads, struct trace_pt_thread, branches->threads_passed);

        if (thread->time > latest->time) {
            break;
        }
        latest->pid = thread->pid;
        latest->tid = thread->tid;
    }
}

static void arrive(struct pt_branches *branches, uint64_t address)
{
    if (branches->awaits_target && !(branches->has_condition && address == branches->latest.next)) {
        branches->latest.to = address;
        branches->on_branch(branches->context, &branches->latest);
    }
    branches->awaits_target = false;
}

static void depart(struct pt_branches *branches, enum pt_branch_kind kind, uint64_t from,
                   uint64_t next)
{
    branches->latest.kind = kind;
    branches->latest.from = from;
    branches->latest.next = next;
    branches->awaits_target = true;
    branches->has_condition = false;
}

static void on_block(void *context, const struct ipt_block *block, unsigned count)
{
    static const enum pt_branch_kind kinds[] = {
        [IPT_EXIT_JUMP] = PT_JUMP,          [IPT_EXIT_CALL] = PT_CALL,
        [IPT_EXIT_CONDITION] = PT_JUMP,     [IPT_EXIT_RETURN] = PT_RETURN,
        [IPT_EXIT_INDIRECT_CALL] = PT_CALL, [IPT_EXIT_INDIRECT] = PT_INDIRECT,
        [IPT_EXIT_UNKNOWN] = PT_INDIRECT,
    };
    struct pt_branches *branches = context;
    const enum ipt_exit exit = count == block->count ? block->exit : IPT_EXIT_ONWARD;

    arrive(branches, block->address);
    pass_time(branches, count, !ipt_exit_is_direct(exit));
    if (exit != IPT_EXIT_ONWARD && exit != IPT_EXIT_SET_CR3) {
        depart(branches, kinds[exit], ipt_block_address(block, count - 1),
               ipt_block_address(block, count));
        branches->has_condition = exit == IPT_EXIT_CONDITION;
    }
}

static void report(struct pt_branches *branches, enum pt_branch_kind kind, uint64_t from,
                   uint64_t to)
{
    depart(branches, kind, from, 0);
    arrive(branches, to);
}

static void on_event(void *context, enum ipt_event event, uint64_t address)
{
    struct pt_branches *branches = context;

    if (event == IPT_EVENT_PSB) {
        return;
    }
    arrive(branches, address);
    pass_time(branches, 0, true);
    if (event == IPT_EVENT_DIVERT) {
        depart(branches, PT_INTERRUPT, address, address);
    } else if (event == IPT_EVENT_START) {
        report(branches, PT_START, 0, address);
    } else {
        report(branches, PT_STOP, address, 0);
    }
}

static void on_gap(void *context, const struct ipt_gap *gap)
{
    struct pt_branches *branches = context;
    const uint64_t address = gap->has_address ? gap->address : 0;

    arrive(branches, address);
    branches->latest.gap = gap;
    report(branches, PT_GAP, address, 0);
    branches->latest.gap = NULL;
}

static void begin(void *context)
{
    struct pt_branches *branches = context;
    const struct pt_piece *piece = &branches->decoder->piece;

    branches->latest = (struct pt_branch){.pid = piece->pid, .tid = piece->tid};
    branches->threads_passed = 0;
}

struct pt_sink pt_branches_sink(struct pt_branches *branches)
{
    return (struct pt_sink){begin, on_block, on_event, on_gap, NULL, branches};
}
