/*
 * From specs to the tracer's requests. The activities have the first numbers, and the patches the
 * rest.
 */
#include "cores/control/activities.h"
#include "cores/control/protocol.h"
#include "cores/patch/plan.h"
#include "cores/pe/linkage.h"
#include "cores/pe/map.h"
#include "cores/ports/win32/controller/controller.h"
#include "cores/ports/win32/symbols.h"
#include "cores/probe/fbt.h"

#define KERNEL_NAME L"ntoskrnl.exe"

enum {
    SWITCH_PROBE = ACTIVITY_COUNT + ACTIVITY_WAIT_FUNCTION_COUNT,
    PROBE_COUNT,
};

static const struct trace_probe *probe_of(uint32_t number)
{
    static const struct trace_probe silent = {"", "nt", .function = ACTIVITY_SWITCH_FUNCTION};

    if (number < ACTIVITY_COUNT) {
        return &activity_probes[number];
    }
    return number < SWITCH_PROBE ? &activity_wait_functions[number - ACTIVITY_COUNT] : &silent;
}

static uint8_t events_by(const struct spec *spec, uint32_t number)
{
    const struct trace_probe *probe = probe_of(number);

    return spec_matches(spec, probe->provider, probe->module, probe->function)
               ? spec->events & (FBT_ENTRY | (probe->has_return ? FBT_RETURN : 0))
               : 0;
}

/* Marks are always on. */
static uint8_t events_of(const struct options *options, uint32_t number)
{
    uint8_t events = number == ACTIVITY_MARK ? FBT_ENTRY : 0;

    for (uint32_t i = 0; i < options->spec_count; i++) {
        events |= events_by(&options->specs[i], number);
    }
    return events;
}

uint32_t count_kernel_probes(void)
{
    return PROBE_COUNT;
}

bool check_kernel_probes(const struct options *options)
{
    for (uint32_t i = 0; i < options->spec_count; i++) {
        uint32_t number = 0;

        while (number < PROBE_COUNT && events_by(&options->specs[i], number) == 0) {
            number++;
        }
        if (number == PROBE_COUNT) {
            return refuse(
                L"probe '%ls' matches nothing of fs, disk, net, kbd, sched, wait, proc and mark",
                options->spec_texts[i]);
        }
    }
    return true;
}

void describe_kernel_probes(const struct options *options, struct log_file *trace)
{
    for (uint32_t number = 0; number < PROBE_COUNT; number++) {
        struct trace_probe probe = *probe_of(number);

        probe.has_entry = events_of(options, number) & FBT_ENTRY;
        probe.has_return = events_of(options, number) & FBT_RETURN;
        log_file_add_probe(trace, &probe);
    }
}

/* ---- Patches. They are planned in the kernel's file; the tracer checks its code. ---- */

static void note_switch_function(void *rva, const char *name, uint32_t place)
{
    if (strcmp(name, ACTIVITY_SWITCH_FUNCTION) == 0) {
        *(uint32_t *)rva = place;
    }
}

static bool find_switch_function(const struct options *options, const struct pe_image *kernel,
                                 const wchar_t *path, uint32_t *rva)
{
    if (options->switch_signature.size == 0) {
        visit_functions(kernel, path, options->kernel_pdb, note_switch_function, rva);
        return *rva != 0 || refuse(L"sched needs SwapContext; give this kernel's PDB with "
                                   L"--kernel-pdb, or --switch-signature");
    }
    const size_t count = pe_signature_search(kernel, &options->switch_signature, rva);

    return count == 1 ||
           refuse(
               L"the signature matches %u places in the kernel's resident code, and must match one",
               (unsigned)count);
}

static uint8_t patch_events_of(const struct options *options, uint32_t number)
{
    if (number == SWITCH_PROBE) {
        return events_of(options, ACTIVITY_SWITCH) != 0 ? ACTIVITY_WATCH_SWITCH : 0;
    }
    const bool watches = events_of(options, ACTIVITY_WAIT_OBJECT) != 0 &&
                         strcmp(probe_of(number)->function, ACTIVITY_OBJECTS_FUNCTION) == 0;

    return events_of(options, number) | (watches ? ACTIVITY_WATCH_OBJECTS : 0);
}

