#include "sim/pt/code/mapping.h"

#include "sim/base/text.h"

enum {
    REGION_BITS = 26
};

static void free_mapping(void *element)
{
    struct pt_mapping *mapping = element;

    g_clear_pointer(&mapping->functions, g_array_unref);
    g_free(mapping->memory);
    g_free(mapping->file_name);
    g_free(mapping);
}

void pt_mappings_init(struct pt_mappings *mappings)
{
    mappings->all = g_ptr_array_new_with_free_func(free_mapping);
    mappings->by_region =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
}

void pt_mappings_clear(struct pt_mappings *mappings)
{
    g_hash_table_unref(mappings->by_region);
    g_ptr_array_unref(mappings->all);
}

struct pt_mapping *pt_mappings_add(struct pt_mappings *mappings, const char *path, uint64_t base,
                                   uint32_t size)
{
    const char *separator = strrchr(path, '\\');
    struct pt_mapping *mapping = g_new(struct pt_mapping, 1);

    *mapping = (struct pt_mapping){
        .file_name = text_printable(separator ? separator + 1 : path),
        .base = base,
        .size = size,
    };
    g_ptr_array_add(mappings->all, mapping);
    for (uint64_t region = base >> REGION_BITS;
         size != 0 && region <= (base + size - 1) >> REGION_BITS; region++) {
        GPtrArray *list = g_hash_table_lookup(mappings->by_region, GSIZE_TO_POINTER(region));

        if (!list) {
            list = g_ptr_array_new();
            g_hash_table_insert(mappings->by_region, GSIZE_TO_POINTER(region), list);
        }
        g_ptr_array_add(list, mapping);
    }
    return mapping;
}

static struct pt_mapping *better(struct pt_mapping *best, struct pt_mapping *other,
                                 struct pt_moment moment)
{
    const bool is_there =
        (other->pid == PT_ALL_PROCESSES || other->pid == moment.pid) && other->from <= moment.time;

    return is_there && (!best || other->is_given || (!best->is_given && other->from > best->from))
               ? other
               : best;
}

struct pt_mapping *pt_mappings_at(const struct pt_mappings *mappings, uint64_t address,
                                  struct pt_moment moment)
{
    const GPtrArray *list =
        g_hash_table_lookup(mappings->by_region, GSIZE_TO_POINTER(address >> REGION_BITS));
    struct pt_mapping *best = NULL;

    for (size_t i = 0; list && i < list->len; i++) {
        struct pt_mapping *mapping = list->pdata[i];

        best = address - mapping->base < mapping->size ? better(best, mapping, moment) : best;
    }
    return best;
}

struct pt_mapping *pt_mappings_named(const struct pt_mappings *mappings, const char *file_name,
                                     struct pt_moment moment)
{
    struct pt_mapping *best = NULL;

    for (size_t i = 0; i < mappings->all->len; i++) {
        struct pt_mapping *mapping = mappings->all->pdata[i];

        if (g_ascii_strcasecmp(mapping->file_name, file_name) == 0) {
            best = better(best, mapping, moment);
        }
    }
    return best;
}
