/* A scenario file as a tree that can be changed, and written out again. */
#pragma once

#include <jansson.h>

#include "sim/base/error.h"
#include "sim/inspect/arch.h"

/* A string is a scalar without quotes. This is one with them, or NULL if the text is not UTF-8. */
json_t *draft_text_new(const char *text, size_t length);

/* Of either kind of scalar, or else NULL. */
const char *draft_text(const json_t *value);

/* Aliases and choices by architecture are written out. The description is left out. */
json_t *draft_read(const char *path, enum architecture arch, GError **error);

/* Replaces `placeholder` in every key and value below `draft`. Returns how often it did. */
unsigned draft_replace(json_t *draft, const char *placeholder, const char *text);

/* As YAML. */
GBytes *draft_write(const json_t *draft);
