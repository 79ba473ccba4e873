/* Writing the plan that the guest's controller runs. */
#include "sim/scenario/scenario.h"

enum {
    /* The simulator drains the rings long before they fill; under QEMU a full ring makes a writer
     * wait. */
    LOG_SLOTS = 8192,
    TRACED_THREADS = 256,
    /* More calls than fit on the largest kernel stack, at 16 bytes each. */
    TRACED_DEPTH = 5120,
};

struct compiler {
    const struct system *system;
    GByteArray *plan;
    GArray *steps;
};

static void add_step(const struct compiler *compiler, enum plan_operation operation,
                     const struct module *module, const void *payload, size_t size)
{
    static const uint8_t zeros[PLAN_ALIGNMENT];
    const struct plan_step step = {operation, (uint32_t)size};
    const struct step_summary summary = {operation, module};

    g_byte_array_append(compiler->plan, (const uint8_t *)&step, sizeof(step));
    g_byte_array_append(compiler->plan, payload, (unsigned)size);
    g_byte_array_append(compiler->plan, zeros, (unsigned)(align_up(size, PLAN_ALIGNMENT) - size));
    g_array_append_val(compiler->steps, summary);
}

/* `name` is zeroed. A backslash would make the rest look like a path to NT. */
static void set_name(uint16_t name[TRACER_NAME_LENGTH], const struct module *module)
{
    g_autofree char *flat = g_strdelimit(g_strdup(module->file_name), "\\", '_');
    long length;
    g_autofree gunichar2 *wide = g_utf8_to_utf16(flat, -1, NULL, &length, NULL);

    memcpy(name, wide, (size_t)MIN(length, TRACER_NAME_LENGTH - 1) * sizeof(*name));
}

static void add_driver_step(const struct compiler *compiler, enum plan_operation operation,
                            size_t index)
{
    const struct module *module = system_module(compiler->system, index);
    struct plan_driver driver = {.file = (uint32_t)index - 1};

    set_name(driver.name, module);
    add_step(compiler, operation, module, &driver, sizeof(driver));
}

static void add_arm_step(const struct compiler *compiler, const struct module *module)
{
    const struct system *system = compiler->system;
    g_autofree struct tracer_arm *request =
        g_malloc0(sizeof(*request) + system->probes->len * sizeof(struct tracer_probe));

    set_name(request->module, module);
    request->timestamp = module->pe.file->timestamp;
    request->image_size = module->pe.optional->image_size;
    request->when = module->role == MODULE_KERNEL ? TRACER_NOW : TRACER_ON_LOAD;
    for (uint32_t number = 0; number < system->probes->len; number++) {
        const struct probe *probe = system_probe(system, number);

        if (probe->module == module) {
            request->probes[request->probe_count++] =
                (struct tracer_probe){number, probe->events, probe->site};
        }
    }
    if (request->probe_count != 0) {
        add_step(compiler, PLAN_ARM, module, request,
                 sizeof(*request) + request->probe_count * sizeof(struct tracer_probe));
    }
}

static void add_tracer_steps(const struct compiler *compiler, size_t index, bool unsafe_thunk)
{
    const struct system *system = compiler->system;
    const struct tracer_start start = {
        .flags = unsafe_thunk ? TRACER_UNSAFE_THUNK : 0,
        .slot_count = LOG_SLOTS,
        .thread_count = TRACED_THREADS,
        .depth = TRACED_DEPTH,
    };

    add_driver_step(compiler, PLAN_LOAD, index);
    add_step(compiler, PLAN_START_TRACER, system_module(system, index), &start, sizeof(start));

    /* The kernel's come last, so that they do not trace the arming of the others. */
    for (size_t i = system->modules->len; i-- > 0;) {
        add_arm_step(compiler, system_module(system, i));
    }
}

GBytes *scenario_compile(const struct scenario *scenario, const struct system *system,
                         GArray *steps)
{
    const struct compiler compiler = {system, g_byte_array_new(), steps};
    const struct plan_settle settle = {scenario->settle_milliseconds};

    g_byte_array_set_size(compiler.plan, sizeof(struct plan_header));
    for (size_t i = 1; i < system->modules->len; i++) {
        if (system_module(system, i)->role == MODULE_TRACER) {
            add_tracer_steps(&compiler, i, scenario->unsafe_thunk);
        } else {
            add_driver_step(&compiler, PLAN_LOAD, i);
        }
    }
    add_step(&compiler, PLAN_SETTLE, NULL, &settle, sizeof(settle));
    for (size_t i = system->modules->len - 1; system_module(system, i)->role == MODULE_DRIVER;
         i--) {
        add_driver_step(&compiler, PLAN_UNLOAD, i);
    }
    /* Whatever a driver has left behind gets the chance to run into its unmapped code. */
    add_step(&compiler, PLAN_SETTLE, NULL, &settle, sizeof(settle));

    const struct plan_header header = {PLAN_MAGIC, steps->len};
    memcpy(compiler.plan->data, &header, sizeof(header));
    return g_byte_array_free_to_bytes(compiler.plan);
}
