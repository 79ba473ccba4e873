/* A user's disk or CD image as a machine, with a kernel debugger's line. It is never written. */
#pragma once

#include "sim/machine/machine.h"
#include "vmtests/qemu/hardware.h"

enum {
    VM_FEWEST_MEBIBYTES = 64,
    VM_DEFAULT_MEBIBYTES = 2048,
    VM_MOST_MEBIBYTES = 3072, /* Beyond that, physical addresses are not offsets in RAM. */
};

struct vm_options {
    const char *image;
    const char *firmware; /* or NULL for a BIOS */
    uint64_t mebibytes;
};

struct vm {
    struct vm_options options;
    char *path;   /* the image's; whole, so that it cannot pass for an option or a protocol */
    char *format; /* NULL for a CD */
    char **files; /* the image, the firmware, and the images that the first is an overlay of */
};

/* Examines the image. The result points to the strings in `options`. */
struct vm *vm_open(const struct vm_options *options, GError **error);
void vm_free(struct vm *vm);

typedef struct vm vm_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vm_t, vm_free)

/* Of `config` these two take the CPUs and the time limit. */
struct machine *vm_boot(const struct vm *vm, struct machine_config config, GError **error);

/* With another disk in place of the image, such as an overlay of it. */
struct machine *vm_start(const struct vm *vm, struct machine_config config,
                         struct qemu_hardware hardware, GError **error);
