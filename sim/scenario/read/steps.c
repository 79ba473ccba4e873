/* The list of steps, and those that the kernel performs. */
#include "sim/scenario/read/steps.h"

#include "sim/base/text.h"

#define PRINTS  KEYS_OF_PRINTS
#define STATUS  "status " PRINTS
#define RESULTS KEYS_OF_RESULTS " " PRINTS

/* True if the body is the value of the first key, as in `read: 4` and `write: {text: hi}`. */
static bool is_short_form(const struct draft *draft)
{
    const struct node *body = draft->body;

    if (!body || body->kind != NODE_MAPPING) {
        return body != NULL;
    }
    for (size_t i = 0; i < body->items->len; i++) {
        const struct node *value = body->items->pdata[i];

        if (keys_find(KEYS_OF_BYTES, value->key) < 0) {
            return false;
        }
    }
    return draft->kind->operation == PLAN_WRITE && body->items->len != 0;
}

const struct node *draft_get(const struct draft *draft, const char *key)
{
    if (!is_short_form(draft)) {
        return node_get(draft->body, key);
    }
    return keys_find(draft->kind->keys, key) == 0 ? draft->body : NULL;
}

const struct node *draft_require(struct reader *reader, const struct draft *draft, const char *key)
{
    return reader_require(reader, draft->item, draft_get(draft, key), key);
}

void draft_finish(struct reader *reader, const struct draft *draft, struct step *step)
{
    const struct step_kind *kind = draft->kind;
    g_autofree char *first_key = g_strndup(kind->keys, strcspn(kind->keys, " "));
    const struct node *subject = draft_get(draft, first_key);
    g_autofree char *title =
        g_strdup_printf("step %s (%s%s%.60s)", draft->number, kind->name,
                        subject && subject->length ? " " : "", subject ? subject->text : "");

    step->line = draft->item->line;
    step->loop = reader->loop;
    step->title = text_printable(title);
    read_step_expectations(reader, draft->expect, kind->expectations, step);
    g_ptr_array_add(reader->scenario->steps, step);
}

static uint32_t read_driver(struct reader *reader, const struct draft *draft)
{
    return read_image(reader, draft_require(reader, draft, "driver"), IMAGE_KERNEL_MODE,
                      draft->kind->operation == PLAN_LOAD);
}

static void read_load(struct reader *reader, const struct draft *draft)
{
    struct step *step = step_new(draft->kind->operation);

    step->head.operands.file = read_driver(reader, draft);
    if (draft->kind->operation == PLAN_UNLOAD && reader_has_open_handle(reader)) {
        step->advice = "A handle is open, and a driver unloads only after its last one is closed.";
    }
    draft_finish(reader, draft, step);
}

static void read_unload(struct reader *reader, const struct draft *draft)
{
    if (reader_names_tracer(reader, draft_get(draft, "driver"))) {
        draft_finish(reader, draft, step_new(PLAN_UNLOAD_TRACER));
    } else {
        read_load(reader, draft);
    }
}

static void read_add_device(struct reader *reader, const struct draft *draft)
{
    const struct node *drivers = draft_require(reader, draft, "driver");
    const struct node *id = draft_get(draft, "hardware-id");
    struct step *step = step_new(PLAN_ADD_DEVICE);
    GByteArray *files = g_byte_array_new();
    const struct node *item;

    FOR_EACH_ITEM (item, reader, drivers) {
        const uint32_t file = read_image(reader, item, IMAGE_KERNEL_MODE, false);

        g_byte_array_append(files, (const uint8_t *)&file, sizeof(file));
    }
    if (drivers && (files->len == 0 || files->len > SCENARIO_MAX_IMAGES * sizeof(uint32_t))) {
        reader_want(reader, drivers, "a driver, or a short list of them");
    }
    step->parts[PLAN_INPUT] = g_byte_array_free_to_bytes(files);
    step->parts[PLAN_NAME] = id ? step_text(read_name(reader, id)) : NULL;
    draft_finish(reader, draft, step);
}

static void add_device_change(struct reader *reader, const struct draft *draft,
                              enum plan_device_change change)
{
    struct step *step = step_new(PLAN_CHANGE_DEVICES);

    step->head.operands.devices.file = read_driver(reader, draft);
    step->head.operands.devices.change = change;
    draft_finish(reader, draft, step);
}

enum plan_device_change read_removal(struct reader *reader, const struct node *node)
{
    static const enum plan_device_change changes[] = {PLAN_REMOVE_DEVICE, PLAN_SURPRISE_REMOVAL,
                                                      PLAN_CANCEL_REMOVAL};

    return changes[read_choice(reader, node, "orderly surprise query-only", 0)];
}

static void read_remove_device(struct reader *reader, const struct draft *draft)
{
    add_device_change(reader, draft, read_removal(reader, draft_get(draft, "how")));
}

