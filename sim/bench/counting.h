/* Counting the simulator's instructions, by running ntsim as a user does. */
#pragma once

#include "sim/base/error.h"

#define COUNTED_TRACE "trace"

struct counts {
    double instructions;
    double events;
};

/* Runs the scenario, in a folder of count_in_folder's. It fails if an event is dropped. */
bool count_scenario(const char *text, const char *arch, struct counts *counts, GError **error);

/* Calls `measure` in a temporary folder, says what went wrong, and returns the exit status. */
int count_in_folder(bool (*measure)(GError **error));
