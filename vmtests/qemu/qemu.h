/* QEMU as a machine. While it runs, its RAM is shared; once stopped, it is read through QMP. */
#pragma once

#include "sim/machine/machine.h"

#define QEMU_PROGRAM "qemu-system-x86_64"

/* Of `config` it keeps only the callback for the consoles, and its context. */
struct machine *qemu_create(const struct machine_config *config, GError **error);

/* These two are for a machine with a struct qemu_hardware. The time limit counts from the disc. */
bool qemu_insert_disc(struct machine *machine, GError **error);
/* It does not run again. */
bool qemu_save(struct machine *machine, GError **error);
