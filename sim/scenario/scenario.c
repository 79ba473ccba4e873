#include "sim/scenario/scenario.h"

#include <math.h>

#include "sim/base/file.h"
#include "sim/base/text.h"

#define DEFAULT_INSTRUCTIONS 10000000000ULL

enum {
    DEFAULT_SETTLE_MILLISECONDS = 5000,
    PER_MILLION_IN_A_PERCENT = 10000,
};

static void clear_image(void *image)
{
    g_free(((struct image *)image)->path);
}

static void clear_probe_use(void *use)
{
    g_free(((struct probe_use *)use)->spec);
}

static GArray *new_array(unsigned element_size, GDestroyNotify clear)
{
    GArray *array = g_array_new(FALSE, FALSE, element_size);

    g_array_set_clear_func(array, clear);
    return array;
}

struct scenario *scenario_new(void)
{
    const struct scenario scenario = {
        .images = new_array(sizeof(struct image), clear_image),
        .probe_uses = new_array(sizeof(struct probe_use), clear_probe_use),
        .setup = g_ptr_array_new_with_free_func((GDestroyNotify)step_free),
        .steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_free),
        .data_paths = g_ptr_array_new_with_free_func(g_free),
        .expect.prints = expected_prints_new(),
        .debug = true,
        .settle = (uint64_t)DEFAULT_SETTLE_MILLISECONDS * TIME_UNITS_PER_MILLISECOND,
        .disturbances = DISTURB_ALL,
        .cpu_count = 1,
        .max_instructions = DEFAULT_INSTRUCTIONS,
    };

    return g_memdup2(&scenario, sizeof(scenario));
}

void scenario_free(struct scenario *scenario)
{
    g_array_unref(scenario->expect.prints);
    g_free(scenario->expect.cause);
    g_ptr_array_unref(scenario->data_paths);
    g_ptr_array_unref(scenario->steps);
    g_ptr_array_unref(scenario->setup);
    g_array_unref(scenario->probe_uses);
    g_array_unref(scenario->images);
    g_free(scenario->path);
    g_free(scenario);
}

struct scenario *scenario_from_files(const char *const *paths)
{
    struct scenario *scenario = scenario_new();

    for (; *paths; paths++) {
        enum image_mode mode = IMAGE_EITHER_MODE;

        if (text_has_extension(*paths, ".sys")) {
            mode = IMAGE_KERNEL_MODE;
        } else if (text_has_extension(*paths, ".exe")) {
            mode = IMAGE_USER_MODE;
        }
        scenario_add_image(scenario, *paths, mode, 0);
    }
    return scenario;
}

void scenario_add_image(struct scenario *scenario, const char *path, enum image_mode mode,
                        unsigned line)
{
    const struct image image = {g_strdup(path), mode, line};

    g_array_append_val(scenario->images, image);
}

/* Adds it if it is not there. */
static uint32_t index_of_image(struct scenario *scenario, const char *path, enum image_mode mode)
{
    uint32_t index = 0;

    while (index < scenario->images->len &&
           !file_is_same(path, scenario_image(scenario, index)->path)) {
        index++;
    }
    if (index == scenario->images->len) {
        scenario_add_image(scenario, path, mode, 0);
    }
    return index;
}

void scenario_name_plugin(struct scenario *scenario, const char *path)
{
    const uint32_t index = index_of_image(scenario, path, IMAGE_PLUGIN);

    g_array_index(scenario->images, struct image, index).mode = IMAGE_PLUGIN;
}

void scenario_name_extension(struct scenario *scenario, const char *path)
{
    scenario->extension_choice = EXTENSION_NAMED;
    scenario->extension = index_of_image(scenario, path, IMAGE_KERNEL_MODE);
}

bool scenario_has_plugins(const struct scenario *scenario)
{
    for (size_t i = 0; i < scenario->images->len; i++) {
        if (scenario_image(scenario, i)->mode == IMAGE_PLUGIN) {
            return true;
        }
    }
    return false;
}

void scenario_add_probe(struct scenario *scenario, const char *spec, enum probe_purpose purpose,
                        unsigned line)
{
    const struct probe_use use = {.spec = g_strdup(spec), .purpose = purpose, .line = line};

    g_array_append_val(scenario->probe_uses, use);
}

