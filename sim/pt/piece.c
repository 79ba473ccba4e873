#include "sim/pt/piece.h"

#include <inttypes.h>
#include <string.h>

/* A ring that has not wrapped has no PSB behind its position, so that part adds nothing. */
bool pt_visit_ring(const struct pt_visitor *visitor, const struct pt_piece *piece,
                   const uint8_t *bytes, size_t size, size_t position)
{
    size_t end = size;

    if (!visitor->begin(visitor->context, piece)) {
        return true;
    }
    while (position != 0 && end > position && bytes[end - 1] == 0) {
        end--;
    }
    const bool goes_on =
        (end == position || visitor->feed(visitor->context, bytes + position, size - position)) &&
        visitor->feed(visitor->context, bytes, position);

    visitor->end(visitor->context);
    return goes_on;
}

char *pt_piece_name(const struct pt_piece *piece)
{
    GString *name = g_string_new(NULL);

    if (piece->has_cpu) {
        g_string_append_printf(name, ", CPU %u", piece->cpu);
    }
    if (piece->has_thread) {
        g_string_append_printf(name, ", thread %" PRIu32, piece->tid);
    }
    if (piece->event) {
        g_string_append_printf(name, ", %s at %" PRIu64, piece->event, piece->time);
    }
    return g_string_free(g_string_erase(name, 0, MIN((gssize)name->len, 2)), FALSE);
}

void pt_joiner_feed(struct pt_joiner *joiner, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0, portion; done < size; done += portion) {
        portion = MIN(size - done, sizeof(joiner->bytes) - joiner->size);
        memcpy(joiner->bytes + joiner->size, bytes + done, portion);
        joiner->size += portion;

        const size_t used = joiner->take(joiner->context, joiner->bytes, joiner->size, false);

        joiner->size -= used;
        memmove(joiner->bytes, joiner->bytes + used, joiner->size);
    }
}

void pt_joiner_end(struct pt_joiner *joiner)
{
    joiner->take(joiner->context, joiner->bytes, joiner->size, true);
    joiner->size = 0;
}