static bool plan_patches(const struct options *options, const struct pe_image *kernel,
                         const wchar_t *path, struct tracer_arm *request)
{
    for (uint32_t number = ACTIVITY_COUNT; number < PROBE_COUNT; number++) {
        const bool has_registers = sizeof(void *) == sizeof(uint64_t);
        struct tracer_probe probe = {
            .number = number,
            .events = patch_events_of(options, number),
            .kind = TRACER_FBT,
            .register_arguments = has_registers,
            .stack_arguments = !has_registers,
        };
        uint32_t rva = pe_export_by_name(kernel, probe_of(number)->function);

        if (probe.events == 0) {
            continue;
        }
        if (number == SWITCH_PROBE && !find_switch_function(options, kernel, path, &rva)) {
            return false;
        }
        const enum patch_status status =
            rva != 0 ? patch_plan_alone(kernel, rva, &probe.site) : PATCH_UNDECODABLE;

        if (status == PATCH_OK) {
            request->probes[request->probe_count++] = probe;
        } else if (number == SWITCH_PROBE) {
            return refuse(L"SwapContext cannot be probed: %hs", patch_status_text(status));
        } else {
            warn(L"nt!%hs cannot be probed: %hs", probe_of(number)->function,
                 patch_status_text(status));
        }
    }
    return true;
}

static bool arm_patches(HANDLE tracer, const struct options *options)
{
    wchar_t folder[PATH_LENGTH];
    wchar_t path[PATH_LENGTH];
    struct pe_image stored;
    struct pe_image kernel;

    GetSystemDirectoryW(folder, COUNT_OF(folder));
    PRINT_WIDE_TO(path, L"%ls\\" KERNEL_NAME, folder);

    const struct mapped_file file = map_file(path);

    if (!file.bytes || pe_image_open(&stored, file.bytes, file.size, PE_LAYOUT_FILE) != PE_OK) {
        return refuse(L"%ls: cannot read the kernel; ntsimctl must be the build for this system",
                      path);
    }
    const size_t size = sizeof(struct tracer_arm) + PROBE_COUNT * sizeof(struct tracer_probe);
    struct tracer_arm *request = allocate(size);
    void *memory = allocate(stored.optional->image_size);

    pe_map_sections(&stored, memory);
    *request = (struct tracer_arm){KERNEL_NAME, stored.file->timestamp, stored.optional->image_size,
                                   TRACER_NOW, 0};

    const bool is_armed =
        pe_image_open(&kernel, memory, request->image_size, PE_LAYOUT_MAPPED) == PE_OK &&
        plan_patches(options, &kernel, path, request) &&
        ask_tracer(tracer, TRACER_ARM, request, size, L"patch the kernel");
    free(memory);
    free(request);
    unmap_file(file);
    return is_armed;
}

/* ---- Requests ---- */

bool arm_kernel_probes(HANDLE tracer, const struct options *options)
{
    static struct tracer_source sources[ACTIVITY_COUNT];
    size_t count = 0;
    bool has_patches = false;

    for (uint32_t number = 0; number < PROBE_COUNT; number++) {
        if (number >= ACTIVITY_COUNT) {
            has_patches |= patch_events_of(options, number) != 0;
        } else if (events_of(options, number) != 0) {
            sources[count++] =
                (struct tracer_source){number, events_of(options, number), TRACER_ACTIVITY,
                                       (uint16_t)number, .next_thread = options->next_thread};
        }
    }
    return (!has_patches || arm_patches(tracer, options)) &&
           ask_tracer(tracer, TRACER_ARM_SOURCES, sources, count * sizeof(*sources),
                      L"start the providers");
}

bool remove_kernel_probes(HANDLE tracer)
{
    uint32_t numbers[PROBE_COUNT];

    for (uint32_t number = 0; number < PROBE_COUNT; number++) {
        numbers[number] = number;
    }
    return ask_tracer(tracer, TRACER_REMOVE, numbers, sizeof(numbers), L"remove the probes");
}

bool repeat_rundown(HANDLE tracer, const struct options *options)
{
    static const enum activity told_again[] = {ACTIVITY_FS_ATTACH,       ACTIVITY_DISK_ATTACH,
                                               ACTIVITY_NET_ATTACH,      ACTIVITY_KBD_ATTACH,
                                               ACTIVITY_PROCESS_RUNDOWN, ACTIVITY_THREAD_RUNDOWN,
                                               ACTIVITY_IMAGE_RUNDOWN};
    struct tracer_events changes[COUNT_OF(told_again)][2];

    for (size_t i = 0; i < COUNT_OF(told_again); i++) {
        changes[i][0] = (struct tracer_events){told_again[i], 0};
        changes[i][1] = (struct tracer_events){told_again[i], events_of(options, told_again[i])};
    }
    return ask_tracer(tracer, TRACER_SET_EVENTS, changes, sizeof(changes), L"repeat the rundown");
}