static void read_stop_device(struct reader *reader, const struct draft *draft)
{
    add_device_change(reader, draft, PLAN_STOP_DEVICE);
}

static void read_start_device(struct reader *reader, const struct draft *draft)
{
    add_device_change(reader, draft, PLAN_START_DEVICE);
}

static void read_power(struct reader *reader, const struct draft *draft)
{
    struct step *step = step_new(PLAN_SET_POWER);

    step->head.operands.sleep_state =
        read_choice(reader, draft_require(reader, draft, "state"), "S0 S1 S2 S3 S4 S5", 0);
    draft_finish(reader, draft, step);
}

/* As CommandLineToArgvW reads it: backslashes are doubled only before a quote. */
static void append_argument(GString *line, const char *argument)
{
    size_t backslashes = 0;

    g_string_append(line, line->len != 0 ? " " : "");
    if (*argument != '\0' && !strpbrk(argument, " \t\"")) {
        g_string_append(line, argument);
        return;
    }
    g_string_append_c(line, '"');
    for (const char *next = argument;; next++) {
        for (size_t i = 0; (*next == '"' || *next == '\0') && i < backslashes + (*next == '"');
             i++) {
            g_string_append_c(line, '\\');
        }
        g_string_append_c(line, *next ?: '"');
        if (*next == '\0') {
            return;
        }
        backslashes = *next == '\\' ? backslashes + 1 : 0;
    }
}

static uint32_t read_program(struct reader *reader, const struct node *node)
{
    if (node && (node->kind == NODE_LIST || strcasestr(node->text, ".exe "))) {
        reader_want(reader, node, "one program, as in run: {program: a.exe, args: [one, two]}");
    }
    return read_image(reader, node, IMAGE_USER_MODE, true);
}

static void read_run(struct reader *reader, const struct draft *draft)
{
    const uint32_t image = read_program(reader, draft_require(reader, draft, "program"));
    const struct node *arguments = draft_get(draft, "args");
    g_autoptr(GString) line = g_string_new(NULL);
    const struct node *item;

    FOR_EACH_ITEM (item, reader, arguments) {
        if (item == arguments) {
            g_string_append(line, read_text(reader, item));
        } else {
            append_argument(line, read_text(reader, item));
        }
        if (line->len > READER_MAX_NAME) {
            reader_fail(reader, item->line, "'args' may have %d bytes", READER_MAX_NAME);
        }
    }
    if (!reader->error) {
        draft_finish(reader, draft,
                     step_new_run(reader->scenario, image, line->len ? line->str : NULL));
    }
}

static void read_time(struct reader *reader, const struct draft *draft)
{
    struct step *step = step_new(draft->kind->operation);
    const struct node *time = draft->kind->operation == PLAN_SLEEP
                                  ? draft_require(reader, draft, "time")
                                  : draft_get(draft, "time");

    step->head.operands.duration = read_duration(reader, time, reader->scenario->settle);
    draft_finish(reader, draft, step);
}

static const struct step_kind kinds[] = {
    {"load", PLAN_LOAD, "driver expect", STATUS, read_load},
    {"unload", PLAN_UNLOAD, "driver expect", STATUS, read_unload},
    {"open", PLAN_OPEN, "path name access share disposition overlapped expect",
     "status information " PRINTS, read_open},
    {"close", PLAN_CLOSE, "handle expect", STATUS, read_close},
    {"read", PLAN_READ, "length offset handle pending expect", RESULTS, read_transfer},
    {"write", PLAN_WRITE, "data offset handle pending expect", "status information " PRINTS,
     read_transfer},
    {"ioctl", PLAN_CONTROL, "code in out out-length handle pending expect", RESULTS, read_transfer},
    {"wait", PLAN_WAIT, "request timeout expect", RESULTS, read_wait},
    {"cancel", PLAN_CANCEL, "request timeout expect", RESULTS, read_wait},
    {"run", PLAN_RUN, "program args expect", "exit " STATUS, read_run},
    {"start-probes", PLAN_SET_EVENTS, "probes expect", PRINTS, read_start_probes},
    {"stop-probes", PLAN_SET_EVENTS, "probes expect", PRINTS, read_stop_probes},
    {"remove-probes", PLAN_REMOVE_PROBES, "probes expect", STATUS, read_remove_probes},
    {"load-plugin", PLAN_LOAD_PLUGIN, "plugin expect", STATUS, read_plugin_step},
    {"unload-plugin", PLAN_UNLOAD_PLUGIN, "plugin expect", STATUS, read_plugin_step},
    {"live-dump", PLAN_LIVE_DUMP, "code expect", STATUS, read_live_dump},
    {"advance", PLAN_SLEEP, "time expect", PRINTS, read_time},
    {"settle", PLAN_SETTLE, "time expect", PRINTS, read_time},
    {"add-device", PLAN_ADD_DEVICE, "driver hardware-id expect", STATUS, read_add_device},
    {"remove-device", PLAN_CHANGE_DEVICES, "driver how expect", STATUS, read_remove_device},
    {"stop-device", PLAN_CHANGE_DEVICES, "driver expect", STATUS, read_stop_device},
    {"start-device", PLAN_CHANGE_DEVICES, "driver expect", STATUS, read_start_device},
    {"power", PLAN_SET_POWER, "state expect", STATUS, read_power},
    {"copy", PLAN_COPY, "from to expect", "status information " PRINTS, read_copy},
    {"bind", PLAN_OPEN, "port name overlapped expect", STATUS, read_bind},
    {"send", PLAN_CONTROL, "port data handle expect", STATUS, read_send},
    {"press-keys", PLAN_PRESS_KEYS, "text codes expect", STATUS, read_press_keys},
    {"plug", PLAN_PLUG, "device expect", STATUS, read_plug},
    {"unplug", PLAN_UNPLUG, "device how expect", STATUS, read_plug},
    {"repeat", PLAN_REPEAT, "times steps", "", read_repeat},
};

