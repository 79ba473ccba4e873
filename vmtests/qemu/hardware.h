/* A virtual machine that boots from a user's image, in place of a Multiboot one. */
#pragma once

#include <stdbool.h>

struct qemu_hardware {
    const char *image;
    const char *format; /* QEMU's name for it; NULL for a CD */
    bool is_written;    /* If not, the changes go to a qcow2 overlay that ends with the machine. */
    const char *firmware;
    /* Descriptors, or -1. */
    int disc;        /* for qemu_insert_disc */
    int saved_state; /* to go on from */
    int new_state;   /* for qemu_save */
};

/* NULL if the host has it, and otherwise a clause that says why not. */
const char *qemu_why_no_kvm(void);
const char *qemu_why_no_pt(void);

static inline const char *qemu_accelerator(void)
{
    return qemu_why_no_kvm() ? "tcg" : "kvm";
}
