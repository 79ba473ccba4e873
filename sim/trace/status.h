/* NTSTATUS codes. */
#pragma once

#include "cores/base/bytes.h"

struct named_code {
    uint32_t code;
    const char *name;
};

/* The first name that the table has for the code, or NULL. */
const char *named_code_find(const struct named_code *table, size_t count, uint32_t code);

const struct named_code *status_table(size_t *count);

/* NULL for a code that has no name. */
const char *status_name(uint32_t status);

/* The name, or else the number. The caller frees it. */
char *status_word(uint32_t status);

/* "STATUS_ACCESS_VIOLATION (0xc0000005)", or only the number. The caller frees it. */
char *status_text(uint32_t status);

/* As !NT_SUCCESS: warnings count too. */
static inline bool status_is_failure(uint32_t status)
{
    return status > INT32_MAX;
}
