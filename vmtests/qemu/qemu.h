/* QEMU as a machine. While it runs, its RAM is shared; once stopped, it is read through QMP. */
#pragma once

#include "sim/machine/machine.h"

struct machine *qemu_create(const struct machine_config *config, GError **error);
