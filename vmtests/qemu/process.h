/*
 * A QEMU process, and the descriptors that lead to it.
 *
 * Files reach it as anonymous memory and pipes, under /dev/fd. So nothing is left behind, and the
 * only names of the user's on its command line are those of a virtual machine's image and firmware.
 * It dies with this process.
 */
#pragma once

#include "sim/machine/machine.h"

/* The descriptors to read from. The consoles come first. */
enum qemu_stream {
    QEMU_LOG = MACHINE_CONSOLE_COUNT,
    QEMU_ERRORS,
    QEMU_MONITOR, /* QMP. These two are also written to. */
    QEMU_SERIAL,
    QEMU_STREAM_COUNT,
};

struct qemu_process {
    GPid pid; /* 0 if there is none */
    int streams[QEMU_STREAM_COUNT];
    int ram;
    int transfer;        /* a file for QEMU to write to... */
    char *transfer_path; /* ...and its name there */
    int disc;            /* these two as QEMU has them */
    int new_state;
};

/* Starts QEMU with its CPUs stopped. qemu_process_end follows, also after a failure. */
bool qemu_process_start(struct qemu_process *process, const struct machine_config *config,
                        GError **error);

void qemu_process_end(struct qemu_process *process);
