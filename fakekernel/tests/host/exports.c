/* The kernel's exports against what real drivers import. */
#include "cores/pe/linkage.h"
#include "sim/inspect/module.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

enum {
    COLUMN_MODULE,
    COLUMN_FUNCTION,
    COLUMN_DRIVERS,
    COLUMN_COUNT,
};

/* A name needs to be in one kernel only, since some belong to one architecture. */
static void what_two_real_drivers_import_is_exported(void **state)
{
    const char *corpus = g_getenv("NTSIM_CORPUS");

    if (!corpus) {
        print_message("NTSIM_CORPUS does not name a folder with driver-imports.tsv\n");
        skip();
    }
    g_autofree char *path = g_build_filename(corpus, "driver-imports.tsv", NULL);
    g_autofree char *table = NULL;
    assert_true(g_file_get_contents(path, &table, NULL, NULL));

    g_auto(GStrv) rows = g_strsplit(table, "\n", -1);
    struct module *x86 = module_open(BUILT("guest/x86/ntoskrnl.exe"), MODULE_KERNEL, NULL);
    struct module *x64 = module_open(BUILT("guest/x64/ntoskrnl.exe"), MODULE_KERNEL, NULL);
    unsigned common = 0;
    unsigned missing = 0;

    for (char **row = rows; *row; row++) {
        g_auto(GStrv) cells = g_strsplit(*row, "\t", -1);

        if (g_strv_length(cells) < COLUMN_COUNT ||
            !g_strv_contains((const char *const[]){"ntoskrnl.exe", "hal.dll", NULL},
                             cells[COLUMN_MODULE]) ||
            g_ascii_strtoll(cells[COLUMN_DRIVERS], NULL, 10) < 2) {
            continue;
        }
        common++;
        if (!pe_export_by_name(&x86->pe, cells[COLUMN_FUNCTION]) &&
            !pe_export_by_name(&x64->pe, cells[COLUMN_FUNCTION])) {
            print_error("missing: %s\n", cells[COLUMN_FUNCTION]);
            missing++;
        }
    }
    module_free(x86);
    module_free(x64);
    print_message("%u imports are common\n", common);
    assert_true(common > 0);
    assert_int_equal(missing, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_two_real_drivers_import_is_exported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
