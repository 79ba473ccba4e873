/*
 * A QEMU process, and the descriptors that lead to it.
 *
 * Files reach it as anonymous memory and pipes, under /dev/fd. So no name of the user's is ever on
 * its command line, and nothing is left behind. It dies with this process.
 */
#pragma once

#include "sim/machine/machine.h"

/* The descriptors to read from. The consoles come first. */
enum qemu_stream {
    QEMU_LOG = MACHINE_CONSOLE_COUNT,
    QEMU_ERRORS,
    QEMU_MONITOR, /* QMP; also written to */
    QEMU_STREAM_COUNT,
};

struct qemu_process {
    GPid pid; /* 0 if there is none */
    int streams[QEMU_STREAM_COUNT];
    int ram;
    int transfer;        /* a file for QEMU to write to... */
    char *transfer_path; /* ...and its name there */
};

/* Starts QEMU with its CPUs stopped. qemu_process_end follows, also after a failure. */
bool qemu_process_start(struct qemu_process *process, const struct machine_config *config,
                        GError **error);

void qemu_process_end(struct qemu_process *process);
