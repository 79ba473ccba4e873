#include "sim/scenario/writer.h"

GBytes *writer_snapshot(const struct writer *writer)
{
    const struct system *system = &writer->out->system;
    GByteArray *state = g_byte_array_new();

    g_byte_array_append(state, (const uint8_t *)writer->probes,
                        system->probes->len * sizeof(*writer->probes));
    g_byte_array_append(state, &(uint8_t){writer->has_controller}, 1);
    for (size_t i = 0; i < system->modules->len; i++) {
        const uint8_t flags[] = {
            g_ptr_array_find(writer->armed_modules, system_module(system, i), NULL) != 0,
            writer_is_resident(writer, system_module(system, i)),
        };

        g_byte_array_append(state, flags, sizeof(flags));
    }
    return g_byte_array_free_to_bytes(state);
}

void write_step(const struct writer *writer, const struct step *step, const struct module *module,
                const struct step *source)
{
    static const uint8_t zeros[PLAN_ALIGNMENT];
    GByteArray *plan = writer->out->plan;
    const struct compiled_step compiled = {plan->len, module, source};
    struct plan_step head = step->head;

    if (plan->len > WRITER_MAX_SIZE) {
        return;
    }
    g_byte_array_set_size(plan, plan->len + sizeof(head));
    for (size_t i = 0; i < PLAN_PART_COUNT; i++) {
        size_t size = 0;
        const void *bytes = step->parts[i] ? g_bytes_get_data(step->parts[i], &size) : zeros;

        head.parts[i] = (struct plan_span){(uint32_t)(plan->len - compiled.offset), (uint32_t)size};
        g_byte_array_append(plan, bytes, (unsigned)size);
        g_byte_array_append(plan, zeros, (unsigned)(align_up(size, PLAN_ALIGNMENT) - size));
    }
    head.size = (uint32_t)(plan->len - compiled.offset);
    memcpy(plan->data + compiled.offset, &head, sizeof(head));
    g_array_append_val(writer->out->steps, compiled);
    writer->out->most_visits++;
}

void write_with_part(const struct writer *writer, struct step step, enum plan_part part,
                     GBytes *bytes, const struct module *module, const struct step *source)
{
    step.parts[part] = bytes;
    write_step(writer, &step, module, source);
    g_bytes_unref(bytes);
}

struct step plain_step(enum plan_operation operation, union plan_operands operands,
                       enum plan_checks checks)
{
    return (struct step){.head = {.operation = operation, .operands = operands, .checks = checks}};
}

void write_plain(const struct writer *writer, enum plan_operation operation,
                 union plan_operands operands)
{
    const struct step step = plain_step(operation, operands, 0);

    write_step(writer, &step, NULL, NULL);
}

GBytes *guest_path(const char *folder, const struct module *module)
{
    g_autofree char *name = scenario_guest_name(module->file_name);
    g_autofree char *path = g_strconcat(folder, name, NULL);

    return step_text(path);
}
