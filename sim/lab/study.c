#include "sim/lab/study.h"

#include "sim/base/file.h"
#include "sim/scenario/compile.h"
#include "sim/scenario/read.h"

#define PROBES       "probes"
#define EXTRA_PROBES "extra-probes"
#define PLUGINS      "plugins"

/* Every provider can probe it, so a spec with placeholders stays valid. */
static const struct candidate stand_in = {.module = "nt", .function = "NtClose"};

static void clear_candidate(void *data)
{
    const struct candidate *candidate = data;

    g_free(candidate->spec);
    g_free(candidate->module);
    g_free(candidate->function);
}

/* True if the draft had a placeholder. */
static bool hand_over(json_t *draft, const struct candidate *candidate)
{
    g_autofree char *rva = g_strdup_printf("0x%x", candidate->rva);
    unsigned count = draft_replace(draft, "{rva}", rva);

    count += draft_replace(draft, "{module}", candidate->module);
    return count + draft_replace(draft, "{function}", candidate->function) != 0;
}

/* ---- The draft ---- */

static bool draft_images(struct study *study, const char *const *files, enum architecture *arch,
                         GError **error)
{
    study->path = g_strdup("scenario");
    study->draft = json_object();
    for (const char *const *file = files; *file; file++) {
        struct module *module = module_open(*file, MODULE_ANY, error);

        if (!module) {
            return false;
        }
        const char *key = module_is_user(module) ? "programs" : "drivers";

        *arch = *arch == ARCH_COUNT ? module->arch : *arch;
        module_free(module);
        if (!json_object_get(study->draft, key)) {
            json_object_set_new(study->draft, key, json_array());
        }
        if (json_array_append_new(json_object_get(study->draft, key),
                                  draft_text_new(*file, strlen(*file))) != 0) {
            return refuse(error, "%s: a scenario can name only a path that is UTF-8", *file);
        }
    }
    return true;
}

/* Reads a draft as it will run. */
static struct scenario *read_draft(const struct study *study, GError **error)
{
    g_autoptr(json_t) draft = json_deep_copy(study->draft);

    hand_over(draft, &stand_in);

    g_autoptr(GBytes) text = draft_write(draft);
    struct scenario *scenario = scenario_read_text(study->path, text, NULL, error);

    if (!scenario && study->hands_over) {
        g_prefix_error(error, "as written out with its placeholders filled in, ");
    }
    return scenario;
}

static bool draft_file(struct study *study, const char *path, enum architecture *arch,
                       GError **error)
{
    struct scenario_outline outline;

    study->path = g_strdup(path);
    if (!scenario_read_outline(path, &outline, error)) {
        return false;
    }
    if (*arch == ARCH_COUNT && outline.arch_count != 0) {
        *arch = outline.archs[0];
    }
    study->draft = draft_read(path, *arch == ARCH_COUNT ? ARCH_X64 : *arch, error);
    if (!study->draft) {
        return false;
    }
    g_autoptr(json_t) copy = json_deep_copy(study->draft);
    g_autoptr(GPtrArray) read = g_ptr_array_new_with_free_func((GDestroyNotify)scenario_free);

    /* Where it can be read as it is, errors have the file's own lines. */
    study->hands_over = hand_over(copy, &stand_in);
    if (!study->hands_over &&
        !scenario_read(path, *arch == ARCH_COUNT ? NULL : arch, read, error)) {
        return false;
    }
    if (*arch != ARCH_COUNT) {
        return true;
    }
    struct scenario *scenario = read_draft(study, error); /* Its images tell. */

    if (!scenario) {
        return false;
    }
    *arch = scenario->arch;
    scenario_free(scenario);
    json_decref(study->draft);
    study->draft = draft_read(path, *arch, error);
    return study->draft != NULL;
}

/* A single value stands for a list of one. It goes last, so that it moves no other key's line. */
static void put_list_last(json_t *draft, const char *key)
{
    json_t *probes = json_object_get(draft, key);
    json_t *list = json_is_array(probes) ? json_incref(probes) : json_array();

    if (draft_text(probes) && strchr(draft_text(probes), ':')) { /* and so is not null */
        json_array_append(list, probes);
    }
    json_object_del(draft, key);
    json_object_set_new(draft, key, list);
}

