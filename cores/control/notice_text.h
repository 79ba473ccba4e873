/*
 * A notice as a debug print, where the only line to the host is a kernel debugger's. It then keeps
 * its place among the other prints. It is the mark, and then the type and the body in hex.
 */
#pragma once

#include "cores/control/notice.h"

#define NOTICE_MARK "<ntsim>"

/* A virtual machine's start-up task prints this, until it gets a payload. */
#define NOTICE_READY_TEXT "ntsim: ready for a payload\n"

enum {
    NOTICE_TEXT_SIZE = sizeof(NOTICE_MARK) + 2 * (1 + sizeof(union notice_body)) + 1
};
_Static_assert(NOTICE_TEXT_SIZE <= 512, "Windows cuts a print there.");

static inline char *notice_put_hex(char *text, uint8_t byte)
{
    *text++ = "0123456789abcdef"[byte / 16];
    *text++ = "0123456789abcdef"[byte % 16];
    return text;
}

/* Returns its length. It ends with a newline and a NUL. */
static inline size_t notice_as_text(char text[static NOTICE_TEXT_SIZE], enum notice_type type,
                                    const void *body)
{
    char *end = notice_put_hex(text + sizeof(NOTICE_MARK) - 1, (uint8_t)type);

    __builtin_memcpy(text, NOTICE_MARK, sizeof(NOTICE_MARK) - 1);
    for (size_t i = 0; i < notice_size(type); i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it cannot tell the size. */
        end = notice_put_hex(end, ((const uint8_t *)body)[i]);
    }
    *end++ = '\n';
    *end = '\0';
    return (size_t)(end - text);
}
