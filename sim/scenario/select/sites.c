/* Making the probes of a module. Specs share a probe, but no two probes share a byte of code. */
#include "cores/probe/tp_site.h"
#include "sim/inspect/boundaries.h"
#include "sim/inspect/refusal.h"
#include "sim/inspect/site.h"
#include "sim/scenario/select/tally.h"

/* Whose a byte of code is. */
struct claim {
    uint32_t number;
    const struct tally *tally; /* the first that asked for the probe */
};

struct selection {
    struct compilation *compilation;
    struct module *module;
    const GPtrArray *tallies;
    GHashTable *claims; /* by RVA */
    bool unloads_tracer;
    const struct function *function;
};

/* What one tally wants in the function at hand. */
struct wish {
    struct tally *tally;
    const char *name;
    enum tracer_kind kind;
    uint32_t offset;
    uint8_t watch; /* If it is not 0, that is all that the tally wants. */
};

static struct probe *probe_at(const struct selection *selection, size_t number)
{
    return system_probe(&selection->compilation->system, number);
}

static void skip(const struct selection *selection, const struct wish *wish, const char *reason)
{
    struct tally *tally = wish->tally;

    if (tally->skipped++ == 0) {
        g_autofree char *offset = g_strdup_printf("+0x%x", wish->offset);

        tally->first_refusal =
            g_strdup_printf("%s!%s%s cannot be probed: %s", selection->module->name, wish->name,
                            tally->spec->place == PROBE_AT_FUNCTION ? "" : offset, reason);
    }
}

static const struct claim *find_claim(const struct selection *selection, uint32_t rva, size_t size)
{
    const struct claim *claim = NULL;

    for (size_t i = 0; !claim && i < size; i++) {
        claim = g_hash_table_lookup(selection->claims, GSIZE_TO_POINTER(rva + i));
    }
    return claim;
}

static void give_way(const struct selection *selection, const struct wish *wish,
                     const struct claim *claim)
{
    g_autofree char *reason =
        g_strdup_printf("'%s' has put another probe on its bytes", claim->tally->spec->text);

    wish->tally->gave_way++;
    skip(selection, wish, reason);
}

/* A place on a function's first instruction counts the entries of a probe on its calls. */
static bool can_share(const struct selection *selection, const struct wish *wish,
                      const struct claim *claim)
{
    const enum tracer_kind kind = probe_at(selection, claim->number)->kind;

    if (kind == TRACER_TP_PLACE && wish->kind == TRACER_TP_CALL) {
        /* That leaves out jumps back to the start, and an option must not change a file's count. */
        return tally_is_option(claim->tally) || !tally_is_option(wish->tally);
    }
    return (kind == TRACER_FBT) == (wish->kind == TRACER_FBT);
}

static void join(const struct selection *selection, const struct wish *wish, uint32_t number)
{
    struct tally *tally = wish->tally;
    struct probe *probe = probe_at(selection, number);

    if (wish->watch != 0) {
        probe->watches |= wish->watch;
        return;
    }
    if (wish->kind != TRACER_TP_PLACE) {
        probe->kind = wish->kind;
        probe->arguments = function_arguments(selection->module, selection->function);
    }
    /* The events go by the provider that says most about them. */
    if (!probe->provider || tally_provider(tally)->has_function) {
        probe->provider = tally_provider(tally)->name;
    }
    probe->events |= wish->kind == TRACER_TP_PLACE ? FBT_ENTRY : tally->match.events;
    g_array_append_val(tally->match.numbers, number);
}

/* True if a tally with this purpose takes the probe. */
static bool is_used(const struct selection *selection, const struct probe *probe,
                    enum probe_purpose purpose)
{
    for (size_t i = 0; i < selection->tallies->len; i++) {
        const struct tally *tally = selection->tallies->pdata[i];

        if (tally->use->purpose == purpose && tally_chooses(tally, probe, selection->function)) {
            return true;
        }
    }
    return false;
}

static bool comes_and_goes(const struct selection *selection, const struct probe *probe)
{
    return is_used(selection, probe, PROBE_STARTED) &&
           (selection->unloads_tracer || is_used(selection, probe, PROBE_REMOVED));
}

static void add_probe(const struct selection *selection, const struct wish *wish)
{
    struct compilation *compilation = selection->compilation;
    const struct claim own = {compilation->system.probes->len, wish->tally};
    struct probe probe = {
        .module = selection->module,
        .function = wish->name,
        .kind = wish->kind,
        .offset = wish->offset,
        .site.function = selection->function->rva + wish->offset,
    };
    const bool is_live = wish->watch != 0 || comes_and_goes(selection, &probe);
    const struct site_conditions conditions = {
        .may_be_running = is_live,
        .is_far = compilation->scenario->far_tracer,
        .gateway = g_hash_table_lookup(compilation->gateways, selection->module),
    };
    const char *refusal =
        wish->kind == TRACER_FBT
            ? site_plan(selection->module, selection->function, conditions, &probe.site)
            : tp_plan(&selection->module->pe, probe.site.function, &probe.site);

    if (refusal) {
        skip(selection, wish, refusal);
        return;
    }
    /* A tracepoint on an instruction that has moved to a stub would never be hit. */
    const size_t size = wish->kind == TRACER_FBT ? probe.site.displaced : 1;
    const struct claim *other = find_claim(selection, probe.site.function, size);

    if (other) {
        give_way(selection, wish, other);
        return;
    }
    for (size_t i = 0; i < size; i++) {
        g_hash_table_insert(selection->claims, GSIZE_TO_POINTER(probe.site.function + i),
                            g_memdup2(&own, sizeof(own)));
    }
    g_array_append_val(compilation->system.probes, probe);
    g_array_append_val(compilation->is_live, is_live);
    join(selection, wish, own.number);
}

