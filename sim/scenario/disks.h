/* The files behind a scenario's disks. */
#pragma once

#include "sim/machine/machine.h"
#include "sim/scenario/scenario.h"

/* `disks` starts as zeros. Close them even if this fails. */
bool disks_open(const struct scenario *scenario, struct machine_disk disks[static ATA_DISK_COUNT],
                GError **error);
void disks_close(const struct machine_disk disks[static ATA_DISK_COUNT]);
