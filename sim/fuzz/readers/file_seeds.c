/* file_seeds etl|dump FOLDER: writes inputs for the target ipt_input or dump. */
#include <string.h>

#include "sim/pt/tests/bytes.h"
#include "sim/pt/tests/samples.h"

#define TRACE START("\0") TAKEN PGD_NO_IP

/* Takes `file`. */
static bool save(const char *folder, const char *name, GByteArray *file)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    const bool is_saved = g_file_set_contents(path, (const char *)file->data, file->len, NULL);

    g_byte_array_unref(file);
    return is_saved;
}

static GByteArray *make_etl(bool is_compressed)
{
    g_autoptr(GByteArray) records = g_byte_array_new();
    GByteArray *file = sample_etl();

    sample_add_image(records,
                     (struct sample_image){SAMPLE_LOAD, 1, 4, 0x1000, 0x1000, 7, "\\a.sys"});
    sample_add_image(records,
                     (struct sample_image){SAMPLE_UNLOAD, 3, 4, 0x1000, 0x1000, 7, "\\a.sys"});
    sample_add_pt(records, (struct sample_pt){2, 4, 8, 0}, (const uint8_t *)TRACE,
                  sizeof(TRACE) - 1);
    sample_add_buffer(file, records, 1, is_compressed);
    return file;
}

static bool save_dumps(const char *folder)
{
    static const uint8_t page[4096] = {0x90, 0xc3};
    GByteArray *full = sample_full_dump(page);
    const bool has_others =
        save(folder, "bitmap", sample_convert_dump(full->data, full->len, SAMPLE_BITMAP_DUMP)) &&
        save(folder, "ranges", sample_convert_dump(full->data, full->len, SAMPLE_RANGES_DUMP)) &&
        save(folder, "mini", sample_minidump(page, 2));

    return save(folder, "full", full) && has_others;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "etl") == 0) {
        return !save(argv[2], "plain", make_etl(false)) ||
               !save(argv[2], "compressed", make_etl(true));
    }
    return argc != 3 || !save_dumps(argv[2]);
}