const struct step *scenario_find_step(const struct scenario *scenario,
                                      enum plan_operation operation)
{
    for (size_t i = 0; i < scenario->steps->len; i++) {
        const struct step *step = scenario->steps->pdata[i];

        if (step->head.operation == operation) {
            return step;
        }
    }
    return NULL;
}

bool scenario_makes_requests(const struct scenario *scenario)
{
    for (size_t i = 0; i < scenario->steps->len; i++) {
        const struct step *step = scenario->steps->pdata[i];

        if (plan_is_request(step->head.operation)) {
            return true;
        }
    }
    return false;
}

char **scenario_inputs(const struct scenario *scenario)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();

    if (scenario->path) {
        g_strv_builder_add(paths, scenario->path);
    }
    for (size_t i = 0; i < scenario->images->len; i++) {
        g_strv_builder_add(paths, scenario_image(scenario, i)->path);
    }
    for (size_t i = 0; i < scenario->data_paths->len; i++) {
        g_strv_builder_add(paths, scenario->data_paths->pdata[i]);
    }
    return g_strv_builder_end(paths);
}

char *scenario_guest_name(const char *path)
{
    g_autofree char *file_name = g_path_get_basename(path);
    char *name = g_strdelimit(text_printable(file_name), "\\:*?\"<>|", '_');

    if (strlen(name) >= TRACER_NAME_LENGTH) {
        *g_utf8_find_prev_char(name, name + TRACER_NAME_LENGTH) = '\0';
    }
    return name;
}

bool scenario_parse_failures(const char *text, struct plan_failures *failures, GError **error)
{
    uint64_t nth;
    char *end;
    const double percent = g_ascii_strtod(text, &end);

    if (text_to_number(text, 1, UINT32_MAX, &nth)) {
        *failures = (struct plan_failures){.nth = (uint32_t)nth};
        return true;
    }
    if (g_ascii_isdigit(*text) && strcmp(end + strspn(end, " "), "%") == 0 && percent <= 100) {
        *failures = (struct plan_failures){
            .per_million =
                (uint32_t)fmax(round(percent * (double)PER_MILLION_IN_A_PERCENT), percent > 0)};
        return true;
    }
    return refuse(error,
                  "'%s' is neither the number of the allocation to fail, as in 3, nor the chance "
                  "for each, as in 2.5%%",
                  text);
}

bool scenario_parse_disturbances(const char *text, unsigned *disturbances, GError **error)
{
    static const GDebugKey names[] = {{"threads", DISTURB_THREADS}, {"paging", DISTURB_PAGING},
                                      {"nmis", DISTURB_NMIS},       {"unloads", DISTURB_UNLOADS},
                                      {"all", DISTURB_ALL},         {"none", 0}};
    g_auto(GStrv) words = g_strsplit(*text ? text : " ", ",", -1);

    for (char **word = words; *word; word++) {
        size_t i = 0;

        while (i < COUNT_OF(names) && g_ascii_strcasecmp(g_strstrip(*word), names[i].key) != 0) {
            i++;
        }
        if (i == COUNT_OF(names)) {
            return refuse(error, "'%.80s' is not one of: threads, paging, nmis, unloads, all, none",
                          *word);
        }
        *disturbances |= names[i].value;
    }
    return true;
}

bool scenario_blame(const struct scenario *scenario, unsigned line, GError **error)
{
    if (line != 0) {
        g_prefix_error(error, "%s:%u: ", scenario->path, line);
    }
    return false;
}

struct step *step_new_run(const struct scenario *scenario, uint32_t image, const char *arguments)
{
    struct step *step = step_new(PLAN_RUN);
    g_autofree char *name = scenario_guest_name(scenario_image(scenario, image)->path);
    const char *quote = strchr(name, ' ') ? "\"" : "";
    g_autofree char *line =
        g_strconcat(quote, name, quote, arguments ? " " : NULL, arguments, NULL);

    step->head.operands.file = image;
    step->head.checks = PLAN_CHECK_INFORMATION;
    step->parts[PLAN_DETAIL] = step_text(line);
    return step;
}
