/* The agent under Wine, in a program of ours and in two of Wine's. */
#include "cores/ports/win32/tests/script.h"

enum {
    THREAD_COUNT = 4,
    MESSAGE_COUNT = 250,
    ATTACHMENTS = 100,
};

static int run_all(void **state)
{
    return run_script(
        state,
        "wine subject.exe >alone.out; echo status $? >>alone.out\n"
        "ctl run run -p api:user32: -p api:kernel32:RaiseException -p fbt:subject:square \\\n"
        "    -p fbt:subject:thrower -p fbt:subject:middle -p fbt:subject:catcher -p fbt:later: \\\n"
        "    -o run.trace -- subject.exe\n"

        "(wine subject.exe spin >spin.out; echo status $? >>spin.out) &\n"
        "await test -s pid\n"
        "for n in $(seq 100); do\n"
        "    ctl attach$n attach $(cat pid) -p api:user32: -p fbt:subject:square -p "
        "fbt:subject:pump \\\n"
        "        -p fbt:user32:DispatchMessageW -o $n.trace --milliseconds 10\n"
        "done\n"
        "ctl silent attach $(cat pid) -p api:kernel32:Beep -o silent.trace --milliseconds 100\n"
        "touch stop; wait\n"

        "wine cmd /c 'for /l %i in (1,1,3) do @echo %i' >cmd_alone.out\n"
        "wine ntsimctl.exe run -p api:: -o cmd.trace -- cmd /c 'for /l %i in (1,1,3) do @echo %i' "
        ">cmd.out 2>/dev/null\n"

        "ctl taskmgr run -p 'api:user32:*Message*' -o taskmgr.trace -- taskmgr.exe &\n"
        "has_threads() { [ $('" NTSIM_PATH
        "' show taskmgr.trace | grep ^thread | sort -u | wc -l) -gt 1 ]; }\n"
        "await has_threads; wine taskkill /im taskmgr.exe >/dev/null; wait\n"

        "ctl no_process attach 99999 -p api:: -o none.trace\n"
        "ctl no_program run -p api:: -o none.trace -- absent.exe\n"
        "ctl provider run -p fs:: -o none.trace -- subject.exe\n"
        "ctl refused run -p fbt:ntdll:RtlCaptureContext -o none.trace -- subject.exe\n"
        "ctl no_folder run -p api:: -o absent/none.trace -- subject.exe\n");
}

static void assert_same_output(const char *name, const char *other)
{
    g_autofree char *text = g_strdup(output_of(name));

    assert_string_equal(text, output_of(other));
}

static void the_output_and_status_are_unchanged(void **state)
{
    assert_contains(
        output_of("alone"),
        "sum 5177375\r\nletters 3\r\nletters 3\r\ncaught 20000123\r\nerror 1234\r\nstatus 7\n");
    assert_same_output("run", "alone");
    assert_same_output("spin", "alone");
    assert_string_equal(output_of("cmd"), "1\r\n2\r\n3\r\n");
    assert_same_output("cmd", "cmd_alone");
}

/* A line for each thread, with "NAME(" for an entry, ")" for a return and "!" for an unwind. */
static json_t *outline(const json_t *events)
{
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    json_t *all = json_array();
    GHashTableIter iterator;
    const json_t *event;
    void *value;
    size_t i;

    json_array_foreach (events, i, event) {
        void *thread = GSIZE_TO_POINTER(json_integer_value(json_object_get(event, "tid")));
        GString *line = g_hash_table_lookup(lines, thread) ?: g_string_new(NULL);
        const char *kind = text_of(event, "kind");

        g_hash_table_insert(lines, thread, line);
        if (strcmp(kind, "entry") == 0) {
            g_string_append_printf(line, "%s(", text_of(event, "function"));
        } else {
            g_string_append(line, strcmp(kind, "return") == 0 ? ")" : "!");
        }
    }
    for (g_hash_table_iter_init(&iterator, lines);
         g_hash_table_iter_next(&iterator, NULL, &value);) {
        json_array_append_new(all, json_string(((GString *)value)->str));
        g_string_free(value, true);
    }
    return all;
}