static void grant(const struct selection *selection, const struct wish *wish, const char *refusal)
{
    const struct claim *claim = find_claim(selection, selection->function->rva + wish->offset, 1);

    if (refusal) {
        skip(selection, wish, refusal);
    } else if (!claim) {
        add_probe(selection, wish);
    } else if (can_share(selection, wish, claim)) {
        join(selection, wish, claim->number);
    } else {
        give_way(selection, wish, claim);
    }
}

/* A function whose return cannot be followed still shows that it was entered, as a hit. */
static void grant_call(const struct selection *selection, struct wish wish)
{
    const char *of_return = refusal_of_return(selection->module, selection->function);
    const char *refusal = refusal_of_offset(selection->module, selection->function, 0);

    wish.kind = of_return ? TRACER_TP_PLACE : TRACER_TP_CALL;
    grant(selection, &wish, refusal || wish.tally->spec->wants_entry ? refusal : of_return);
}

static void grant_every_instruction(const struct selection *selection, struct wish wish)
{
    const struct function *function = selection->function;
    g_autoptr(GArray) offsets = function_boundaries(selection->module, function);

    if (offsets->len == 0) {
        grant(selection, &wish, refusal_of_offset(selection->module, function, 0));
    }
    for (size_t i = 0; i < offsets->len; i++) {
        wish.offset = g_array_index(offsets, uint32_t, i);
        grant(selection, &wish,
              refusal_of_tracepoint(selection->module, function->rva + wish.offset));
    }
}

/* For an offset between two instructions' starts, the reason names them. */
static void grant_offset(const struct selection *selection, struct wish wish)
{
    const struct function *function = selection->function;
    const uint32_t offset = wish.tally->spec->offset;
    const char *refusal = refusal_of_offset(selection->module, function, offset);
    g_autoptr(GArray) offsets = function_boundaries(selection->module, function);
    g_autofree char *advice = NULL;
    size_t next = 0;

    while (next < offsets->len && g_array_index(offsets, uint32_t, next) <= offset) {
        next++;
    }
    if (refusal && next != 0 && g_array_index(offsets, uint32_t, next - 1) != offset) {
        const uint32_t before = g_array_index(offsets, uint32_t, next - 1);

        advice = next == offsets->len
                     ? g_strdup_printf("%s; its last instruction is at +0x%x", refusal, before)
                     : g_strdup_printf("%s; the nearest are at +0x%x and +0x%x", refusal, before,
                                       g_array_index(offsets, uint32_t, next));
    }
    wish.offset = offset;
    grant(selection, &wish, advice ?: refusal);
}

/* The function's probes start at `first`. */
static void serve(const struct selection *selection, struct tally *tally, uint32_t first)
{
    const enum mechanism mechanism = tally_provider(tally)->mechanism;
    const struct wish wish = {
        .tally = tally,
        .name = tally_name_for(tally, mechanism, selection->module, selection->function),
        .kind = mechanism == MECHANISM_HOTPATCH ? TRACER_FBT : TRACER_TP_PLACE,
    };
    const uint8_t watch =
        tally_watch_of(selection->compilation, tally, selection->module, selection->function);

    if (watch != 0) {
        grant(selection,
              &(struct wish){tally, function_name(selection->function), TRACER_FBT, .watch = watch},
              NULL);
    }
    if (!wish.name) {
        return;
    }
    if (mechanism == MECHANISM_SERVICE_CALLBACK) {
        select_service(selection->compilation, tally, wish.name, selection->function->rva, first);
    } else if (mechanism == MECHANISM_HOTPATCH) {
        grant(selection, &wish, NULL);
    } else if (tally->spec->place == PROBE_AT_FUNCTION) {
        grant_call(selection, wish);
    } else if (tally->spec->place == PROBE_AT_OFFSET) {
        grant_offset(selection, wish);
    } else {
        grant_every_instruction(selection, wish);
    }
}

static void offer(const struct selection *selection, struct tally *tally, uint32_t first)
{
    for (uint32_t number = first; number < selection->compilation->system.probes->len; number++) {
        if (tally_chooses(tally, probe_at(selection, number), selection->function)) {
            g_array_append_val(tally->match.numbers, number);
        }
    }
}

/* Who is served first gets the bytes. Those that only choose come when all probes are made. */
static int compare_ranks(const void *left_place, const void *right_place)
{
    const struct tally *left = *(const struct tally *const *)left_place;
    const struct tally *right = *(const struct tally *const *)right_place;

    return tally_asks(right) - tally_asks(left)
               ?: tally_is_option(left) - tally_is_option(right)
               ?: tally_is_exact(right) - tally_is_exact(left)
               ?: (int)tally_provider(left)->mechanism - (int)tally_provider(right)->mechanism;
}

void select_sites(struct compilation *compilation, struct module *module, GPtrArray *tallies)
{
    const GPtrArray *functions = module_functions(module)->functions;
    g_autoptr(GHashTable) claims = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct selection selection = {
        .compilation = compilation,
        .module = module,
        .tallies = tallies,
        .claims = claims,
        .unloads_tracer = scenario_find_step(compilation->scenario, PLAN_UNLOAD_TRACER) != NULL,
    };

    g_ptr_array_sort(tallies, compare_ranks);
    for (size_t i = 0; i < functions->len; i++) {
        const uint32_t first = compilation->system.probes->len;

        selection.function = functions->pdata[i];
        for (size_t j = 0; j < tallies->len; j++) {
            struct tally *tally = tallies->pdata[j];

            if (tally_asks(tally)) {
                serve(&selection, tally, first);
            } else {
                offer(&selection, tally, first);
            }
        }
    }
}
