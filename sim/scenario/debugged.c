#include "sim/scenario/debugged.h"

#include "sim/base/text.h"

struct notice_stopped debugged_bugcheck(const struct kd_session *session)
{
    const struct kd_bugcheck *bugcheck = &session->bugcheck;
    struct notice_stopped notice = {NOTICE_BUGCHECK,
                                    bugcheck->cpu,
                                    bugcheck->code,
                                    NOTICE_UNKNOWN_IRQL,
                                    .ip = bugcheck->registers.ip,
                                    .flags = bugcheck->registers.flags};

    memcpy(notice.parameters, bugcheck->parameters, sizeof(notice.parameters));
    memcpy(notice.general, bugcheck->registers.general, sizeof(notice.general));
    return notice;
}

/* The first is the kernel. If the user has given drivers, the system's own are not to blame. */
void debugged_add_modules(struct system *system, const struct kd_session *session,
                          const struct machine_state *state, unsigned cpu)
{
    const bool has_own = system->modules->len != 0;

    for (size_t i = 0; i < session->modules->len; i++) {
        const struct kd_module *seen = &g_array_index(session->modules, struct kd_module, i);
        const struct module *known = system_module_at(system, seen->base);

        if ((known && !known->is_unloaded) || seen->size > MODULE_MAX_SIZE) {
            continue;
        }
        uint8_t *image = g_malloc0(align_up(seen->size, PAGE_SIZE));

        for (size_t offset = 0; offset < seen->size; offset += PAGE_SIZE) {
            memory_read(&state->memory, &state->cpus[cpu], seen->base + offset, image + offset,
                        PAGE_SIZE);
        }
        struct module *module =
            module_from_memory(i == 0 ? "nt" : seen->name, image, align_up(seen->size, PAGE_SIZE));

        if (module) {
            module->role =
                !has_own && text_has_extension(seen->name, ".sys") ? MODULE_DRIVER : MODULE_KERNEL;
            g_ptr_array_add(system->modules, module);
            system_note_load(system, module, seen->base);
        }
    }
}
