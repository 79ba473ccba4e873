/*
 * What the whole-system providers cost, in the simulator's instructions. docs/benchmarks.md has the
 * method.
 */
#include <stdio.h>

#include "sim/bench/counting.h"

#define COPY "copy: {from: 'D:\\a', to: 'D:\\b'}"
#define DEVICES                                                                                    \
    "disks: {D: {size: 8}}\nkeyboard: true\nfiles: {'D:\\a': {repeat: '55', times: 262144}}\n"

enum {
    BUDGET = 300
};

static const char *const architectures[] = {"x86", "x64"};

struct workload {
    const char *label;
    const char *probes;
    const char *idle_probes; /* These get the provider ready, and log nothing of the steps. */
    const char *steps;
    unsigned rounds;
    bool has_budget;
    const char *devices;
};

static const struct workload workloads[] = {
    {"fs, a copy", "'fs::'", "'fs::attach'", COPY, 4, true, DEVICES},
    {"fs, open, close", "'fs::'", "'fs::attach'", "open: 'D:\\a', close", 100, true, DEVICES},
    {"disk", "'disk::'", "'disk::attach'", COPY, 4, true, DEVICES},
    {"sched", "'sched::'", NULL, "open: '\\Device\\Null', close", 1000, true, DEVICES},
    {"wait", "'wait::'", NULL, COPY, 4, false, DEVICES},
    {"net", "'net::'", "'net::attach'", "bind: 7, send: {port: 7, data: '00'}, read: 1, close", 100,
     false, DEVICES},
    {"kbd", "'kbd::'", "'kbd::attach'", "press-keys: abcdefgh", 50, false, DEVICES},
    /* Devices change where a process's pages go, which would cost more than its events do. */
    {"proc", "'proc::'", "'mark::'", "run: counting", 4, false, ""},
};

static const struct workload copies[] = {
    {"fs, disk, sched", "'fs::', 'disk::', 'sched::'", NULL, COPY, 4, false, DEVICES},
    {"all", "'fs::', 'disk::', 'sched::', 'wait::', 'net::', 'kbd::', 'proc::'", NULL, COPY, 4,
     false, DEVICES},
};

/* The difference between two runs leaves out booting, arming and unloading. */
static bool count_rounds(const struct workload *workload, const char *probes, const char *arch,
                         struct counts *counts, GError **error)
{
    struct counts runs[2];

    for (unsigned i = 0; i < G_N_ELEMENTS(runs); i++) {
        g_autofree char *text = g_strdup_printf(
            "folder: '" NTSIM_BUILD_DIR "/fixtures'\nprograms: [counting.exe, counter.dll]\n"
            "%sprobes: [%s]\nsteps: [repeat: {times: %u, steps: [%s]}]\n",
            workload->devices, probes, (i + 1) * workload->rounds, workload->steps);

        if (!count_scenario(text, arch, &runs[i], error)) {
            g_prefix_error(error, "%s on %s: ", workload->label, arch);
            return false;
        }
    }
    *counts = (struct counts){runs[1].instructions - runs[0].instructions,
                              runs[1].events - runs[0].events};
    return true;
}

/* Prints a cell, and raises `*most` to it. The baseline is a run with those probes. */
static bool print_cost(const struct workload *workload, const char *arch,
                       const struct counts *traced, const char *baseline, double *most,
                       GError **error)
{
    struct counts untraced;

    if (!count_rounds(workload, baseline, arch, &untraced, error) ||
        !((untraced.events == 0 && traced->events > 0) ||
          refuse(error, "%s logs the wrong events", workload->label))) {
        return false;
    }
    const double cost = (traced->instructions - untraced.instructions) / traced->events;

    printf(" %8.0f", cost);
    *most = MAX(*most, cost);
    return true;
}

static bool print_costs(const struct workload *workload, double *most, GError **error)
{
    struct counts traced[G_N_ELEMENTS(architectures)];
    double unbounded = 0;
    bool is_sound = true;

    printf("%-16s", workload->label);
    for (size_t i = 0; is_sound && i < G_N_ELEMENTS(architectures); i++) {
        is_sound = count_rounds(workload, workload->probes, architectures[i], &traced[i], error) &&
                   print_cost(workload, architectures[i], &traced[i], workload->idle_probes ?: "",
                              workload->has_budget ? most : &unbounded, error);
    }
    for (size_t i = 0; is_sound && workload->idle_probes && i < G_N_ELEMENTS(architectures); i++) {
        is_sound = print_cost(workload, architectures[i], &traced[i], "", &unbounded, error);
    }
    printf("\n");
    return is_sound;
}

static bool print_overhead(const struct workload *workload, GError **error)
{
    printf("%-16s", workload->label);
    for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++) {
        struct counts untraced;
        struct counts traced;

        if (!count_rounds(workload, "", architectures[i], &untraced, error) ||
            !count_rounds(workload, workload->probes, architectures[i], &traced, error)) {
            return false;
        }
        printf(" %7.1f%%", 100 * (traced.instructions / untraced.instructions - 1));
    }
    printf("\n");
    return true;
}

static bool measure(GError **error)
{
    bool is_sound = true;
    double most = 0;

    printf("Instructions for each event         from nothing\n");
    printf("%-16s %8s %8s %8s %8s\n", "", "x86", "x64", "x86", "x64");
    for (size_t i = 0; is_sound && i < G_N_ELEMENTS(workloads); i++) {
        is_sound = print_costs(&workloads[i], &most, error);
    }
    printf("Instructions added to a file copy\n");
    for (size_t i = 0; is_sound && i < G_N_ELEMENTS(copies); i++) {
        is_sound = print_overhead(&copies[i], error);
    }
    return is_sound &&
           (most <= (double)BUDGET ||
            refuse(error, "fs, disk or sched takes more than its budget of %d instructions",
                   BUDGET));
}

int main(void)
{
    return count_in_folder(measure);
}
