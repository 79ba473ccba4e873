/* The steps for probes, plugins and live dumps. */
#include "sim/scenario/read/steps.h"

/* Each spec becomes a step of its own. */
static void add_probe_steps(struct reader *reader, const struct draft *draft,
                            const struct node *specs, enum probe_purpose purpose)
{
    const struct node all = {.line = draft->item->line, .text = "::", .length = strlen("::")};
    const struct node *item;

    if (specs && !read_item(reader, specs, 0)) {
        reader_want(reader, specs, "a probe, or a list of them");
    }
    FOR_EACH_ITEM (item, reader, specs ?: &all) {
        struct step *step = step_new(draft->kind->operation);

        step->probe_use = read_probe(reader, item, purpose);
        draft_finish(reader, draft, step);
    }
}

void read_start_probes(struct reader *reader, const struct draft *draft)
{
    add_probe_steps(reader, draft, draft_require(reader, draft, "probes"), PROBE_STARTED);
}

void read_stop_probes(struct reader *reader, const struct draft *draft)
{
    add_probe_steps(reader, draft, draft_get(draft, "probes"), PROBE_STOPPED);
}

void read_remove_probes(struct reader *reader, const struct draft *draft)
{
    add_probe_steps(reader, draft, draft_get(draft, "probes"), PROBE_REMOVED);
}

void read_plugin_step(struct reader *reader, const struct draft *draft)
{
    struct step *step = step_new(draft->kind->operation);

    step->head.operands.file = read_image(reader, draft_require(reader, draft, "plugin"),
                                          IMAGE_PLUGIN, draft->kind->operation == PLAN_LOAD_PLUGIN);
    draft_finish(reader, draft, step);
}

void read_live_dump(struct reader *reader, const struct draft *draft)
{
    struct step *step = step_new(PLAN_LIVE_DUMP);

    step->head.operands.dump_code = (uint32_t)read_number(reader, draft_get(draft, "code"), 0,
                                                          UINT32_MAX, PLAN_LIVE_SYSTEM_DUMP);
    draft_finish(reader, draft, step);
}

void read_name_key(struct reader *reader, const struct node *node)
{
    struct scenario *scenario = reader->scenario;
    g_autoptr(GBytes) key = read_bytes(reader, node, NULL);

    scenario->hides_names = g_bytes_get_size(key) == sizeof(scenario->name_key);
    if (scenario->hides_names) {
        memcpy(scenario->name_key, g_bytes_get_data(key, NULL), sizeof(scenario->name_key));
    } else if (node) {
        reader_fail(reader, node->line, "'name-key' must have %d bytes", SIPHASH_KEY_SIZE);
    }
}

void read_switch_signature(struct reader *reader, const struct node *node)
{
    reader->scenario->switch_line = node ? node->line : 0;
    if (node && !pe_signature_parse(&reader->scenario->switch_signature, read_text(reader, node))) {
        reader_fail(reader, node->line,
                    "'switch-signature' must be %d to %d pairs of hex digits, with ?? between them "
                    "for any byte",
                    PE_SHORTEST_SIGNATURE, PE_LONGEST_SIGNATURE);
    }
}
