/* The post-mortem as JSON. docs/post-mortem.md lists the members. */
#include "sim/inspect/names.h"
#include "sim/inspect/postmortem.h"
#include "sim/trace/print.h"

/* Takes `text`. */
static json_t *json_from_text(char *text)
{
    json_t *string = json_string(text);

    g_free(text);
    return string;
}

static json_t *describe_bugcheck(const struct notice_stopped *notice)
{
    const char *name = bugcheck_name(notice->code);

    return json_pack("{so ss s[oooo] so*}", "code", json_hex(notice->code), "name",
                     name ? name : "UNKNOWN", "parameters", json_hex(notice->parameters[0]),
                     json_hex(notice->parameters[1]), json_hex(notice->parameters[2]),
                     json_hex(notice->parameters[3]), "irql",
                     notice->irql != NOTICE_UNKNOWN_IRQL ? json_integer(notice->irql) : NULL);
}

static json_t *describe_fault(const struct system *system, const struct fault *fault)
{
    const struct cpu_event *event = &fault->event;

    return json_pack("{si so so so so so* so* sb ss*}", "vector", event->vector, "name",
                     json_from_text(event_name(event)), "ip", json_hex(fault->registers.ip),
                     "symbol", json_from_text(system_symbol(system, fault->registers.ip, false)),
                     "sp", json_hex(fault->registers.general[X86_RSP]), "error_code",
                     cpu_event_has_error_code(event) ? json_hex(event->error_code) : NULL,
                     "address", cpu_event_is(event, VECTOR_PF) ? json_hex(event->address) : NULL,
                     "delivered", fault->frame != 0, "obstacle", fault->obstacle);
}

static json_t *describe_registers(enum architecture arch, const struct cpu_registers *registers)
{
    json_t *object =
        json_pack("{so so so so}", arch == ARCH_X86 ? "eip" : "rip", json_hex(registers->ip),
                  arch == ARCH_X86 ? "eflags" : "rflags", json_hex(registers->flags), "cr2",
                  json_hex(registers->cr2), "cr3", json_hex(registers->cr3));

    for (unsigned i = 0; i < arch_register_count(arch); i++) {
        json_object_set_new(object, register_name(arch, i), json_hex(registers->general[i]));
    }
    return object;
}

typedef json_t *item_describer(const struct system *system, const GArray *items, size_t index);

static json_t *describe_frame(const struct system *system, const GArray *frames, size_t index)
{
    const struct frame *frame = stack_at(frames, index);

    return json_pack("{so so so so*}", "ip", json_hex(frame->ip), "sp", json_hex(frame->sp),
                     "symbol", json_from_text(frame_symbol(system, frame)), "vector",
                     frame->fault ? json_integer(frame->fault->event.vector) : NULL);
}

static json_t *describe_branch(const struct system *system, const GArray *branches, size_t index)
{
    const struct last_branch *branch = &g_array_index(branches, struct last_branch, index);

    return json_pack("{ss so so so so}", "kind", branch->kind, "from", json_hex(branch->from),
                     "from_symbol", json_from_text(system_symbol(system, branch->from, false)),
                     "to", json_hex(branch->to), "to_symbol",
                     json_from_text(system_symbol(system, branch->to, false)));
}

static json_t *describe_folded(const struct system *system, const GArray *items,
                               const GArray *folds, item_describer *describe)
{
    json_t *list = json_array();

    for (size_t i = 0; i < folds->len; i++) {
        const struct fold *fold = fold_at(folds, i);

        for (size_t offset = 0; offset < fold->length; offset++) {
            json_t *item = describe(system, items, fold->first + offset);

            if (fold->repeats > 1 && offset == 0) {
                json_object_set_new(item, "cycle",
                                    json_pack("{sI sI}", "length", (json_int_t)fold->length,
                                              "repeats", (json_int_t)fold->repeats));
            }
            json_array_append_new(list, item);
        }
    }
    return list;
}

static json_t *describe_stack(const struct system *system, const struct folded_stack *stack)
{
    return json_pack("{ss so}", "owner", stack->owner, "frames",
                     describe_folded(system, stack->frames, stack->folds, describe_frame));
}

static json_t *describe_event(const struct system *system, struct log_event event)
{
    const struct trace_probe probe = probe_describe(system_probe(system, event.probe));
    g_autofree char *members = trace_json_members(&probe);
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    event.time = MIN(event.time, INT64_MAX); /* jansson's numbers are signed. */
    trace_print_json(out, &probe, members, &event);
    fclose(out);
    return json_loads(text, 0, NULL);
}

static json_t *describe_waits(const struct system *system, const GArray *waits)
{
    json_t *list = json_array();

    for (size_t i = 0; i < waits->len; i++) {
        json_array_append_new(list, wait_json(system, waits_at(waits, i)));
    }
    return list;
}

void postmortem_add_to_report(const struct postmortem *postmortem, json_t *report)
{
    const struct system *system = postmortem->evidence.system;
    json_t *faults = json_array();
    json_t *stacks = json_array();
    json_t *events = json_array();

    for (size_t i = 0; i < postmortem->chain->len; i++) {
        json_array_append_new(faults, describe_fault(system, chain_at(postmortem->chain, i)));
    }
    for (size_t i = 0; i < postmortem->stacks->len; i++) {
        json_array_append_new(stacks, describe_stack(system, postmortem_stack(postmortem, i)));
    }
    for (size_t i = 0; i < postmortem->last_events->len; i++) {
        json_array_append_new(events, describe_event(system, g_array_index(postmortem->last_events,
                                                                           struct log_event, i)));
    }
    json_object_update_new(
        report, json_pack("{si so* so so so* so so}", "cpu", (int)postmortem->cpu, "bugcheck",
                          postmortem->outcome == OUTCOME_BUGCHECK
                              ? describe_bugcheck(postmortem->evidence.notice)
                              : NULL,
                          "faults", faults, "registers",
                          describe_registers(system_arch(system), &postmortem->registers),
                          "instruction", instruction_json(&postmortem->instruction), "stacks",
                          stacks, "last_calls", events));
    if (postmortem->patch) {
        json_object_set_new(report, "unsafe_patch", patch_finding_json(postmortem->patch));
    }
    if (postmortem->branches) {
        json_object_set_new(report, "last_branches",
                            describe_folded(system, postmortem->branches, postmortem->branch_folds,
                                            describe_branch));
    }
    if (postmortem->waits) {
        json_object_set_new(report, "waits", describe_waits(system, postmortem->waits));
    }
}
