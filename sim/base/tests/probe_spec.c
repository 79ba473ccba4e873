#include "sim/base/probe_spec.h"

#include "sim/base/text.h"
#include "sim/tests/test.h"

static void parts_are_split_and_folded(void **state)
{
    static const struct {
        const char *text, *module, *function;
        bool wants_entry, wants_return;
    } cases[] = {
        {"FBT:Demo:Fib", "demo", "fib", true, true},
        {"::", "*", "*", true, true},
        {"fbt:demo::entry", "demo", "*", true, false},
        {"fbt:demo:Fib:", "demo", "fib", true, true},
        {"fbt:demo:Fib:RET*", "demo", "fib", false, true},
        {"fbt:demo:List::Add", "demo", "list::add", true, true},
        {"fbt:demo:List::Add:return", "demo", "list::add", false, true},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct probe_spec *spec = probe_spec_parse(cases[i].text, NULL);

        assert_non_null(spec);
        assert_string_equal(spec->module, cases[i].module);
        assert_string_equal(spec->function, cases[i].function);
        assert_true(spec->wants_entry == cases[i].wants_entry &&
                    spec->wants_return == cases[i].wants_return);
        probe_spec_free(spec);
    }
    assert_null(probe_spec_parse("fbt:demo", NULL));
    assert_null(probe_spec_parse("fbt:demo:Fib:exit", NULL));
}

static void places_are_told_from_cpp_operators(void **state)
{
    static const struct {
        const char *text, *function;
        enum probe_place place;
        uint32_t offset;
    } cases[] = {
        {"tp:demo:Fib+0x1C", "fib", PROBE_AT_OFFSET, 0x1c},
        {"tp:demo:Fib+0x0:hit", "fib", PROBE_AT_OFFSET, 0},
        {"tp:demo:Fib+*", "fib", PROBE_AT_EVERY_INSTRUCTION, 0},
        {"tp:demo:+*", "*", PROBE_AT_EVERY_INSTRUCTION, 0},
        {"tp:demo:Sum::operator+", "sum::operator+", PROBE_AT_FUNCTION, 0},
        {"tp:demo:Sum::operator+=", "sum::operator+=", PROBE_AT_FUNCTION, 0},
        {"tp:demo:Sum::operator+*", "sum::operator+*", PROBE_AT_FUNCTION, 0},
        {"tp:demo:Sum::operator++0x4", "sum::operator+", PROBE_AT_OFFSET, 4},
        {"tp:demo:Sum::operator+++*", "sum::operator++", PROBE_AT_EVERY_INSTRUCTION, 0},
        {"tp:demo:Sum::operator[+]+*", "sum::operator[+]", PROBE_AT_EVERY_INSTRUCTION, 0},
        {"fbt:demo:*+*", "*+*", PROBE_AT_FUNCTION, 0},
    };
    static const char *const wrong[] = {
        "fbt:demo:Fib+0x4", "tp:demo:Fib+12",          "tp:demo:Fib+0x",
        "tp:demo:Fib+0x4g", "tp:demo:Fib+0x100000000", "tp:demo:Fib+0x4:return",
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct probe_spec *spec = probe_spec_parse(cases[i].text, NULL);

        assert_non_null(spec);
        assert_string_equal(spec->function, cases[i].function);
        assert_int_equal(spec->place, cases[i].place);
        assert_int_equal(spec->offset, cases[i].offset);
        probe_spec_free(spec);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_null(probe_spec_parse(wrong[i], NULL));
    }
}

static void names_match_whatever_their_case_and_composition(void **state)
{
    struct probe_spec *spec = probe_spec_parse("fbt:CAF\u00c9:a[1]", NULL);

    assert_true(probe_spec_matches(spec->module, "cafe\u0301"));
    assert_true(probe_spec_matches(spec->function, "A1") &&
                probe_spec_matches(spec->function, "a[1]"));
    assert_false(probe_spec_matches(spec->function, "a2"));
    probe_spec_free(spec);
}

static void printable_text_cannot_steer_a_terminal(void **state)
{
    g_autofree char *text = text_printable("a\x1b[2J\n\xc2\x9b\xff\u00e9\u2028\u202e\u202c");
    assert_string_equal(text, "a\\x1b[2J\\x0a\\x9b\ufffd\u00e9\\u2028\\u202e\\u202c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_are_split_and_folded),
        cmocka_unit_test(places_are_told_from_cpp_operators),
        cmocka_unit_test(names_match_whatever_their_case_and_composition),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
