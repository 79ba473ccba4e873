/* An ETL file as an input: the buffers that go with its events, and where its images lay. */
#include "cores/ipt/windows.h"
#include "sim/pt/input/etl.h"
#include "sim/pt/input/input.h"

/* An image that is first heard of as it goes, or in a rundown, has been there all along. */
static void note_image(struct pt_mappings *mappings, const struct etl_image *image)
{
    const uint32_t pid = image->is_kernels ? PT_ALL_PROCESSES : image->pid;
    struct pt_mapping *mapping =
        pt_mappings_at(mappings, image->base, (struct pt_moment){pid, image->time});

    if (image->kind == ETL_LOAD || !mapping || mapping->base != image->base) {
        mapping = pt_mappings_add(mappings, image->path, image->base, (uint32_t)image->size);
        mapping->pid = pid;
        mapping->timestamp = image->timestamp;
        mapping->from = image->kind == ETL_LOAD ? image->time : 0;
    }
}

static bool open_file(struct pt_input *input, struct pt_code *code, GError **error)
{
    g_autoptr(GArray) images = etl_read_images(NULL, input->whole);

    for (size_t i = 0; i < images->len; i++) {
        note_image(&code->mappings, &g_array_index(images, struct etl_image, i));
    }
    return true;
}

struct search {
    const struct pt_visitor *visitor;
    uint64_t size;
};

static bool visit_record(void *context, const struct etl_record *record)
{
    const struct search *search = context;
    const struct etl_pt *event = etl_pt_of(record);

    pt_advance(search->visitor, record->file_offset, search->size);
    if (!event) {
        return true;
    }
    const union ipt_settings settings = {.bits = event->settings};
    const bool is_full = event->size >= (uint32_t)IPT_SMALLEST_BUFFER << settings.size;
    const struct pt_piece piece = {
        .has_cpu = true,
        .has_thread = true,
        .cpu = record->cpu,
        .pid = event->pid,
        .tid = event->tid,
        .time = event->time,
        .event = "event",
    };

    return pt_visit_ring(search->visitor, &piece, event->bytes, event->size,
                         is_full ? MIN(event->position, event->size) : event->size);
}

static bool visit(struct pt_input *input, const struct pt_visitor *visitor, GError **error)
{
    etl_visit(input->path, input->whole, visit_record, &(struct search){visitor, input->size});
    return true;
}

const struct pt_kind pt_etl_file = {
    .name = "an ETL file",
    .if_empty = "it has no Intel PT events; record it with a ProcessorTrace element in the profile",
    .matches = etl_is_file,
    .open = open_file,
    .visit = visit,
};
