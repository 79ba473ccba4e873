#include "sim/machine/code_pages.h"

static void clear_page(void *data)
{
    g_clear_pointer(&((struct code_page *)data)->bytes, g_array_unref);
}

static struct code_page *page_at(const struct code_pages *code, size_t index)
{
    return &g_array_index(code->pages, struct code_page, index);
}

static void index_page(const struct code_pages *code, size_t index)
{
    g_hash_table_insert(code->indexes, GSIZE_TO_POINTER(page_at(code, index)->frame),
                        GSIZE_TO_POINTER(index + 1));
}

void code_pages_init(struct code_pages *code)
{
    code->pages = g_array_new(FALSE, FALSE, sizeof(struct code_page));
    code->indexes = g_hash_table_new(NULL, NULL);
    g_array_set_clear_func(code->pages, clear_page);
}

void code_pages_clear(struct code_pages *code)
{
    g_array_unref(code->pages);
    g_hash_table_unref(code->indexes);
}

void code_pages_copy(struct code_pages *to, const struct code_pages *from)
{
    g_array_set_size(to->pages, 0);
    g_hash_table_remove_all(to->indexes);
    g_array_append_vals(to->pages, from->pages->data, from->pages->len);
    for (size_t i = 0; i < to->pages->len; i++) {
        struct code_page *page = page_at(to, i);

        page->bytes = page->bytes ? g_array_copy(page->bytes) : NULL;
        index_page(to, i);
    }
}

struct code_page *code_pages_find(const struct code_pages *code, size_t frame)
{
    const size_t index =
        GPOINTER_TO_SIZE(g_hash_table_lookup(code->indexes, GSIZE_TO_POINTER(frame)));

    return index != 0 ? page_at(code, index - 1) : NULL;
}

void code_pages_add(struct code_pages *code, size_t frame, uint64_t address, bool is_read_only)
{
    const struct code_page page = {
        .frame = frame, .address = address, .is_read_only = is_read_only};

    g_array_append_val(code->pages, page);
    index_page(code, code->pages->len - 1);
}

void code_pages_drop(struct code_pages *code, size_t frame)
{
    const struct code_page *page = code_pages_find(code, frame);

    if (!page) {
        return;
    }
    const guint index = (guint)(page - page_at(code, 0));

    g_hash_table_remove(code->indexes, GSIZE_TO_POINTER(frame));
    g_array_remove_index_fast(code->pages, index);
    if (index < code->pages->len) {
        index_page(code, index);
    }
}

static guint count_bytes_before(const GArray *bytes, size_t offset)
{
    guint low = 0;

    for (guint high = bytes->len; low < high;) {
        const guint middle = (low + high) / 2;

        if (g_array_index(bytes, struct code_byte, middle).offset < offset) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct code_byte *code_page_next_byte(const struct code_page *page, size_t offset)
{
    const guint index = page->bytes ? count_bytes_before(page->bytes, offset) : 0;

    return page->bytes && index < page->bytes->len
               ? &g_array_index(page->bytes, struct code_byte, index)
               : NULL;
}

struct code_byte *code_page_add_byte(struct code_page *page, size_t offset, uint8_t original)
{
    const struct code_byte *next = code_page_next_byte(page, offset);
    const struct code_byte byte = {.offset = (uint16_t)offset, .original = original};

    if (!next || next->offset != offset) {
        page->bytes = page->bytes ?: g_array_new(FALSE, FALSE, sizeof(byte));
        g_array_insert_val(page->bytes, count_bytes_before(page->bytes, offset), byte);
    }
    return code_page_next_byte(page, offset);
}

void code_page_note_run(struct code_page *page, size_t offset, size_t size)
{
    for (size_t count; size != 0; offset += count, size -= count) {
        count = MIN(size, 64 - offset % 64);
        page->has_run[offset / 64] |= UINT64_MAX >> (64 - count) << offset % 64;
    }
}
