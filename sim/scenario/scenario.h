/*
 * What to run on one architecture, and what should come of it. It is made from bare files or read
 * from a scenario file. A `line` is that file's, from 1, or 0 for what comes from elsewhere.
 */
#pragma once

#include "cores/base/siphash.h"
#include "cores/control/notice.h"
#include "cores/pe/search.h"
#include "sim/base/error.h"
#include "sim/base/outcome.h"
#include "sim/inspect/arch.h"
#include "sim/machine/disturbance.h"
#include "sim/scenario/step.h"
#include "vmtests/vm/vm.h"

enum {
    SCENARIO_MAX_IMAGES = BOOT_MAX_FILES - 3, /* The tracer, ntdll and the controller are files. */
    TIME_UNITS_PER_MILLISECOND = 10000,
};

enum machine_kind {
    MACHINE_SIMULATOR,
    MACHINE_QEMU,
    MACHINE_WINE,
    MACHINE_VM, /* from the user's image */
};

enum image_mode {
    IMAGE_EITHER_MODE,
    IMAGE_KERNEL_MODE,
    IMAGE_USER_MODE,
    IMAGE_PLUGIN,
};

/* Which driver gets the kernel's dynamic trace interface. */
enum extension_choice {
    EXTENSION_BY_EXPORT, /* the first that exports TraceInitSystem, or else ntsim's tracer */
    EXTENSION_NAMED,
    EXTENSION_NONE,
};

/* A driver, a program or a DLL. Its index is its number as a file of the plan. */
struct image {
    char *path;
    enum image_mode mode;
    unsigned line;
};

enum probe_purpose {
    PROBE_FROM_OPTION, /* always on, for the events that the file itself never asks for */
    PROBE_FROM_START,
    PROBE_STARTED,
    PROBE_STOPPED, /* These three choose among the file's other probes. */
    PROBE_REMOVED,
    PROBE_COUNTED,
};

/* One place where a probe spec was written. */
struct probe_use {
    char *spec;
    enum probe_purpose purpose;
    unsigned line;
    uint64_t fewest; /* events, if it is counted */
    uint64_t most;
    bool must_pair; /* Each of its probes has a return or an unwind for each entry. */
};

struct expectations {
    enum outcome outcome;
    unsigned line;
    bool has_bugcheck;
    uint32_t bugcheck;
    bool has_parameter[4];
    uint64_t parameters[4];
    char *cause;           /* part of the sentence, or NULL */
    unsigned dropped_line; /* 0 if any number of events may be dropped */
    uint64_t dropped;
    GArray *prints;
};

struct scenario_disk {
    char letter;
    const char *path;      /* of its image, or NULL for an empty one */
    uint32_t sector_count; /* of an empty one */
    bool is_written;
    unsigned line;
};

struct scenario {
    char *path; /* NULL for bare files */
    bool has_arch;
    enum architecture arch;
    GArray *images;
    GArray *probe_uses;
    GPtrArray *setup;      /* steps that come before any driver loads */
    GPtrArray *steps;      /* A loop's lie between its PLAN_REPEAT and its PLAN_END_REPEAT. */
    GPtrArray *data_paths; /* the other files that were read */
    struct expectations expect;

    struct scenario_disk disks[ATA_DISK_COUNT];
    size_t disk_count;
    bool has_keyboard;

    bool hides_names;
    uint8_t name_key[SIPHASH_KEY_SIZE];
    unsigned switch_line; /* of 'switch-signature', or 0 */
    struct pe_signature switch_signature;

    enum extension_choice extension_choice;
    uint32_t extension; /* the image, if it is named */

    bool debug;
    bool stacks;
    bool unsafe_thunk;
    bool far_tracer;
    bool unchecked_patches;
    bool traces_cpus; /* with the host's own trace units */
    unsigned pt_line; /* of 'processor-trace', or 0 */
    uint32_t pt_bandwidth;
    unsigned disturbances;         /* that a seed may use */
    struct plan_failures failures; /* less the seed */
    uint64_t settle;               /* in units of 100 ns */
    enum machine_kind machine;
    bool uses_kd;
    struct vm_options vm;
    unsigned cpu_count;
    uint64_t seed;
    uint64_t max_instructions;
    uint64_t max_seconds; /* 0 to follow from the instructions */
};

/* Has the defaults, and nothing to run. */
struct scenario *scenario_new(void);
void scenario_free(struct scenario *scenario);

struct scenario *scenario_from_files(const char *const *paths);

void scenario_add_image(struct scenario *scenario, const char *path, enum image_mode mode,
                        unsigned line);
void scenario_add_probe(struct scenario *scenario, const char *spec, enum probe_purpose purpose,
                        unsigned line);

/* Takes an image that is there already, or adds a driver. */
void scenario_name_extension(struct scenario *scenario, const char *path);

/* A file that the scenario has already is not added again. */
void scenario_name_plugin(struct scenario *scenario, const char *path);
bool scenario_has_plugins(const struct scenario *scenario);

static inline bool scenario_is_for_windows(const struct scenario *scenario)
{
    return scenario->machine == MACHINE_WINE || scenario->machine == MACHINE_VM;
}

static inline bool scenario_needs_tracer(const struct scenario *scenario)
{
    return scenario->probe_uses->len != 0 || scenario_has_plugins(scenario);
}

/* The first step with this operation, or NULL. */
const struct step *scenario_find_step(const struct scenario *scenario,
                                      enum plan_operation operation);

/* True if one of its steps is a request from user mode. */
bool scenario_makes_requests(const struct scenario *scenario);

/* The paths of the user's files that it comes from, but for those of a virtual machine. */
char **scenario_inputs(const struct scenario *scenario);

/* The name that the guest knows a file by. */
char *scenario_guest_name(const char *path);

/* Takes "7", for the seventh allocation, or "2.5%". */
bool scenario_parse_failures(const char *text, struct plan_failures *failures, GError **error);

/* Takes "all", "none", or some of "threads,paging,nmis,unloads", and adds them. */
bool scenario_parse_disturbances(const char *text, unsigned *disturbances, GError **error);

/* Puts the file and the line before an error's message, if there is a line. Returns false. */
bool scenario_blame(const struct scenario *scenario, unsigned line, GError **error);

static inline bool scenario_fails_allocations(const struct scenario *scenario)
{
    return scenario->failures.per_million != 0 || scenario->failures.nth != 0;
}

static inline const struct image *scenario_image(const struct scenario *scenario, size_t index)
{
    return &g_array_index(scenario->images, struct image, index);
}

static inline const struct probe_use *scenario_probe(const struct scenario *scenario, size_t index)
{
    return &g_array_index(scenario->probe_uses, struct probe_use, index);
}

/* Runs an image, which must exit with 0. `arguments` is the rest of its command line, or NULL. */
struct step *step_new_run(const struct scenario *scenario, uint32_t image, const char *arguments);
