#include "sim/scenario/read/document.h"

#include "sim/scenario/read/syntax.h"

struct document {
    GPtrArray *nodes;
    GStringChunk *texts;
    const struct node *root;
};

/* How much a node stands for. */
struct extent {
    size_t nodes;
    size_t text;
};

struct anchor {
    const struct node *node; /* NULL if it was for the other architecture */
    struct extent extent;
    unsigned height;
};

struct parser {
    const char *path;
    GBytes *bytes;
    enum architecture arch;
    GError **error;
    struct document *document;

    yaml_parser_t yaml;
    yaml_event_t event;
    GHashTable *anchors;
    struct extent total;
    unsigned deepest; /* since the node at hand began */
};

#define refuse_at(parser, line, format, ...)                                                       \
    refuse((parser)->error, "%s:%u: " format, (parser)->path, line, ##__VA_ARGS__)

static unsigned event_line(const struct parser *parser)
{
    return (unsigned)parser->event.start_mark.line + 1;
}

static bool next_event(struct parser *parser)
{
    yaml_event_delete(&parser->event);
    return yaml_parser_parse(&parser->yaml, &parser->event) ||
           syntax_refuse(&parser->yaml, parser->path, parser->bytes, parser->error);
}

static void free_node(void *node)
{
    g_ptr_array_unref(((struct node *)node)->items);
    g_free(node);
}

/* Takes a reference to the items. */
static struct node *keep_node(const struct parser *parser, struct node node)
{
    struct node *kept = g_memdup2(&node, sizeof(node));

    kept->items = node.items ? g_ptr_array_ref(node.items) : g_ptr_array_new();
    g_ptr_array_add(parser->document->nodes, kept);
    return kept;
}

static bool account(struct parser *parser, struct extent extent, unsigned depth)
{
    const unsigned line = event_line(parser);

    parser->total.nodes += extent.nodes;
    parser->total.text += extent.text;
    parser->deepest = MAX(parser->deepest, depth);
    if (depth > DOCUMENT_MAX_DEPTH) {
        return refuse_at(parser, line, "lists and mappings may nest %d deep", DOCUMENT_MAX_DEPTH);
    }
    if (parser->total.nodes > DOCUMENT_MAX_NODES || parser->total.text > DOCUMENT_MAX_TEXT) {
        return refuse_at(parser, line,
                         "with its aliases written out, a scenario may have %d values and %d MiB "
                         "of text",
                         DOCUMENT_MAX_NODES, DOCUMENT_MAX_TEXT >> 20);
    }
    return true;
}

static bool parse_node(struct parser *parser, const struct node *key, unsigned depth,
                       struct node **result);

static bool parse_list(struct parser *parser, const struct node *list, const struct node *key,
                       unsigned depth)
{
    while (next_event(parser)) {
        struct node *item;

        if (parser->event.type == YAML_SEQUENCE_END_EVENT) {
            return true;
        }
        if (!parse_node(parser, key, depth + 1, &item)) {
            return false;
        }
        if (item) {
            g_ptr_array_add(list->items, item);
        }
    }
    return false;
}

static bool parse_key(struct parser *parser, GHashTable *keys, unsigned depth, struct node **key)
{
    const unsigned line = event_line(parser);

    if (!parse_node(parser, NULL, depth, key)) {
        return false;
    }
    if (!*key || (*key)->kind != NODE_SCALAR || strlen((*key)->text) != (*key)->length) {
        return refuse_at(parser, line, "a key must be text; if this is text, put it in quotes");
    }
    const struct node *earlier = g_hash_table_lookup(keys, (*key)->text);

    if (earlier) {
        return refuse_at(parser, line, "the key '%.80s' is there already, on line %u",
                         earlier->text, earlier->line);
    }
    g_hash_table_insert(keys, (char *)(*key)->text, *key);
    return strcmp((*key)->text, "<<") != 0 ||
           refuse_at(parser, line, "merge keys (<<) are not supported; alias a whole value");
}

static bool has_only_architectures(GHashTable *keys)
{
    unsigned count = 0;

    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        count += (unsigned)g_hash_table_contains(keys, arch_name(arch));
    }
    return count != 0 && count == g_hash_table_size(keys);
}

static bool parse_mapping(struct parser *parser, struct node **mapping, unsigned depth)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);

    while (next_event(parser)) {
        struct node *key;
        struct node *value;

        if (parser->event.type == YAML_MAPPING_END_EVENT) {
            if (has_only_architectures(keys)) {
                *mapping = (struct node *)node_get(*mapping, arch_name(parser->arch));
            }
            return true;
        }
        if (!parse_key(parser, keys, depth, &key) || !next_event(parser) ||
            !parse_node(parser, key, depth + 1, &value)) {
            return false;
        }
        if (value) {
            g_ptr_array_add((*mapping)->items, value);
        }
    }
    return false;
}

