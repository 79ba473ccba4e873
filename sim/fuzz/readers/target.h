/* What the libFuzzer targets share. */
#pragma once

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "cores/base/bytes.h"

#ifdef NDEBUG
#error "The targets state the readers' contracts as assertions."
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* These read what a reader has handed out, so that ASan checks that it is all there. */
static inline void touch_bytes(const void *bytes, size_t size)
{
    if (size != 0) {
        (void)((const volatile uint8_t *)bytes)[0];
        (void)((const volatile uint8_t *)bytes)[size - 1];
    }
}

static inline void touch_text(const char *text, size_t limit)
{
    const size_t length = strlen(text);

    assert(length < limit);
}
