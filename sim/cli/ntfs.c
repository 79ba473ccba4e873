/* ntsim ntfs */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "cores/ntfs/snapshot.h"
#include "sim/base/text.h"
#include "sim/cli/cli.h"

enum {
    MOST_WARNINGS = 20,
    BOOT_SIGNATURE_OFFSET = 510,
    BOOT_SIGNATURE = 0xaa55,
};

struct listing {
    const char *path;
    int file;
    uint64_t offset;
    bool is_json;
    GString *line;
    uint64_t line_count;
    uint64_t damaged;
};

static size_t read_block(void *context, uint64_t offset, uint8_t *block)
{
    const struct listing *listing = context;
    const ssize_t size =
        pread(listing->file, block, NTFS_BLOCK_SIZE, (off_t)(listing->offset + offset));

    return (size_t)MAX(size, 0);
}

static const char *member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_row(const json_t *file, const json_t *name, const json_t *stream)
{
    const char *path = member_text(name, "path");
    const char *stream_name = member_text(stream, "name") ?: "";
    g_autofree char *text = g_strconcat(path ? "" : "?\\", path ?: member_text(name, "name"),
                                        *stream_name ? ":" : "", stream_name, NULL);
    g_autofree char *printable = text_printable(text);

    printf("%10lld %10s ", json_integer_value(json_object_get(file, "record")),
           member_text(file, "attributes"));
    if (stream) {
        printf("%15lld %7zu", json_integer_value(json_object_get(stream, "size")),
               json_array_size(json_object_get(stream, "extents")));
    } else {
        printf("%15s %7s", json_is_true(json_object_get(file, "directory")) ? "folder" : "-", "-");
    }
    printf("  %s\n", printable);
}

/* A row for each stream under each name, and one for a folder itself. */
static void print_rows(const char *line)
{
    g_autoptr(json_t) file = json_loads(line, 0, NULL);
    const json_t *streams = json_object_get(file, "streams");
    const json_t *name;
    size_t i;

    json_array_foreach (json_object_get(file, "names"), i, name) {
        if (json_array_size(streams) == 0 || json_is_true(json_object_get(file, "directory"))) {
            print_row(file, name, NULL);
        }
        for (size_t k = 0; k < json_array_size(streams); k++) {
            print_row(file, name, json_array_get(streams, k));
        }
    }
}

static void put(void *context, char character)
{
    struct listing *listing = context;

    g_string_append_c(listing->line, character);
    if (character != '\n') {
        return;
    }
    if (listing->is_json) {
        fputs(listing->line->str, stdout);
    } else {
        if (listing->line_count++ == 0) {
            printf("%10s %10s %15s %7s  %s\n", "record", "attributes", "size", "extents", "path");
        }
        print_rows(listing->line->str);
    }
    g_string_truncate(listing->line, 0);
}

static void on_damage(void *context, uint64_t record, enum ntfs_status status)
{
    struct listing *listing = context;

    if (listing->damaged++ < MOST_WARNINGS) {
        warn("%s: record %" PRIu64 ": %s", listing->path, record, ntfs_status_text(status));
    }
}

static bool list(struct listing *listing, GError **error)
{
    g_autofree struct ntfs_snapshot *snapshot = g_new0(struct ntfs_snapshot, 1);

    if (pread(listing->file, &(char){0}, 1, 0) < 0) {
        return refuse_errno(error, listing->path, "cannot read");
    }
    snapshot->out = (struct json_out){put, listing};
    snapshot->on_damage = on_damage;
    snapshot->volume.read = read_block;
    snapshot->volume.context = listing;

    const enum ntfs_status status = ntfs_snapshot_take(snapshot);
    const bool may_be_disk =
        status == NTFS_NOT_NTFS &&
        load16(snapshot->volume.cache[0].bytes + BOOT_SIGNATURE_OFFSET) == BOOT_SIGNATURE;

    if (status != NTFS_OK) {
        return refuse(error, "%s: %s%s", listing->path, ntfs_status_text(status),
                      may_be_disk ? "; for a whole disk, give the partition's start as --offset"
                                  : "");
    }
    return listing->damaged == 0 ||
           refuse(error, "%s: %" PRIu64 " of %" PRIu64 " records %s damaged; the rest is listed",
                  listing->path, listing->damaged, snapshot->volume.record_count,
                  listing->damaged == 1 ? "is" : "are");
}

enum outcome command_ntfs(const struct command *command, int argc, const char **argv,
                          GError **error)
{
    g_auto(GStrv) formats = NULL;
    g_auto(GStrv) offsets = NULL;
    struct poptOption options[] = {
        {"format", 'f', POPT_ARG_ARGV, &formats, 0, "table (default) or jsonl", "NAME"},
        {"offset", 0, POPT_ARG_ARGV, &offsets, 0, "where the volume starts in a disk", "BYTES"},
        POPT_TABLEEND,
    };
    g_auto(GStrv) operands = cli_parse(command, argc, argv, options, error);
    g_autoptr(GString) line = g_string_new(NULL);
    struct listing listing = {.line = line};
    enum listing_format format = LISTING_TABLE;

    if (!operands || !cli_table_or_jsonl(formats, &format, error) ||
        !cli_number("offset", offsets, 0, INT64_MAX, &listing.offset, error)) {
        return OUTCOME_BAD_INPUT;
    }
    if (operands[1]) {
        refuse(error, "ntfs takes one volume");
        return OUTCOME_BAD_INPUT;
    }
    listing.path = operands[0];
    listing.is_json = format == LISTING_JSONL;
    listing.file = open(listing.path, O_RDONLY | O_CLOEXEC);
    if (listing.file < 0) {
        refuse_errno(error, listing.path, "cannot open");
        return OUTCOME_BAD_INPUT;
    }
    const bool is_sound = list(&listing, error);

    close(listing.file);
    return is_sound ? OUTCOME_OK : OUTCOME_BAD_INPUT;
}
