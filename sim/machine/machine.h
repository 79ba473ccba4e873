/* A PC that boots a Multiboot image: the simulator, or QEMU. It knows nothing of NT. */
#pragma once

#include "cores/base/ata.h"
#include "sim/base/error.h"
#include "sim/machine/disturbance.h"
#include "sim/machine/history.h"
#include "sim/machine/memory.h"
#include "sim/machine/pt/code_history.h"
#include "sim/machine/unsafe_patch.h"

enum {
    MACHINE_CONSOLE_COUNT = 2,
    MACHINE_BACKGROUND_COUNT = 2,
};

struct machine_disk {
    const char *name;
    int file;
    uint32_t sector_count; /* 0 if there is no disk */
    bool is_written;       /* If not, the guest's changes end with the machine. */
};

struct machine_config {
    unsigned cpu_count;
    size_t memory_size;
    GBytes *image;
    GPtrArray *modules; /* of GBytes */
    const char *command_line;
    struct machine_disk disks[ATA_DISK_COUNT];
    uint64_t max_instructions; /* the simulator's limit */
    uint64_t max_seconds;      /* QEMU's */

    /* Debug console ports, and where the bytes written to them go. */
    uint16_t consoles[MACHINE_CONSOLE_COUNT];
    void (*on_console)(void *context, uint16_t port, const uint8_t *bytes, size_t size);
    void *context;

    /* Only for QEMU. */
    bool has_serial_port;
    const struct qemu_hardware *hardware; /* in place of the image and the modules, or NULL */

    /* Only for Wine. */
    void (*on_print)(void *context, const char *text, size_t size);

    /* Only for the simulator. */
    bool checks_patches;
    struct disturbance_wiring wiring;
    /* Code that is not under test. Seeds disturb it far less often than the rest. */
    struct address_range background[MACHINE_BACKGROUND_COUNT];
    /* Where the host's trace units write. It is called in the middle of a run. */
    void (*on_pt)(void *context, unsigned cpu, const uint8_t *bytes, size_t size);
    void *pt_context;
    uint32_t pt_bandwidth; /* of the guest's units, in bytes a microsecond; 0 never overflows */
};

enum machine_status {
    MACHINE_RUNNING,
    MACHINE_TRIPLE_FAULT,
    MACHINE_OUT_OF_TIME,
    MACHINE_HALTED,    /* every CPU sleeps, and nothing can wake one */
    MACHINE_INCAPABLE, /* the emulator cannot run the current instruction */
    MACHINE_RESET,     /* the guest reset the machine or turned it off */
    MACHINE_UNSAFE_PATCH,
    MACHINE_ABANDONED, /* by the simulator's observer */
    MACHINE_BROKEN,    /* see the error */
};

/* A machine that has stopped. */
struct machine_state {
    struct cpu_registers cpus[MACHINE_MAX_CPUS];
    bool is_halted[MACHINE_MAX_CPUS];
    struct physical_memory memory;
};

struct machine {
    const struct machine_operations *operations;
    unsigned cpu_count;
    bool runs_concurrently;           /* the guest goes on between calls to `run` */
    struct ram ram;                   /* live */
    struct history *histories;        /* for each CPU */
    unsigned last_cpu;                /* the one that caused the status */
    uint64_t instructions;            /* 0 if they are not counted */
    struct unsafe_patch unsafe_patch; /* for that status */
    uint64_t unwatched_code; /* the first page that the patch checker has given up on, or 0 */
};

struct machine_operations {
    /* Runs the guest for a short while. */
    enum machine_status (*run)(struct machine *machine, GError **error);
    /* Stops the guest for good. */
    bool (*stop)(struct machine *machine, struct machine_state *state, GError **error);
    void (*destroy)(struct machine *machine);
    /* The serial port, if it has one. The result is a byte, or -1 if none comes in time. */
    void (*send)(struct machine *machine, const void *bytes, size_t size);
    int (*receive)(struct machine *machine, unsigned milliseconds);
};
