#include "sim/trace/parameters.h"

#include "sim/tests/test.h"

#define SERVICE(...) #__VA_ARGS__,
static const char *const services[] = {
#include "fakekernel/services.inc"
};

static void every_argument_has_a_type(void **state)
{
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        g_auto(GStrv) words = g_strsplit(services[i], ", ", -1);

        for (char **name = words + 1; *name; name++) {
            if (!parameter_known_type(words[0], *name)) {
                fail_msg("sim/trace/parameters.c lacks %s of %s", *name, words[0]);
            }
        }
    }
    assert_string_equal(parameter_type("Later", "Novelty"), "pointer");
    assert_string_equal(parameter_type("OpenProcessToken", "ProcessHandle"), "handle");
    assert_string_equal(parameter_type("OpenThreadToken", "DesiredAccess"), "flags:token-access");
}

/* The C types that each of ours may stand for. */
static bool fits(const char *type, const char *declared)
{
    static const char *const rules[][2] = {
        {"pointer", "P.*"},
        {"handle", "HANDLE"},
        {"size", "SIZE_T|ULONG_PTR"},
        {"count|hex|ioctl|flags:.*|enum:.*",
         "U?LONG|ACCESS_MASK|SECURITY_INFORMATION|SECTION_INHERIT|.*CLASS|.*_TYPE"},
        {"bool", "BOOLEAN"},
        {"status", "NTSTATUS"},
        {"string", "PC?UNICODE_STRING"},
        {"object", "POBJECT_ATTRIBUTES"},
        {"time|offset|out:offset", "PLARGE_INTEGER|PLUID"},
        {"word|out:handle", "PHANDLE|PVOID \\*|PSIZE_T"},
        {"out:count", "PU?LONG"},
        {"out:io", "PIO_STATUS_BLOCK"},
    };
    g_autofree char *pair = g_strdup_printf("%s=%s", type, declared);
    bool found = false;

    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        g_autofree char *pattern = g_strdup_printf("^(%s)=(%s)$", rules[i][0], rules[i][1]);

        found |= g_regex_match_simple(pattern, pair, 0, 0);
    }
    return found;
}

/* Returns how many arguments it compared. */
static unsigned compare_prototype(const char *header, char **words)
{
    g_autoptr(GRegex) argument = g_regex_new("(?:IN|OUT) +(?!OUT)(\\w+(?: \\*)?)", 0, 0, NULL);
    g_autofree char *start = g_strdup_printf("\nZw%s(", words[0]);
    const char *prototype = strstr(header, start);
    g_autoptr(GMatchInfo) match = NULL;
    unsigned count = 0;

    if (!prototype) {
        return 0;
    }
    g_autofree char *text = g_strndup(prototype, strcspn(prototype, ";"));
    for (g_regex_match(argument, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *declared = g_match_info_fetch(match, 1);
        const char *name = words[++count];

        assert_non_null(name);
        /* mingw-w64 has a ULONG for this length, where Windows has a SIZE_T. */
        if (!fits(parameter_type(words[0], name), declared) &&
            strcmp(words[0], "FlushInstructionCache") != 0) {
            fail_msg("%s of %s is a %s", name, words[0], declared);
        }
    }
    return count;
}

static void types_agree_with_the_ddk(void **state)
{
    static const char *const headers[] = {"wdm.h", "ntddk.h", "ntifs.h"};
    unsigned compared = 0;

    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        g_autofree char *path = g_build_filename(NTSIM_MINGW_INCLUDE, "ddk", headers[i], NULL);
        g_autofree char *header = NULL;

        assert_true(g_file_get_contents(path, &header, NULL, NULL));
        for (size_t j = 0; j < COUNT_OF(services); j++) {
            g_auto(GStrv) words = g_strsplit(services[j], ", ", -1);

            compared += compare_prototype(header, words);
        }
    }
    print_message("%u arguments compared\n", compared);
    assert_true(compared > 250);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_argument_has_a_type),
        cmocka_unit_test(types_agree_with_the_ddk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
