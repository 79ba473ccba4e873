/* The last branches of a CPU, for a post-mortem. */
#pragma once

#include "cores/ipt/clock.h"
#include "sim/inspect/postmortem.h"
#include "sim/machine/pt/code_history.h"

/* Gives the post-mortem its branches, from the end of its CPU's trace. */
void pt_find_last_branches(struct postmortem *postmortem, const GByteArray *trace,
                           struct ipt_clock_rates rates, const struct code_history *history);
