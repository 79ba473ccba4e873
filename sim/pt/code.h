/* The memory that a trace ran in, as far as files tell it. */
#pragma once

#include <stdint.h>

#include "sim/base/error.h"

typedef struct pt_code pt_code_t; /* for g_autoptr */

struct pt_code *pt_code_new(void);
void pt_code_free(struct pt_code *code);

/* `spec` is FILE@ADDRESS. Both of these fail if the memory is taken. */
bool pt_code_add_raw(struct pt_code *code, const char *spec, GError **error);

/* `spec` is a PE file, with @ADDRESS unless it ran at its preferred base. */
bool pt_code_add_image(struct pt_code *code, const char *spec, GError **error);

/* Copies up to `size` bytes, and returns how many there were. */
size_t pt_code_read(const struct pt_code *code, uint64_t address, uint8_t *bytes, size_t size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_code_t, pt_code_free)
