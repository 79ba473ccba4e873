/* ETL files that Windows wrote. PerfView finds as many image events in the first. */
#include "sim/base/file.h"
#include "sim/pt/input/etl.h"
#include "sim/tests/test.h"

static const struct {
    const char *name;
    unsigned records;
    unsigned images[ETL_RUNDOWN_END + 1];
} files[] = {
    {"net.4.5.2.x64.etl", 179474, {35, 32, 1763, 1766}},
    {"ShutdownPerfDiagLogger.etl", 17078, {72, 4791, 6745, 2145}},
    {"SelfDescribingSingleEvent.etl", 23, {0}},
};

static bool count_record(void *count, const struct etl_record *record)
{
    ++*(unsigned *)count;
    return true;
}

static void records_and_images_are_all_found(void **state)
{
    const char *corpus = g_getenv("NTSIM_CORPUS");

    if (!corpus) {
        print_message("NTSIM_CORPUS does not name a folder with etl/%s\n", files[0].name);
        skip();
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        g_autofree char *path = g_build_filename(corpus, "etl", files[i].name, NULL);
        g_autoptr(GBytes) file = file_map(path, "an ETL file", NULL);
        unsigned counts[COUNT_OF(files[i].images)] = {0};
        unsigned records = 0;

        assert_true(file && etl_is_file(g_bytes_get_data(file, NULL), g_bytes_get_size(file)));
        etl_visit(path, file, count_record, &records);
        assert_int_equal(records, files[i].records);

        g_autoptr(GArray) images = etl_read_images(path, file);

        for (size_t k = 0; k < images->len; k++) {
            const struct etl_image *image = &g_array_index(images, struct etl_image, k);

            assert_true(image->path[0] == '\\' && image->base % 4096 == 0 && image->size != 0);
            counts[image->kind]++;
        }
        assert_memory_equal(counts, files[i].images, sizeof(counts));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(records_and_images_are_all_found)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
