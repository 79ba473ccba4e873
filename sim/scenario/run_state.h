/* What the files that implement run.h share. */
#pragma once

#include "sim/scenario/listener.h"
#include "sim/scenario/run.h"
#include "vmtests/vm/snapshot.h"

struct run {
    const struct scenario *scenario;
    struct compilation compilation;
    GBytes *loader;
    struct machine_disk disks[ATA_DISK_COUNT];
    GPtrArray *boot_modules;
    struct vm *vm; /* These two are for MACHINE_VM, and otherwise NULL. */
    struct vm_snapshot *vm_snapshot;
    char *limit; /* the time or the instructions that it may take, in words */
    uint64_t seed;

    struct machine *machine;
    struct kd_session *debugger; /* or NULL */
    enum machine_status status;
    bool is_seeded;
    struct recorder recorder;
    struct pt_recorder pt_recorder;
    struct listener listener;

    /* Once it is concluded. */
    struct machine_state state;
    struct evidence evidence;
    struct run_result result;
};

/* True between the part of a run that is the same for all seeds and the rest. */
bool run_awaits_seed(const struct run *run);

/* start.c */
bool run_start_machine(struct run *run, GError **error);

/* result.c */
void run_find_result(struct run *run);
void run_clear_result(struct run *run);
json_t *run_describe_machine(const struct run *run); /* the members that a trace starts with */
json_t *run_describe_outcome(const struct run *run); /* and those that it ends with */
