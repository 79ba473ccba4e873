/* ntsim pt images */
#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/cli/cli.h"
#include "sim/pt/input/etl.h"

static const char *const kinds[] = {[ETL_LOAD] = "load",
                                    [ETL_UNLOAD] = "unload",
                                    [ETL_RUNDOWN_START] = "rundown-start",
                                    [ETL_RUNDOWN_END] = "rundown-end"};

static void print_row(const struct etl_image *image)
{
    g_autofree char *path = text_printable(image->path);

    printf("%-13s %6" PRIu32 " %16" PRIx64 " %10" PRIu64 " %08" PRIx32 " %s\n", kinds[image->kind],
           image->pid, image->base, image->size, image->timestamp, path);
}

/* The path is as the file has it. In ASCII, none of it can steer a terminal. */
static void print_json(const struct etl_image *image)
{
    g_autoptr(json_t) line = json_pack(
        "{ss sI so sI ss so so sI}", "kind", kinds[image->kind], "pid", (json_int_t)image->pid,
        "base", json_hex(image->base), "size", (json_int_t)MIN(image->size, INT64_MAX), "path",
        image->path, "timestamp", json_hex(image->timestamp), "checksum", json_hex(image->checksum),
        "ts", (json_int_t)MIN(image->time, INT64_MAX));

    json_dumpf(line, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
}

static bool list(const char *path, bool is_json, GError **error)
{
    g_autoptr(GBytes) file = file_map(path, "an ETL file", error);

    if (!file) {
        return false;
    }
    if (!etl_is_file(g_bytes_get_data(file, NULL), g_bytes_get_size(file))) {
        return refuse(error, "%s: it is %s", path,
                      g_bytes_get_size(file) == 0 ? "empty" : "not an ETL file");
    }
    g_autoptr(GArray) images = etl_read_images(path, file);

    if (!is_json) {
        printf("%-13s %6s %16s %10s %-8s %s\n", "kind", "pid", "base", "size", "stamp", "path");
    }
    for (size_t i = 0; i < images->len; i++) {
        (is_json ? print_json : print_row)(&g_array_index(images, struct etl_image, i));
    }
    return true;
}

enum outcome command_pt_images(const struct command *command, int argc, const char **argv,
                               GError **error)
{
    static const struct command own = {"pt", "images ETL", "List the image events of an ETL file",
                                       "ntsim pt images trace.etl --format jsonl", NULL};
    g_auto(GStrv) formats = NULL;
    struct poptOption options[] = {
        {"format", 'f', POPT_ARG_ARGV, &formats, 0, "table (default) or jsonl", "NAME"},
        POPT_TABLEEND,
    };
    g_auto(GStrv) operands = cli_parse(&own, argc, argv, options, error);
    enum listing_format format = LISTING_TABLE;

    if (!operands || !cli_table_or_jsonl(formats, &format, error)) {
        return OUTCOME_BAD_INPUT;
    }
    if (!operands[1] || operands[2]) {
        refuse(error, "pt images takes one ETL file");
        return OUTCOME_BAD_INPUT;
    }
    return list(operands[1], format == LISTING_JSONL, error) ? OUTCOME_OK : OUTCOME_BAD_INPUT;
}
