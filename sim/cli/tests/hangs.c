/* A hang's post-mortem says who waits for what, and who holds it. */
#include "sim/base/outcome.h"
#include "sim/cli/tests/architecture.h"

/*
 * Each wait as "waiter>type>holder", with a ! if it is part of a deadlock. Thread 8 runs
 * DriverEntry.
 */
static char *list_waits(const json_t *report)
{
    const json_t *waits = json_object_get(report, "waits");
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < json_array_size(waits); i++) {
        const json_t *wait = json_array_get(waits, i);

        g_string_append_printf(text, "%s>%s>%s%s;", text_of(wait, "waiter"), text_of(wait, "type"),
                               text_of(wait, "holder"),
                               json_is_true(json_object_get(wait, "deadlock")) ? "!" : "");
    }
    return g_string_free(text, FALSE);
}

static void waits_are_listed_with_their_holders(void **state)
{
    static const struct {
        const char *name;
        const char *waits;
        const char *cause;
    } cases[] = {
        {"two_spin_locks", "CPU 0>spin lock>CPU 1!;CPU 1>spin lock>CPU 0!;",
         "*; deadlock: CPU 0 spins for the spin lock at two_spin_locks+0x*, which CPU 1 holds, and "
         "CPU 1 *"},
        {"two_shared_locks", "CPU 0>shared spin lock>CPU 1!;CPU 1>shared spin lock>CPU 0!;",
         "*; deadlock: CPU 0 *"},
        {"two_mutexes", "thread 8>mutex>thread *!;thread *>mutex>thread 8!;",
         "*; deadlock: thread 8 waits for the mutex at two_mutexes+0x*, which thread 8 holds."},
        {"mutexes_or_an_event",
         "thread 8>mutex>thread *;thread 8>event>;thread *>mutex>thread 8;thread *>event>;",
         "*; thread 8 waits, as one of several, for the mutex at *"},
        {"reader_awaits_writer", "thread 8>thread>thread *!;thread *>resource>thread 8!;",
         "*; deadlock: thread 8 waits for thread * to end, and thread * waits for the resource "
         "*"},
    };

    for (size_t i = 0; i < COUNT_OF(cases) * COUNT_OF(machines); i++) {
        const size_t number = i / COUNT_OF(machines);
        g_autofree char *driver = copy_case_for_arch("deadlocks", cases[number].name);
        const struct output *output =
            NTSIM("run", driver, "--cpus=2", "--machine", machines[i % COUNT_OF(machines)],
                  "--max-instructions=20000000", "--timeout=4", "--report=report.json");

        assert_status(output, OUTCOME_HANG);
        assert_contains(output->err, "\nWaits:\n");

        g_autoptr(json_t) report = read_report("report.json");
        g_autofree char *waits = list_waits(report);

        assert_matches(waits, cases[number].waits);
        assert_matches(text_of(report, "cause"), cases[number].cause);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(waits_are_listed_with_their_holders)};

    take_test_arguments(argc, argv);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