/* An option takes the place of the file's key, but adds to its plugins. */
static void apply_options(json_t *draft, json_t *keys)
{
    g_autoptr(json_t) own = json_incref(json_object_get(draft, PLUGINS));
    json_t *added = json_object_get(keys, PLUGINS);

    json_object_update(draft, keys);
    if (own && added) {
        json_t *all = json_is_array(own) ? json_incref(own) : json_pack("[O]", own);

        json_array_extend(all, added);
        json_object_set_new(draft, PLUGINS, all);
    }
}

/* ---- The candidates ---- */

/* A star in a C++ name must not match other functions. */
static char *exact_spec(const struct probe *probe, uint32_t events)
{
    static const char *const kinds[] = {
        [FBT_ENTRY] = ":entry", [FBT_RETURN] = ":return", [FBT_ENTRY | FBT_RETURN] = ""};
    g_autofree char *name = probe_name(probe);
    GString *spec = g_string_new(name);

    if (strchr(name, '*') && probe->kind != TRACER_ETW) {
        g_string_replace(spec, "[", "[[]", 0);
        g_string_replace(spec, "*", "[*]", 0);
    }
    g_string_append(
        spec, probe->kind == TRACER_TP_PLACE || probe->kind == TRACER_ETW ? "" : kinds[events]);
    return g_string_free(spec, FALSE);
}

/* Functions with one name share a spec, but each can be handed over. */
static void add_candidate(struct study *study, GHashTable *seen, const struct probe *probe,
                          uint32_t events, const char *key)
{
    g_autofree char *spec = exact_spec(probe, events);
    const uint32_t rva = probe->site.function;

    if (g_hash_table_add(seen,
                         g_strdup_printf("%s %s %x", key, spec, study->hands_over ? rva : 0))) {
        const struct candidate candidate = {g_steal_pointer(&spec), g_strdup(probe->module->name),
                                            g_strdup(probe->function), rva, key};

        g_array_append_val(study->candidates, candidate);
    }
}

/* True if steps or counts would act on a probe of `probes`, which they do not on an option's. */
static bool chooses_among_probes(const struct scenario *scenario)
{
    for (size_t use = 0; use < scenario->probe_uses->len; use++) {
        if (scenario_probe(scenario, use)->purpose > PROBE_FROM_START) {
            return true;
        }
    }
    return false;
}

static void add_candidates(struct study *study, const struct compilation *compilation,
                           bool takes_files_probes)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const bool keeps_apart = chooses_among_probes(compilation->scenario);

    for (size_t i = 0; i < compilation->matches->len; i++) {
        const struct probe_use *use = scenario_probe(compilation->scenario, i);
        const struct probe_match *match = compilation_match(compilation, i);
        const bool is_taken =
            use->purpose <= PROBE_FROM_START && (use->line == 0 || takes_files_probes);
        const char *key = use->purpose == PROBE_FROM_OPTION && keeps_apart ? EXTRA_PROBES : PROBES;

        for (size_t j = 0; is_taken && j < match->numbers->len; j++) {
            const uint32_t number = g_array_index(match->numbers, uint32_t, j);

            add_candidate(study, seen, system_probe(&compilation->system, number), match->events,
                          key);
        }
    }
}

static bool find_candidates(struct study *study, const struct study_request *request,
                            GError **error)
{
    struct scenario *scenario = read_draft(study, error);
    struct compilation compilation;

    if (!scenario) {
        return false;
    }
    for (const char *const *spec = request->specs; spec && *spec; spec++) {
        scenario_add_probe(scenario, *spec, PROBE_FROM_OPTION, 0);
    }
    const bool is_sound = compilation_init(&compilation, scenario, study->guest_folder, error);

    if (is_sound) {
        add_candidates(study, &compilation, request->takes_files_probes);
    }
    study->inputs = scenario_inputs(scenario);
    compilation_clear(&compilation);
    scenario_free(scenario);
    return is_sound;
}