static size_t count_threads_with(const json_t *events, const char *calls)
{
    json_auto_t *lines = outline(events);
    const json_t *line;
    size_t count = 0;
    size_t i;

    json_array_foreach (lines, i, line) {
        count += strstr(json_string_value(line), calls) != NULL;
    }
    return count;
}

static void each_thread_has_every_message_call_in_order(void **state)
{
    json_auto_t *events = read_events("run.trace");
    g_autoptr(GString) calls = g_string_new(NULL);

    for (size_t i = 0; i < MESSAGE_COUNT; i++) {
        g_string_append(
            calls, "PostMessageW()GetMessageW()DispatchMessageW(square())SendMessageW(square())");
    }
    assert_int_equal(count_threads_with(events, calls->str), THREAD_COUNT);
    assert_int_equal(count_events(events, "PostMessageW", "entry"), THREAD_COUNT * MESSAGE_COUNT);
}

static void a_dll_is_traced_each_time_it_loads_and_an_exception_unwinds(void **state)
{
#define LETTERS                                                                                    \
    "count_letters(IsCharAlphaA()IsCharAlphaA()IsCharAlphaA()IsCharAlphaA()IsCharAlphaA())"
    json_auto_t *events = read_events("run.trace");

    assert_int_equal(
        count_threads_with(events, LETTERS LETTERS "catcher(middle(thrower(RaiseException(!!!)"),
        1);
}

static void no_argument_and_no_result_of_an_api_is_recorded(void **state)
{
    json_auto_t *events = read_events("run.trace");
    const json_t *event;
    size_t i;

    json_array_foreach (events, i, event) {
        assert_null(json_object_get(event, "args"));
        if (strcmp(text_of(event, "kind"), "return") == 0) {
            assert_int_equal(json_object_get(event, "value") != NULL,
                             strcmp(text_of(event, "provider"), "fbt") == 0);
        }
    }
}

/* On a busy machine the program may not get to run during one of them. */
static void it_attaches_and_detaches_again_and_again(void **state)
{
    size_t with_events = 0;

    for (int i = 1; i <= ATTACHMENTS; i++) {
        g_autofree char *name = g_strdup_printf("attach%d", i);
        g_autofree char *trace = g_strdup_printf("%d.trace", i);
        const struct output *shown = NTSIM("show", trace);

        assert_status(shown, 0);
        with_events +=
            strstr(shown->out, "subject!square") && strstr(shown->out, "user32!PostMessageW");
        assert_quiet(name);
    }
    assert_in_range(with_events, ATTACHMENTS / 2, ATTACHMENTS);

    json_auto_t *afterwards = read_events("silent.trace");

    assert_int_equal(count_events(afterwards, "square", "entry") +
                         count_events(afterwards, "PostMessageW", "entry"),
                     0);
}

static void it_traces_wines_programs(void **state)
{
    json_auto_t *manager = read_events("taskmgr.trace");
    json_auto_t *shell = read_events("cmd.trace");

    assert_quiet("taskmgr");
    assert_in_range(count_threads_with(manager, "SendMessageW("), 2, 16);
    assert_int_not_equal(count_events(shell, "WriteFile", "return"), 0);
}

static void bad_input_is_refused(void **state)
{
    assert_refusal("no_process", "there is no process 99999");
    assert_refusal("no_program", "cannot start absent.exe");
    assert_refusal("provider", "a program has api and fbt");
    assert_refusal("refused", "ntdll!RtlCaptureContext cannot be probed");
    assert_refusal("no_folder", "absent/none.trace");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_output_and_status_are_unchanged),
        cmocka_unit_test(each_thread_has_every_message_call_in_order),
        cmocka_unit_test(a_dll_is_traced_each_time_it_loads_and_an_exception_unwinds),
        cmocka_unit_test(no_argument_and_no_result_of_an_api_is_recorded),
        cmocka_unit_test(it_attaches_and_detaches_again_and_again),
        cmocka_unit_test(it_traces_wines_programs),
        cmocka_unit_test(bad_input_is_refused),
    };

    return cmocka_run_group_tests(tests, run_all, scratch_leave);
}
