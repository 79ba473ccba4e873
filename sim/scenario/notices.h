/* Taking the kernel's notices out of their frames. Any driver can write to the port, too. */
#pragma once

#include "cores/control/notice.h"

struct notice_decoder {
    uint8_t frame[1 + sizeof(union notice_body)];
    size_t size; /* also counts what did not fit */
    bool is_escaped;
};

/* Returns true if `byte` completes a notice of a known type and the right size. */
bool notice_decoder_feed(struct notice_decoder *decoder, uint8_t byte, enum notice_type *type,
                         union notice_body *body);

/* The same for a print; see cores/control/notice_text.h. */
bool notice_from_text(const char *text, size_t size, enum notice_type *type,
                      union notice_body *body);