bool study_init(struct study *study, const struct study_request *request, GError **error)
{
    const char *const *files = request->files;
    enum architecture arch = request->arch ? *request->arch : ARCH_COUNT;

    *study = (struct study){
        .guest_folder = g_strdup(request->guest_folder),
        .candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate)),
    };
    g_array_set_clear_func(study->candidates, clear_candidate);
    if (!(scenario_is_file(files[0]) ? draft_file(study, files[0], &arch, error)
                                     : draft_images(study, files, &arch, error))) {
        return false;
    }
    study->arch = arch;
    json_object_set_new(study->draft, "arch", json_string(arch_name(arch)));
    apply_options(study->draft, request->keys);
    put_list_last(study->draft, PROBES);
    put_list_last(study->draft, EXTRA_PROBES);
    if (!find_candidates(study, request, error)) {
        return false;
    }
    if (request->takes_files_probes) {
        json_array_clear(json_object_get(study->draft, PROBES));
        json_array_clear(json_object_get(study->draft, EXTRA_PROBES));
    }
    return true;
}

void study_clear(struct study *study)
{
    g_free(study->path);
    g_free(study->guest_folder);
    json_decref(study->draft);
    g_clear_pointer(&study->candidates, g_array_unref);
    g_strfreev(study->inputs);
}

json_t *study_draft_with(const struct study *study, const unsigned *indexes, size_t count)
{
    json_t *draft = json_deep_copy(study->draft);

    for (size_t i = 0; i < count; i++) {
        const struct candidate *candidate = study_candidate(study, indexes[i]);

        if (study->hands_over) {
            hand_over(draft, candidate);
        } else {
            json_array_append_new(json_object_get(draft, candidate->key),
                                  json_string(candidate->spec));
        }
    }
    return draft;
}

/* ---- Saving ---- */

/* The way from one folder to another. Both exist, and `..` leaves a link by its target. */
static char *relative_path(const char *from, const char *to)
{
    g_autofree char *real_from = realpath(from, NULL);
    g_autofree char *real_to = realpath(to, NULL);
    g_auto(GStrv) here = g_strsplit(real_from ?: "", "/", 0);
    g_auto(GStrv) there = g_strsplit(real_to ?: "", "/", 0);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    size_t common = 0;

    while (here[common] && g_strcmp0(here[common], there[common]) == 0) {
        common++;
    }
    for (size_t i = common; here[i] && *here[i]; i++) {
        g_strv_builder_add(builder, "..");
    }
    g_strv_builder_addv(builder, (const char **)there + common);

    g_auto(GStrv) parts = g_strv_builder_end(builder);
    return g_build_filenamev(parts);
}

static void drop_if_empty(json_t *draft, const char *key)
{
    if (json_array_size(json_object_get(draft, key)) == 0) {
        json_object_del(draft, key);
    }
}

bool study_save(const struct study *study, json_t *draft, const char *description, const char *path,
                GError **error)
{
    g_autofree char *folder =
        scenario_folder(study->path, draft_text(json_object_get(draft, "folder")), study->arch);
    g_autofree char *home = g_path_get_dirname(path ?: "");
    g_autofree char *way = relative_path(home, folder);
    g_autoptr(json_t) saved = json_pack("{ss}", "description", description);

    json_object_del(draft, "folder");
    if (*way != '\0' &&
        json_object_set_new(saved, "folder", draft_text_new(way, strlen(way))) != 0) {
        return refuse(error, "%s: a scenario can name only a path that is UTF-8", way);
    }
    json_object_update_missing(saved, draft);
    drop_if_empty(saved, PROBES);
    drop_if_empty(saved, EXTRA_PROBES);

    g_autoptr(GBytes) text = draft_write(saved);
    FILE *file = path ? file_create(path, error) : stdout;

    if (!file) {
        return false;
    }
    fwrite(g_bytes_get_data(text, NULL), 1, g_bytes_get_size(text), file);
    return !path || file_close(file, path, error);
}
