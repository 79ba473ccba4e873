/* `ntsim ntfs` against ntfs-3g, and on damaged volumes. */
#include "cores/ntfs/format.h"
#include "cores/ntfs/tests/ntfs_3g.h"
#include "sim/tests/ntsim.h"

static void make_volume(const char *size, const char *cluster, const char *sector, unsigned files)
{
    assert_status(RUN("sh", "-c",
                      "rm -f v.img; truncate -s $0 v.img; PATH=$PATH:/sbin:/usr/sbin "
                      "mkntfs -qFQ -c $1 -s $2 v.img",
                      size, cluster, sector),
                  0);
    ntfs_3g_fill("v.img", files);
}

static json_int_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Cluster by cluster, since ntfs-3g joins extents that touch. */
static void describe_streams(GPtrArray *lines, const char *start, const json_t *streams)
{
    for (size_t i = 0; i < json_array_size(streams); i++) {
        const json_t *stream = json_array_get(streams, i);
        GString *line = g_string_new(start);
        json_t *extent;
        size_t k;

        g_string_append_printf(line, ":%s %lld %lld", text_of(stream, "name"),
                               number_of(stream, "size"), number_of(stream, "allocated"));
        json_array_foreach (json_object_get(stream, "extents"), k, extent) {
            json_int_t first;
            json_int_t place;
            json_int_t count;

            assert_int_equal(json_unpack(extent, "[III!]", &first, &place, &count), 0);
            for (json_int_t n = 0; n < count; n++) {
                g_string_append_printf(line, " %lld=%lld", first + n, place + n);
            }
        }
        g_ptr_array_add(lines, g_string_free(line, FALSE));
    }
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void assert_like_ntfs_3g(unsigned fewest_lines)
{
    const struct output *output = NTSIM("ntfs", "v.img", "--format", "jsonl");
    g_autoptr(json_t) files = parse_lines(output->out);
    g_autoptr(GPtrArray) ours = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) theirs = ntfs_3g_list("v.img");

    assert_status(output, 0);
    assert_null(strstr(output->out, FILE_CONTENTS));
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        const json_t *name;
        size_t k;

        json_array_foreach (json_object_get(file, "names"), k, name) {
            char *start = g_strdup_printf(
                "%s #%lld %s %s", text_of(name, "path"), number_of(file, "record"),
                json_is_true(json_object_get(file, "directory")) ? "folder" : "file",
                text_of(file, "attributes"));

            g_ptr_array_add(ours, start);
            describe_streams(ours, start, json_object_get(file, "streams"));
            describe_streams(ours, start, json_object_get(file, "indexes"));
        }
    }
    g_ptr_array_sort(ours, by_text);
    g_ptr_array_sort(theirs, by_text);
    for (size_t i = 0; i < MIN(ours->len, theirs->len); i++) {
        assert_string_equal(ours->pdata[i], theirs->pdata[i]);
    }
    assert_int_equal(ours->len, theirs->len);
    assert_true(ours->len > fewest_lines);
    print_message("%zu records, %u names and streams\n", json_array_size(files), ours->len);
}

/* On a volume this full, the MFT is fragmented too. */
static void ten_thousand_files_are_as_ntfs_3g_lists_them(void **state)
{
    make_volume("64M", "4096", "512", 10000);
    assert_like_ntfs_3g(20000);
    assert_contains(NTSIM("ntfs", "v.img")->out, " 9000       1  \\Ördner 0\\report 5.txt\n");
}

static void other_geometries_are_too(void **state)
{
    make_volume("32M", "512", "512", 600);
    assert_like_ntfs_3g(1200);
    make_volume("32M", "4096", "4096", 600);
    assert_like_ntfs_3g(1200);
}

/* ---- Damage ---- */

struct image {
    uint8_t *bytes;
    size_t size;
};

