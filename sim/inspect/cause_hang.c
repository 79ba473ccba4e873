/* Why a machine hangs: where it is stuck, and who waits for what. */
#include <inttypes.h>

#include "sim/inspect/sentence.h"

/* Names a stack's innermost frame in a driver or a program, or else its innermost of all. */
static void say_place(const struct sentence *sentence, const struct folded_stack *stack)
{
    say_frame(sentence,
              stack_foreign_frame(sentence->system, stack->frames) ?: stack_at(stack->frames, 0));
}

static void say_deadlock(const struct sentence *sentence)
{
    const struct notice_stopped *notice = sentence->postmortem->evidence.notice;

    if (notice->reason == NOTICE_ALL_THREADS_WAIT) {
        SAY(sentence, "Hang: every thread is waiting, and no timer is set");
    } else {
        SAY(sentence,
            "Hang: a wait with no timeout has lasted %" PRIu64 " minutes, while timers fired",
            notice->parameters[0]);
    }
    if (stack_foreign_frame(sentence->system, sentence->stack->frames)) {
        SAY(sentence, "; %s is in ", sentence->stack->owner);
        say_place(sentence, sentence->stack);
    }
}

static void say_where_time_ran_out(const struct sentence *sentence)
{
    const struct postmortem *postmortem = sentence->postmortem;
    const struct evidence *evidence = &postmortem->evidence;

    SAY(sentence, "Hang: ");
    if (sentence->system->kernel.thread_list == 0) {
        SAY(sentence, "%s ran out before the kernel had booted", evidence->limit);
        return;
    }
    const bool is_stuck = evidence->state->is_halted[postmortem->cpu] &&
                          (evidence->status == MACHINE_HALTED ||
                           !(evidence->state->cpus[postmortem->cpu].flags & RFLAGS_IF));
    if (is_stuck) {
        SAY(sentence, "CPU %u halted with nothing to wake it, in ", postmortem->cpu);
    } else {
        SAY(sentence, "%s ran out with CPU %u in ", evidence->limit, postmortem->cpu);
    }
    say_place(sentence, sentence->stack);

    const struct folded_stack *other =
        postmortem->stacks->len > 1 ? postmortem_stack(postmortem, 1) : NULL;

    /* The innermost frame of every waiting thread is SwapContext, which tells nothing. */
    if (other && (!other->is_waiting || stack_foreign_frame(sentence->system, other->frames))) {
        SAY(sentence, "; %s is in ", other->owner);
        say_place(sentence, other);
    }
}

/* To wait for a thread to end, or for a time, is seldom the trouble itself. */
static int interest_of(const struct wait *wait)
{
    if (wait->has_timeout) {
        return 0;
    }
    return strcmp(wait->type, "thread") == 0 ? 1 : 2 + (wait->holder.kind != PARTY_NOBODY);
}

/* A deadlock's waits, or else the most telling one. */
static void say_waits(const struct sentence *sentence)
{
    enum {
        MAX_TOLD = 4
    };
    const GArray *waits = sentence->postmortem->waits;
    const struct wait *best = NULL;
    unsigned told = 0;

    for (size_t i = 0; i < waits->len; i++) {
        const struct wait *wait = waits_at(waits, i);

        if (wait->is_in_deadlock && told < MAX_TOLD) {
            SAY(sentence, "%s", told++ == 0 ? "; deadlock: " : ", and ");
            say_and_free(sentence, wait_text(sentence->system, wait));
        }
        if (interest_of(wait) > (best ? interest_of(best) : 0)) {
            best = wait;
        }
    }
    if (told == 0 && best) {
        SAY(sentence, "; ");
        say_and_free(sentence, wait_text(sentence->system, best));
    }
}

void say_hang(const struct sentence *sentence)
{
    const struct evidence *evidence = &sentence->postmortem->evidence;

    if (evidence_shows_deadlock(evidence)) {
        say_deadlock(sentence);
        say_waits(sentence);
    } else if (evidence->notice) {
        SAY(sentence, "Hang: ");
        say_culprit(sentence);
        SAY(sentence, " waits for the spin lock at 0x%" PRIx64 ", which its own CPU holds",
            evidence->notice->parameters[0]);
    } else {
        say_where_time_ran_out(sentence);
        say_waits(sentence);
    }
}
