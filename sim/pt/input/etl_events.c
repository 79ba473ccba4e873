/* The kernel's events about images and about Intel PT. */
#include "sim/base/text.h"
#include "sim/pt/input/etl.h"

enum {
    HOOK_LOAD = 0x030a,
    HOOK_UNLOAD = 0x1402,
    HOOK_RUNDOWN_START = 0x1403,
    HOOK_RUNDOWN_END = 0x1404,
    HOOK_LOAD_IN_GROUP = 0x140a, /* as the class's schema numbers it */
    HOOK_PT = 0x1f20,
};

/*
 * It follows the base and the size. Then come the default base, four reserved words and the path.
 */
struct image_facts {
    uint32_t pid;
    uint32_t checksum;
    uint32_t timestamp;
    uint32_t signature;
} WIRE_FORMAT;

static bool find_kind(uint16_t hook, enum etl_image_kind *kind)
{
    static const struct {
        uint16_t hook;
        enum etl_image_kind kind;
    } kinds[] = {
        {HOOK_LOAD, ETL_LOAD},
        {HOOK_LOAD_IN_GROUP, ETL_LOAD},
        {HOOK_UNLOAD, ETL_UNLOAD},
        {HOOK_RUNDOWN_START, ETL_RUNDOWN_START},
        {HOOK_RUNDOWN_END, ETL_RUNDOWN_END},
    };

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].hook == hook) {
            *kind = kinds[i].kind;
            return true;
        }
    }
    return false;
}

static bool add_image(void *images, const struct etl_record *record)
{
    const size_t word = record->pointer_size;
    const size_t path = 3 * word + sizeof(struct image_facts) + 4 * sizeof(uint32_t);
    struct etl_image image = {.time = record->time};

    if (!find_kind(record->hook, &image.kind) || record->size < path) {
        return true;
    }
    const struct image_facts *facts = (const void *)(record->payload + 2 * word);

    memcpy(&image.base, record->payload, word);
    memcpy(&image.size, record->payload + word, word);
    image.is_kernels = image.base >> (word * CHAR_BIT - 1) != 0;
    image.pid = facts->pid;
    image.checksum = facts->checksum;
    image.timestamp = facts->timestamp;
    image.path = text_from_utf16(record->payload + path, record->size - path);
    g_array_append_val((GArray *)images, image);
    return true;
}

static void clear_image(void *image)
{
    g_free(((struct etl_image *)image)->path);
}

static int compare_times(const void *left, const void *right)
{
    const uint64_t first = ((const struct etl_image *)left)->time;
    const uint64_t second = ((const struct etl_image *)right)->time;

    return (first > second) - (first < second);
}

GArray *etl_read_images(const char *path, GBytes *file)
{
    GArray *images = g_array_new(FALSE, FALSE, sizeof(struct etl_image));

    g_array_set_clear_func(images, clear_image);
    etl_visit(path, file, add_image, images);
    g_array_sort(images, compare_times);
    return images;
}

const struct etl_pt *etl_pt_of(const struct etl_record *record)
{
    const struct etl_pt *event = (const void *)record->payload;

    return record->hook == HOOK_PT && record->size >= sizeof(*event) &&
                   event->size <= record->size - sizeof(*event)
               ? event
               : NULL;
}
