/* One of the guest's instructions, as text. */
#pragma once

#include <jansson.h>

#include "sim/inspect/guest.h"

struct instruction {
    char *text; /* NULL if it cannot be read */
    char *bytes;
    bool is_valid; /* A CPU with more features would run it. */
};

/* As memory_read, but code that is paged out comes from its file. */
size_t instruction_read_bytes(const struct guest *guest, uint64_t address, uint8_t *bytes,
                              size_t size);

/* The one at `ip`, for the mode of the guest's CPU. It sees through paging and tracepoints. */
struct instruction instruction_read(const struct guest *guest, uint64_t ip);

/* The one that `code` would be at `ip`. */
struct instruction instruction_decode(const struct guest *guest, uint64_t ip, const uint8_t *code,
                                      size_t size);

void instruction_clear(struct instruction *instruction);

/* NULL if it cannot be read. */
json_t *instruction_json(const struct instruction *instruction);
