/* A YAML file as a tree in which every scalar is text, whatever it looks like. */
#pragma once

#include "sim/base/error.h"
#include "sim/inspect/arch.h"

enum {
    DOCUMENT_MAX_SIZE = 1 << 20,
    DOCUMENT_MAX_DEPTH = 16,
    /* These two count what an alias stands for each time. */
    DOCUMENT_MAX_NODES = 200000,
    DOCUMENT_MAX_TEXT = 16 << 20,
};

enum node_kind {
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAPPING,
};

struct node {
    enum node_kind kind;
    unsigned line;
    const char *key; /* the nearest one above it, or NULL */
    unsigned key_line;

    const char *text; /* valid UTF-8, which may hold NULs */
    size_t length;
    bool is_plain; /* not in quotes */

    GPtrArray *items; /* of a list, or a mapping's values; empty for a scalar */
};

struct document;

/*
 * A mapping whose only keys are names of architectures stands for its value for `arch`, and is left
 * out if it has none.
 */
struct document *document_parse(const char *path, GBytes *bytes, enum architecture arch,
                                GError **error);
void document_free(struct document *document);

const struct node *document_root(const struct document *document);

/* NULL if `node` is NULL, is no mapping or has no such key. */
const struct node *node_get(const struct node *node, const char *key);

/* True if nothing was written, or ~ or null. */
bool node_is_null(const struct node *node);
