/*
 * System-call numbers, as read from an ntdll.dll's stubs, against what llvm-objdump shows of them.
 */
#include "cores/pe/search.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

/*
 * A line for each Nt export, with its name and the constant that its first instructions put in eax.
 */
static const char script[] =
    "base=$(\"$0\" -p \"$1\" | awk '$1 == \"ImageBase\" { print $2 }')\n"
    "\"$0\" -p \"$1\" | awk '$3 ~ /^Nt[A-Z]/ { print $2, $3 }' |\n"
    "    while read rva name; do printf '%x: %s\\n' $((0x$base + rva)) $name; done >exports\n"
    "\"$0\" -d --no-show-raw-insn -M intel \"$1\" | awk '\n"
    "    NR == FNR { names[$1] = $2; next }\n"
    "    $1 in names { name = names[$1] }\n"
    "    name == \"\" || $2 $3 $4 == \"movr10,rcx\" { next }\n"
    "    { print name, $2 $3 == \"moveax,\" ? $4 : \"none\"; name = \"\" }' exports -";

static void compare(const char *path, size_t fewest)
{
    g_autoptr(GBytes) file = scratch_read(path);
    g_auto(GStrv) lines = g_strsplit(RUN("sh", "-ec", script, NTSIM_OBJDUMP, path)->out, "\n", -1);
    struct pe_image image;
    size_t count = 0;

    assert_int_equal(
        pe_image_open(&image, g_bytes_get_data(file, NULL), g_bytes_get_size(file), PE_LAYOUT_FILE),
        PE_OK);
    for (char **line = lines; *line && **line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 2);
        uint32_t number;
        const bool is_stub = pe_service_number(&image, words[0], &number);
        g_autofree char *read = is_stub ? g_strdup_printf("%s 0x%x", words[0], number)
                                        : g_strconcat(words[0], " none", NULL);

        assert_string_equal(read, *line);
        count += is_stub;
    }
    print_message("%zu system calls\n", count);
    assert_true(count >= fewest);
}

static void wines_numbers_are_read(void **state)
{
    compare(NTSIM_WINE_DLLS "/ntdll.dll", 200);
}

static void our_x86_numbers_are_read(void **state)
{
    compare(BUILT("guest/x86/ntdll.dll"), 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wines_numbers_are_read),
        cmocka_unit_test(our_x86_numbers_are_read),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
