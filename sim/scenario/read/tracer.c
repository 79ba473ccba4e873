/* The steps that start, stop and remove probes. Each spec becomes a step of its own. */
#include "sim/scenario/read/steps.h"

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
