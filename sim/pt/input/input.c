#include "sim/pt/input/input.h"

#include <sys/stat.h>

#include "sim/base/file.h"

enum {
    PORTION_SIZE = 1 << 16
};

static bool visit_raw(struct pt_input *input, const struct pt_visitor *visitor, GError **error)
{
    uint8_t bytes[PORTION_SIZE];
    size_t size;
    const uint8_t *portion = g_bytes_get_data(input->start, &size);

    if (!visitor->begin(visitor->context, &(struct pt_piece){0})) {
        return true;
    }
    for (uint64_t done = size; size != 0 && visitor->feed(visitor->context, portion, size);
         done += size) {
        pt_advance(visitor, done, input->size);
        size = fread(bytes, 1, sizeof(bytes), input->file);
        portion = bytes;
    }
    const bool is_sound = !ferror(input->file) || refuse_errno(error, input->path, "cannot read");

    visitor->end(visitor->context);
    return is_sound;
}

const struct pt_kind pt_raw_trace = {
    .name = "a raw trace",
    .if_empty = "it has no PSB packet to start from: it is no Intel PT trace, or too short a part "
                "of one",
    .visit = visit_raw,
};

static const struct pt_kind *find_kind(GBytes *start)
{
    static const struct pt_kind *const kinds[] = {&pt_own_trace, &pt_etl_file, &pt_thread_rings};
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(start, &size);

    for (size_t i = 0; size != 0 && i < COUNT_OF(kinds); i++) {
        if (kinds[i]->matches(bytes, size)) {
            return kinds[i];
        }
    }
    return &pt_raw_trace;
}

struct pt_input *pt_input_open(const char *path, struct pt_code *code, GError **error)
{
    g_autoptr(pt_input_t) input = g_new0(struct pt_input, 1);
    uint8_t bytes[PORTION_SIZE];
    struct stat status;

    input->path = path;
    input->file = fopen(path, "rbe");
    if (!input->file || fstat(fileno(input->file), &status) != 0) {
        refuse_errno(error, path, "cannot open");
        return NULL;
    }
    input->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    input->start = g_bytes_new(bytes, fread(bytes, 1, sizeof(bytes), input->file));
    if (ferror(input->file)) {
        refuse_errno(error, path, "cannot read");
        return NULL;
    }
    input->kind = find_kind(input->start);
    if (input->kind != &pt_raw_trace) {
        input->whole = file_map(path, input->kind->name, error);
        if (!input->whole || (input->kind->open && !input->kind->open(input, code, error))) {
            return NULL;
        }
    }
    return g_steal_pointer(&input);
}

void pt_input_close(struct pt_input *input)
{
    if (input->state) {
        input->kind->close(input);
    }
    g_bytes_unref(input->whole);
    g_bytes_unref(input->start);
    g_clear_pointer(&input->file, fclose);
    g_free(input);
}
