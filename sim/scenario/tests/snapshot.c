/* A run from a snapshot is the run from power-on, down to every byte of memory. */
#include "sim/scenario/read.h"
#include "sim/scenario/run.h"
#include "sim/tests/test.h"

enum {
    PAGE = 4096
};

static const volatile sig_atomic_t never;

static struct run *start(const struct scenario *scenario)
{
    struct run *run = run_prepare(scenario, BUILT("guest"), NULL);

    assert_non_null(run);
    assert_true(run_start(run, NULL, NULL, NULL));
    return run;
}

static void assert_same_end(struct run *left, struct run *right)
{
    assert_true(run_to_end(left, &never, NULL) && run_to_end(right, &never, NULL));

    g_autoptr(json_t) left_report = run_report(left);
    g_autoptr(json_t) right_report = run_report(right);
    const struct ram *ram = &run_machine(left)->ram;
    const uint8_t *other = run_machine(right)->ram.bytes;

    assert_true(json_equal(left_report, right_report));
    for (size_t page = 0; page < ram->size; page += PAGE) {
        if (memcmp(ram->bytes + page, other + page, PAGE) != 0) {
            print_error("The page at 0x%zx differs.\n", page);
            assert_memory_equal(ram->bytes + page, other + page, PAGE);
        }
    }
}

static void check_seeds(const struct scenario *scenario)
{
    struct run *again = start(scenario);
    struct run_snapshot *snapshot = run_save_at_seed(again, &never);

    for (uint64_t seed = 55; seed < 58; seed++) {
        struct run *fresh = start(scenario);

        run_set_seed(fresh, seed);
        run_restore(again, snapshot);
        run_set_seed(again, seed);
        assert_same_end(fresh, again);
        run_free(fresh);
    }
    run_snapshot_free(snapshot);
    run_free(again);
}

/* It goes back from the end to four places, the latest first. */
static void check_rewinding(const struct scenario *scenario)
{
    g_autoptr(GPtrArray) snapshots =
        g_ptr_array_new_with_free_func((GDestroyNotify)run_snapshot_free);
    struct run *straight = start(scenario);
    struct run *run = start(scenario);

    run_set_seed(straight, 7);
    run_set_seed(run, 7);
    while (!run_is_over(run)) {
        g_ptr_array_add(snapshots, run_save(run));
        assert_true(run_advance(run, NULL));
    }
    for (size_t part = 4; part-- > 0;) {
        run_restore(run, snapshots->pdata[snapshots->len * part / 4]);
        while (!run_is_over(run)) {
            assert_true(run_advance(run, NULL));
        }
    }
    assert_same_end(straight, run);
    run_free(run);
    run_free(straight);
}

static void check(void **state)
{
    g_autoptr(GPtrArray) scenarios = g_ptr_array_new_with_free_func((GDestroyNotify)scenario_free);

    assert_true(scenario_read(*state, NULL, scenarios, NULL));
    assert_int_not_equal(scenarios->len, 0);
    for (size_t i = 0; i < scenarios->len; i++) {
        check_seeds(scenarios->pdata[i]);
        check_rewinding(scenarios->pdata[i]);
    }
}

#define CHECK(path) {.name = (path), .test_func = check, .initial_state = BUILT("fixtures/" path)}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHECK("probes/stress-1.yaml"),
        CHECK("pt/collector.yaml"),
        CHECK("gallery/before_swapgs.yaml"),
        CHECK("gallery/covered_instruction.yaml"),
        CHECK("gallery/unchecked_allocation_fixed.yaml"),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
