/* Another program that runs beside this one, and never outlives it. */
#pragma once

#include <glib.h>

/*
 * A GSpawnChildSetupFunc. The child dies with this process. It also gets a process group of its
 * own, so that Ctrl-C reaches only ntsim, which still has a run to conclude.
 */
void child_set_up(void *unused);

/* Kills the child and waits for it. A `pid` of 0 stands for none. */
void child_end(GPid pid);
