/* Checking what a scenario expects of a whole run, and of what its steps print. */
#pragma once

#include "sim/scenario/listener.h"
#include "sim/scenario/run.h"

/*
 * NULL if all is as expected, or else a sentence about the first thing that is not. A run that was
 * expected to end well is checked only if it did.
 */
char *expect_check(const struct listener *listener, const struct run_result *result);
