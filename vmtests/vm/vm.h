/* A user's disk or CD image as a machine, with a kernel debugger's line. It is never written. */
#pragma once

#include <signal.h>

#include "sim/machine/machine.h"

enum {
    VM_FEWEST_MEBIBYTES = 64,
    VM_DEFAULT_MEBIBYTES = 2048,
    VM_MOST_MEBIBYTES = 3072, /* Beyond that, physical addresses are not offsets in RAM. */
    VM_BOOT_SECONDS = 1800,
};

struct vm_options {
    const char *image;
    const char *firmware; /* or NULL for a BIOS */
    uint64_t mebibytes;
    const volatile sig_atomic_t *interrupted;
};

/* Adds the image, those that it is an overlay of, and the firmware. */
void vm_list_files(const struct vm_options *options, GStrvBuilder *paths);

/* Takes the snapshot that vm_resume needs, unless it is in the cache. */
bool vm_prepare(const struct vm_options *options, unsigned cpu_count, GError **error);

/* Of `config` these take the CPUs and the time limit. */
struct machine *vm_boot(const struct vm_options *options, struct machine_config config,
                        GError **error);

/*
 * Goes on from when the guest first asked for a payload. If that moment is not in the cache, it
 * boots the image to get there. `disc` is for qemu_insert_disc.
 */
struct machine *vm_resume(const struct vm_options *options, struct machine_config config, int disc,
                          GError **error);