static char *list_kinds(void)
{
    GString *names = g_string_new(NULL);

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        g_string_append_printf(names, "%s%s", i ? " " : "", kinds[i].name);
    }
    return g_string_free(names, FALSE);
}

/* A step is its name alone, or a mapping with its name and perhaps 'expect'. */
static void find_kind(struct reader *reader, const char *names, struct draft *draft)
{
    const struct node *item = draft->item;
    g_autofree char *keys = g_strconcat(names, " expect", NULL);

    if (item->kind != NODE_MAPPING) {
        draft->kind = &kinds[read_choice(reader, item, names, 0)];
        return;
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct node *body = node_get(item, kinds[i].name);

        if (body && draft->kind) {
            reader_fail(reader, MAX(body->key_line, draft->body->key_line),
                        "'%s' and '%s' are two steps; start each with '- '", draft->kind->name,
                        kinds[i].name);
        } else if (body) {
            draft->kind = &kinds[i];
            draft->body = body;
        }
    }
    for (size_t i = 0; draft->kind && i < item->items->len; i++) {
        const struct node *other = item->items->pdata[i];
        g_auto(GStrv) own = g_strsplit(draft->kind->keys, " ", -1);

        if (strcmp(other->key, "expect") != 0 && g_strv_contains((const char **)own, other->key)) {
            reader_fail(reader, other->key_line,
                        "'%s' belongs inside '%s', as in %s: {%s: ..., %s: ...}", other->key,
                        draft->kind->name, draft->kind->name, own[0], other->key);
        }
    }
    if (read_mapping(reader, item, keys) && !draft->kind) {
        reader_fail(reader, item->line, "this step does nothing; 'expect' belongs inside a step");
    }
}

static void read_step(struct reader *reader, const char *names, struct draft draft)
{
    find_kind(reader, names, &draft);
    if (reader->error) {
        return;
    }
    const struct node *inner = node_get(draft.body, "expect");

    draft.expect = node_get(draft.item, "expect");
    if (inner && draft.expect) {
        reader_fail(reader, draft.expect->key_line, "the step has 'expect' twice");
    }
    draft.expect = draft.expect ?: inner;
    if (draft.body && draft.body->is_plain && draft.body->length == 0) {
        draft.body = NULL;
    }
    if (!is_short_form(&draft)) {
        read_mapping(reader, draft.body, draft.kind->keys);
    }
    draft.kind->read(reader, &draft);
}

static void count_step(struct reader *reader, const struct node *item)
{
    uint64_t runs = 1;

    for (const struct step *loop = reader->loop; loop; loop = loop->loop) {
        runs *= loop->head.operands.times;
    }
    reader->run_count += runs;
    if (++reader->step_count > READER_MAX_STEPS) {
        reader_fail(reader, item->line, "a scenario may have %d steps", READER_MAX_STEPS);
    } else if (reader->run_count > READER_MAX_RUNS) {
        reader_fail(reader, item->line, "a scenario may run %d steps, with all rounds counted",
                    READER_MAX_RUNS);
    }
}

void read_steps(struct reader *reader, const struct node *node, const char *prefix)
{
    g_autofree char *names = list_kinds();
    const struct node *item;

    if (node && node->kind != NODE_LIST && !node_is_null(node)) {
        reader_want(reader, node, "a list, with '- ' before each step");
    }
    FOR_EACH_ITEM (item, reader, node) {
        g_autofree char *number = g_strdup_printf("%s%zu", prefix, item_index + 1);

        count_step(reader, item);
        read_step(reader, names, (struct draft){.item = item, .number = number});
    }
}
