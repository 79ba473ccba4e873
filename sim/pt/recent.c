#include "sim/pt/recent.h"

#include "sim/pt/branches.h"

enum {
    SHOWN = 24,
    CONSIDERED = 4096, /* before loops are folded */
};

struct search {
    const struct postmortem *postmortem;
    GArray *branches; /* of struct last_branch */
    size_t end;       /* behind the latest that leads into the stop, or 0 */
};

/* True for a branch that comes no later than the key fault, or else that calls for the stop. */
static bool is_stop(const struct search *search, const struct pt_branch *branch)
{
    static const char *const functions[] = {"KeBugCheckEx", "KiStopSystem"};
    const struct postmortem *postmortem = search->postmortem;
    const struct system *system = postmortem->evidence.system;

    if (postmortem->key_fault) {
        return branch->time <= postmortem->key_fault->when.tsc;
    }
    const struct location target = system_locate(system, branch->to, false);

    for (size_t i = 0; target.module == system_module(system, 0) && i < COUNT_OF(functions); i++) {
        if (branch->kind == PT_CALL && g_strcmp0(target.function, functions[i]) == 0) {
            return true;
        }
    }
    return false;
}

static void on_branch(void *context, const struct pt_branch *branch)
{
    struct search *search = context;
    const struct last_branch kept = {pt_branch_kind_name(branch->kind), branch->from, branch->to};

    if (branch->kind < PT_START && branch->to != 0) {
        g_array_append_val(search->branches, kept);
        search->end = is_stop(search, branch) ? search->branches->len : search->end;
    }
}

/* Keeps as many of the newest as show in SHOWN lines. */
static void fold(struct postmortem *postmortem, const GArray *all, size_t end)
{
    const size_t start = end - MIN(end, CONSIDERED);
    const struct last_branch *branches = &g_array_index(all, struct last_branch, start);
    g_autofree uint64_t *keys = g_new(uint64_t, end - start);

    for (size_t i = 0; i < end - start; i++) {
        keys[i] = branches[i].from ^ __builtin_bswap64(branches[i].to);
    }
    GArray *folds = fold_cycles(keys, end - start);
    guint first = folds->len;

    for (size_t lines = 0; first > 0 && lines < SHOWN; lines += fold_at(folds, --first)->length) {
    }
    postmortem->branch_folds = g_array_remove_range(folds, 0, first);
    postmortem->branches = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(*branches)),
                                               branches, (guint)(end - start));
}

void pt_find_last_branches(struct postmortem *postmortem, const GByteArray *trace,
                           struct ipt_clock_rates rates, const struct code_history *history)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct last_branch));
    g_autoptr(pt_code_t) code = pt_code_new();
    g_autoptr(pt_decoder_t) decoder = pt_decoder_new(code, NULL);
    struct search search = {postmortem, all, 0};
    struct pt_branches branches = {.decoder = decoder, .on_branch = on_branch, .context = &search};
    const struct pt_visitor visitor = pt_decoder_visitor(decoder);

    code->history = history;
    decoder->sink = pt_branches_sink(&branches);
    pt_visit_ring(&visitor, &(struct pt_piece){.rates = rates}, trace->data, trace->len,
                  trace->len);
    if (all->len != 0) {
        fold(postmortem, all, search.end ?: all->len);
    }
}
