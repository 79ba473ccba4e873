#include "sim/scenario/notices.h"

#include <glib.h>

#include "cores/control/notice_text.h"

#include <string.h>

#include "sim/base/text.h"

static bool end_frame(struct notice_decoder *decoder, enum notice_type *type,
                      union notice_body *body)
{
    const size_t size = decoder->size;

    decoder->size = 0;
    decoder->is_escaped = false;
    if (size == 0 || decoder->frame[0] >= NOTICE_TYPE_COUNT ||
        size != 1 + notice_size((enum notice_type)decoder->frame[0])) {
        return false;
    }
    *type = (enum notice_type)decoder->frame[0];
    memcpy(body, decoder->frame + 1, size - 1);
    return true;
}

bool notice_decoder_feed(struct notice_decoder *decoder, uint8_t byte, enum notice_type *type,
                         union notice_body *body)
{
    if (byte == NOTICE_END) {
        return end_frame(decoder, type, body);
    }
    if (byte == NOTICE_ESCAPE) {
        decoder->is_escaped = true;
        return false;
    }
    if (decoder->is_escaped) {
        byte = byte == NOTICE_ESCAPED_END ? NOTICE_END : NOTICE_ESCAPE;
        decoder->is_escaped = false;
    }
    if (decoder->size < sizeof(decoder->frame)) {
        decoder->frame[decoder->size] = byte;
    }
    decoder->size++;
    return false;
}

bool notice_from_text(const char *text, size_t size, enum notice_type *type,
                      union notice_body *body)
{
    const size_t start = strlen(NOTICE_MARK);
    uint8_t bytes[1 + sizeof(*body)] = {0};
    size_t count = 0;

    if (size < start || memcmp(text, NOTICE_MARK, start) != 0) {
        return false;
    }
    for (const char *pair = text + start; pair + 1 < text + size && count < sizeof(bytes);
         pair += 2) {
        bytes[count++] = (uint8_t)text_hex_pair(pair);
    }
    *type = (enum notice_type)bytes[0];
    memcpy(body, bytes + 1, sizeof(*body));
    return bytes[0] < NOTICE_TYPE_COUNT && count == 1 + notice_size(*type);
}
