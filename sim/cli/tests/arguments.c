/* Arguments, from a caller's source to the trace. */
#include "sim/cli/tests/architecture.h"

static void build_callers(const char *optimization, const char *debug)
{
    assert_status(RUN(NTSIM_CLANG,
                      on_x86 ? "--target=i686-pc-windows-msvc" : "--target=x86_64-pc-windows-msvc",
                      optimization, "-g", "-gcodeview", "-fms-hotpatch", "-fno-exceptions", "-c",
                      SOURCE("sim/cli/tests/callers.cpp"), "-o", "callers.obj"),
                  0);
    assert_status(RUN(NTSIM_LLD_LINK, "/driver", "/subsystem:native", "/entry:DriverEntry",
                      "/nodefaultlib", "/functionpadmin", debug, "/out:callers.sys", "callers.obj"),
                  0);
}

static void assert_call(const char *tree, const char *call)
{
    g_autofree char *pattern = g_strconcat("*callers!", call, " = 0x*", NULL);

    assert_matches(tree, pattern);
}

static const char *trace_callers(const char *probe)
{
    assert_status(NTSIM("run", "callers.sys", "--probe", probe, "-o", "trace"), 0);
    return NTSIM("show", "trace")->out;
}

static void check_typed_calls(const char *tree)
{
    assert_call(tree, "Narrow(0x1, 0x2, 0x3)");
    assert_call(tree, "Fast(0x100000002, 0x3, 0x4, 0x5)");
    assert_call(tree, "Make(0x1, 0x2)");
    assert_call(tree, "Variadic(0x2)");
    assert_call(
        tree,
        "Many(0x1, 0x2, 0x3, 0x4, 0x5, 0x6, 0x7, 0x8, 0x9, 0xa, 0xb, 0xc, 0xd, 0xe, 0xf, 0x10)");
    assert_call(tree, "Counter::Add(0x*, 0x5, 0x7)");
    assert_call(tree, "Private(0x1, 0x2, 0x3)");
    assert_contains(tree, on_x86 ? "Real(0x1, 0x4000000000000000, 0x3)" : "Real(0x1, ?, 0x3)");
}

static void types_give_each_argument_its_place_and_size(void **state)
{
    build_callers("-O0", "/debug");

    const char *tree = trace_callers("fbt:callers:*");
    check_typed_calls(tree);
    assert_call(tree, "Wide(0x1, 0x200000003, 0x400000005, 0x6, 0x1)");
    assert_call(tree, "Dropped(0x1, 0x2)");
    assert_contains(NTSIM("show", "trace", "--format=jsonl", "--filter=::Real")->out,
                    on_x86 ? "\"args\": [\"0x1\", \"0x4000000000000000\", \"0x3\"]}"
                           : "\"args\": [\"0x1\", null, \"0x3\"]}");
}

static void types_are_not_believed_where_an_optimizer_has_changed_the_call(void **state)
{
    static const char *const probes[] = {"fbt:callers:*", "tp:callers:*"};

    build_callers("-O2", "/debug");
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        const char *tree = trace_callers(probes[i]);

        check_typed_calls(tree);
        assert_call(tree, "Dropped(0x2)");
    }
}

static void without_types_the_code_tells_the_words(void **state)
{
    build_callers("-O2", "/debug:symtab");

    const char *tree = trace_callers("fbt:callers:*");
    assert_call(tree, "Variadic(0x2)");
    assert_call(tree,
                on_x86 ? "Fast(0x3, 0x4, 0x2, 0x1, 0x5)" : "Fast(0x100000002, 0x3, 0x4, 0x5)");
    assert_call(
        tree,
        "Many(0x1, 0x2, 0x3, 0x4, 0x5, 0x6, 0x7, 0x8, 0x9, 0xa, 0xb, 0xc, 0xd, 0xe, 0xf, 0x10)");
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_give_each_argument_its_place_and_size),
        cmocka_unit_test(types_are_not_believed_where_an_optimizer_has_changed_the_call),
        cmocka_unit_test(without_types_the_code_tells_the_words),
    };

    take_test_arguments(count, arguments);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