/* Of the first few hundred, which lie together. */
static struct ntfs_record *record_of(struct image image, const char *path)
{
    const struct ntfs_boot_sector *boot = (const void *)image.bytes;
    g_autofree char *end = g_strdup_printf("  %s\n", path);
    const char *table = NTSIM("ntfs", "v.img")->out;
    const char *row = g_strrstr_len(table, strstr(table, end) - table, "\n");

    return (void *)(image.bytes + boot->mft_cluster * 4096 +
                    g_ascii_strtoull(row, NULL, 10) * 1024);
}

static void *attribute_of(struct ntfs_record *record, uint32_t type)
{
    struct ntfs_attribute *attribute = (void *)((uint8_t *)record + record->attributes_offset);

    while (attribute->type != type) {
        attribute = (void *)((uint8_t *)attribute + attribute->size);
    }
    return attribute;
}

/* Takes the damage back afterwards. */
static void assert_damage(struct image image, void *place, const void *bytes, size_t size,
                          const char *cause, bool lists_rest)
{
    g_autofree void *before = g_memdup2(place, size);

    memcpy(place, bytes, size);
    scratch_write("bad.img", image.bytes, image.size);
    memcpy(place, before, size);

    const struct output *output = NTSIM("ntfs", "bad.img", "-fjsonl");

    assert_refused(output, "bad.img", cause);

    g_autoptr(json_t) files = parse_lines(output->out);

    assert_int_equal(json_array_size(files) > 300, lists_rest);
}

static void damage_gets_a_message(void **state)
{
    make_volume("16M", "4096", "512", 300);

    struct image image;
    g_autofree uint8_t *bytes = g_bytes_unref_to_data(scratch_read("v.img"), &image.size);

    image.bytes = bytes;

    struct ntfs_record *file = record_of(image, "\\Ördner 0\\report 5.txt");
    struct ntfs_nonresident *data = attribute_of(file, NTFS_DATA);
    struct ntfs_resident *outer = attribute_of(record_of(image, "\\Ördner 0"), NTFS_FILE_NAME);
    struct ntfs_resident *inner = attribute_of(file, NTFS_FILE_NAME);
    struct ntfs_nonresident *list =
        attribute_of(record_of(image, "\\fragmented"), NTFS_ATTRIBUTE_LIST);

    assert_damage(image, (uint8_t *)file + 1022, BYTES("??"), "fix-up", true);
    assert_damage(image, file, BYTES("BAAD"), "header is damaged", true);
    assert_damage(image, &data->head.size, BYTES("\0\0"), "does not fit", true);
    assert_damage(image, (uint8_t *)data + data->runs_offset, BYTES("\x31\1\xff\xff\x7f"),
                  "extents", true);
    assert_damage(image, (uint8_t *)outer + outer->value_offset,
                  (uint8_t *)inner + inner->value_offset, sizeof(uint64_t), "in a loop", true);
    assert_true(list->head.is_nonresident);
    assert_damage(image, &list->data_size, BYTES("\1\0\0\1"), "attribute list", true);
    assert_damage(image, record_of(image, "\\$MFT"), BYTES("BAAD"), "MFT's own record", false);
    assert_damage(image, &((struct ntfs_boot_sector *)bytes)->cluster_sectors, BYTES("\0"),
                  "impossible sizes", false);
    assert_damage(image, bytes + 3, BYTES("FAT"), "--offset", false);
    scratch_write("bad.img", bytes, 40000);
    assert_refused(NTSIM("ntfs", "bad.img"), "bad.img", "cut short");
    assert_refused(NTSIM("ntfs", "."), ".", "directory");
    assert_status(RUN("sh", "-c", "head -c 1048576 /dev/zero | cat - v.img >disk.img"), 0);
    assert_contains(NTSIM("ntfs", "disk.img", "--offset", "0x100000")->out, "\\linked:größer\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_thousand_files_are_as_ntfs_3g_lists_them),
        cmocka_unit_test(other_geometries_are_too),
        cmocka_unit_test(damage_gets_a_message),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
