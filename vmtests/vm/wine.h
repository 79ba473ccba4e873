/* Wine as a machine. It has no memory or registers to show, and all that it says are prints. */
#pragma once

#include "sim/machine/machine.h"

/* Runs the payload in `folder`, which it takes, and in which it makes its prefix. */
struct machine *wine_create(const struct machine_config *config, char *folder, GError **error);