static bool parse_alias(struct parser *parser, unsigned depth, struct node **result)
{
    const char *name = (const char *)parser->event.data.alias.anchor;
    const struct anchor *anchor = g_hash_table_lookup(parser->anchors, name);

    if (!anchor) {
        return refuse_at(parser, event_line(parser),
                         "*%.80s is an alias, and no complete value before it has that anchor",
                         name);
    }
    *result = anchor->node ? keep_node(parser, *anchor->node) : NULL;
    if (*result) {
        (*result)->line = event_line(parser);
    }
    return account(parser, anchor->extent, depth + anchor->height);
}

static bool parse_content(struct parser *parser, const struct node *key, unsigned depth,
                          struct node **result)
{
    const yaml_event_t *event = &parser->event;
    struct node node = {.line = event_line(parser), .text = ""};

    if (event->type == YAML_SCALAR_EVENT) {
        node.length = event->data.scalar.length;
        node.text = g_string_chunk_insert_len(
            parser->document->texts, (const char *)event->data.scalar.value, (gssize)node.length);
        node.is_plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    } else {
        node.kind = event->type == YAML_SEQUENCE_START_EVENT ? NODE_LIST : NODE_MAPPING;
    }
    *result = keep_node(parser, node);
    if (!account(parser, (struct extent){1, node.length}, depth)) {
        return false;
    }
    return node.kind == NODE_SCALAR ||
           (node.kind == NODE_LIST ? parse_list(parser, *result, key, depth)
                                   : parse_mapping(parser, result, depth));
}

/* Scalars, lists and mappings all start with their anchor and their tag. */
static bool parse_anchored(struct parser *parser, const struct node *key, unsigned depth,
                           struct node **result)
{
    const char *tag = (const char *)parser->event.data.scalar.tag;
    g_autofree char *name = g_strdup((const char *)parser->event.data.scalar.anchor);
    const struct extent before = parser->total;
    const unsigned deepest = parser->deepest;

    if (tag && strcmp(tag, YAML_STR_TAG) != 0) {
        return refuse_at(parser, event_line(parser),
                         "tags are not supported; put text that starts with ! in quotes");
    }
    parser->deepest = depth;
    if (!parse_content(parser, key, depth, result)) {
        return false;
    }
    if (name) {
        const struct anchor anchor = {
            *result,
            {parser->total.nodes - before.nodes, parser->total.text - before.text},
            parser->deepest - depth,
        };
        g_hash_table_insert(parser->anchors, g_steal_pointer(&name),
                            g_memdup2(&anchor, sizeof(anchor)));
    }
    parser->deepest = MAX(parser->deepest, deepest);
    return true;
}

/* Reads from the current event to the node's last. `*result` is NULL if it is left out. */
static bool parse_node(struct parser *parser, const struct node *key, unsigned depth,
                       struct node **result)
{
    if (!(parser->event.type == YAML_ALIAS_EVENT ? parse_alias(parser, depth, result)
                                                 : parse_anchored(parser, key, depth, result))) {
        return false;
    }
    if (*result && key) {
        (*result)->key = key->text;
        (*result)->key_line = key->line;
    }
    return true;
}

static bool parse_stream(struct parser *parser)
{
    while (next_event(parser)) {
        struct node *root;

        if (parser->event.type == YAML_STREAM_END_EVENT) {
            return parser->document->root || refuse_at(parser, 1, "the scenario is empty");
        }
        if (parser->event.type != YAML_DOCUMENT_START_EVENT) {
            continue;
        }
        if (!next_event(parser) || !parse_node(parser, NULL, 0, &root)) {
            return false;
        }
        if (root && !node_is_null(root)) {
            if (parser->document->root) {
                return refuse_at(parser, root->line, "a second document; a file has one scenario");
            }
            parser->document->root = root;
        }
    }
    return false;
}

struct document *document_parse(const char *path, GBytes *bytes, enum architecture arch,
                                GError **error)
{
    struct document *document = g_new0(struct document, 1);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct parser parser = {.path = path,
                            .bytes = bytes,
                            .arch = arch,
                            .error = error,
                            .document = document,
                            .anchors = anchors};

    document->nodes = g_ptr_array_new_with_free_func(free_node);
    document->texts = g_string_chunk_new(g_bytes_get_size(bytes) + 1);
    yaml_parser_initialize(&parser.yaml);
    yaml_parser_set_input_string(&parser.yaml, g_bytes_get_data(bytes, NULL) ?: "",
                                 g_bytes_get_size(bytes));
    if (!parse_stream(&parser)) {
        g_clear_pointer(&document, document_free);
    }
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    return document;
}

void document_free(struct document *document)
{
    g_string_chunk_free(document->texts);
    g_ptr_array_unref(document->nodes);
    g_free(document);
}

const struct node *document_root(const struct document *document)
{
    return document->root;
}

const struct node *node_get(const struct node *node, const char *key)
{
    for (size_t i = 0; node && node->kind == NODE_MAPPING && i < node->items->len; i++) {
        const struct node *value = node->items->pdata[i];

        if (strcmp(value->key, key) == 0) {
            return value;
        }
    }
    return NULL;
}

bool node_is_null(const struct node *node)
{
    return node->kind == NODE_SCALAR && node->is_plain &&
           g_strv_contains((const char *[]){"", "~", "null", NULL}, node->text);
}
