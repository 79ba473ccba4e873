#include "sim/machine/pt/code_history.h"

#include <string.h>

void code_history_init(struct code_history *history)
{
    *history = (struct code_history){
        .versions = g_array_new(FALSE, FALSE, sizeof(struct code_version)),
        .by_page = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .contents =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
    };
}

void code_history_clear(struct code_history *history)
{
    g_array_unref(history->versions);
    g_hash_table_unref(history->by_page);
    g_hash_table_unref(history->contents);
}

static void *key_of(uint64_t address)
{
    return GSIZE_TO_POINTER(address / PAGE_SIZE);
}

static GBytes *keep(struct code_history *history, const uint8_t *bytes)
{
    g_autoptr(GBytes) page = g_bytes_new(bytes, PAGE_SIZE);

    if (!g_hash_table_contains(history->contents, page)) {
        g_hash_table_add(history->contents, g_bytes_ref(page));
    }
    return g_hash_table_lookup(history->contents, page);
}

const struct code_version *code_history_add(struct code_history *history, uint64_t address,
                                            uint64_t time, const uint8_t *bytes)
{
    GArray *indices = g_hash_table_lookup(history->by_page, key_of(address));
    const guint index = history->versions->len;

    if (!indices) {
        indices = g_array_new(FALSE, FALSE, sizeof(index));
        g_hash_table_insert(history->by_page, key_of(address), indices);
    }
    const struct code_version version = {address / PAGE_SIZE * PAGE_SIZE,
                                         indices->len == 0 ? 0 : time, keep(history, bytes)};

    g_array_append_val(indices, index);
    g_array_append_val(history->versions, version);
    return code_history_at(history, index);
}

const struct code_version *code_history_find(const struct code_history *history, uint64_t address,
                                             uint64_t time)
{
    const GArray *indices = g_hash_table_lookup(history->by_page, key_of(address));
    const struct code_version *found = NULL;

    for (guint low = 0, high = indices ? indices->len : 0; low < high;) {
        const guint middle = low + (high - low) / 2;
        const struct code_version *version =
            code_history_at(history, g_array_index(indices, guint, middle));

        if (version->time <= time) {
            found = version;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

uint64_t code_history_note(struct code_history *history, uint64_t address, size_t size,
                           const uint8_t *frame, uint64_t now)
{
    const struct code_version *latest = code_history_find(history, address, UINT64_MAX);
    const size_t offset = address % PAGE_SIZE;

    if (!latest || memcmp((const uint8_t *)g_bytes_get_data(latest->page, NULL) + offset,
                          frame + offset, size) != 0) {
        latest = code_history_add(history, address, now, frame);
    }
    return latest->time;
}

void code_history_truncate(struct code_history *history, size_t count)
{
    for (size_t i = history->versions->len; i > count; i--) {
        GArray *indices =
            g_hash_table_lookup(history->by_page, key_of(code_history_at(history, i - 1)->address));

        g_array_set_size(indices, indices->len - 1);
    }
    g_array_set_size(history->versions, (guint)MIN(count, history->versions->len));
}
