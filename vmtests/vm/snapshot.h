/*
 * A virtual machine as it was when its guest first asked for a payload: an overlay of its image,
 * and the state that goes with that. Snapshots are kept in the user's cache.
 */
#pragma once

#include <signal.h>

#include "vmtests/vm/vm.h"

struct vm_snapshot;

/*
 * If the snapshot is not in the cache, it boots the image to take it. `vm` must outlast the result.
 */
struct vm_snapshot *vm_snapshot_obtain(const struct vm *vm, unsigned cpu_count,
                                       const volatile sig_atomic_t *interrupted, GError **error);

/* The files stay in the cache. */
void vm_snapshot_free(struct vm_snapshot *snapshot);

typedef struct vm_snapshot vm_snapshot_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vm_snapshot_t, vm_snapshot_free)

/* Goes on from the snapshot. `config` is as for vm_boot, and `disc` is for qemu_insert_disc. */
struct machine *vm_snapshot_resume(const struct vm_snapshot *snapshot, struct machine_config config,
                                   int disc, GError **error);
