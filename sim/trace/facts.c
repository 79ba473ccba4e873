#include "sim/trace/facts.h"

#include "sim/base/text.h"
#include "sim/trace/pt_format.h"

/* A few compressed bytes can stand for much. No real trace comes near these. */
enum {
    MAX_FACTS_SIZE = 256 << 20,
    MAX_JSON_VALUES = 1 << 19, /* in one chunk */
    ENTRY_OVERHEAD = 32,       /* bytes, in a hash table */
};

void trace_facts_init(struct trace_facts *facts, uint32_t version)
{
    *facts = (struct trace_facts){
        .version = version,
        .probes = g_array_new(FALSE, FALSE, sizeof(struct trace_probe)),
        .modules = g_array_new(FALSE, FALSE, sizeof(struct trace_module)),
        .processes = g_hash_table_new(NULL, NULL),
        .strings = g_string_chunk_new(4096),
        .blocks = g_ptr_array_new_with_free_func(g_free),
    };
}

void trace_facts_clear(struct trace_facts *facts)
{
    g_array_unref(facts->probes);
    g_array_unref(facts->modules);
    g_hash_table_unref(facts->processes);
    g_string_chunk_free(facts->strings);
    g_ptr_array_unref(facts->blocks);
}

static const char *keep_text(struct trace_facts *facts, const char *text)
{
    g_autofree char *printable = text_printable(text);

    facts->size += strlen(printable) + ENTRY_OVERHEAD;
    return g_string_chunk_insert_const(facts->strings, printable);
}

static void *keep_block(struct trace_facts *facts, size_t count, size_t size)
{
    void *block = g_malloc0_n(count, size);

    if (block) {
        facts->size += count * size;
        g_ptr_array_add(facts->blocks, block);
    }
    return block;
}

static uint64_t from_hex(const char *text)
{
    return g_ascii_strtoull(text, NULL, 16);
}

static bool take_info(struct trace_facts *facts, json_t *info)
{
    const char *arch = json_string_value(json_object_get(info, "arch"));

    facts->arch = arch ? keep_text(facts, arch) : NULL;
    return true;
}

static bool take_parameters(struct trace_facts *facts, struct trace_probe *probe, json_t *list)
{
    const size_t count = json_array_size(list);

    if (!json_is_array(list) || count > LOG_MAX_ARGUMENTS) {
        return false;
    }
    struct trace_parameter *parameters = keep_block(facts, count, sizeof(*parameters));
    for (size_t i = 0; i < count; i++) {
        const char *name;
        const char *type;

        if (json_unpack(json_array_get(list, i), "{ss ss}", "name", &name, "type", &type) != 0) {
            return false;
        }
        parameters[i] = (struct trace_parameter){keep_text(facts, name), keep_text(facts, type)};
    }
    probe->parameters = parameters;
    probe->parameter_count = count;
    return true;
}

static bool take_probe(struct trace_facts *facts, json_t *object)
{
    struct trace_probe probe = {0};
    const char *rva;
    const char *offset = NULL;
    json_t *parameters = NULL;
    int has_entry;
    int has_return;
    int unknown = -1;
    int returns_status = 0;
    int lacks_value = 0;

    if (json_unpack(object, "{ss ss ss ss sb sb s?s s?i s?o s?b s?b s?s}", "provider",
                    &probe.provider, "module", &probe.module, "function", &probe.function, "rva",
                    &rva, "entry", &has_entry, "return", &has_return, "offset", &offset,
                    "unknown_args", &unknown, "params", &parameters, "status", &returns_status,
                    "unknown_value", &lacks_value, "kind", &probe.kind) != 0 ||
        (parameters && !take_parameters(facts, &probe, parameters))) {
        return false;
    }
    probe.provider = keep_text(facts, probe.provider);
    probe.module = keep_text(facts, probe.module);
    probe.function = keep_text(facts, probe.function);
    probe.kind = probe.kind ? keep_text(facts, probe.kind) : NULL;
    probe.rva = (uint32_t)from_hex(rva);
    probe.has_entry = has_entry;
    probe.has_return = has_return && !offset;
    probe.has_arguments = unknown >= 0;
    probe.unknown_arguments = (uint32_t)MAX(unknown, 0);
    probe.is_place = offset != NULL;
    probe.offset = offset ? (uint32_t)from_hex(offset) : 0;
    probe.returns_status = returns_status;
    probe.lacks_value = lacks_value;
    facts->size += sizeof(probe);
    g_array_append_val(facts->probes, probe);
    return true;
}

static bool take_probes(struct trace_facts *facts, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!take_probe(facts, json_array_get(list, i))) {
            return false;
        }
    }
    return json_is_array(list);
}

static bool take_pdb(struct trace_facts *facts, struct trace_module *module, json_t *object)
{
    const char *file;
    const char *encoded;
    json_int_t age;
    json_t *list;
    size_t size;

    if (json_unpack(object, "{ss ss sI so}", "file", &file, "guid", &encoded, "age", &age,
                    "sections", &list) != 0) {
        return false;
    }
    g_autofree uint8_t *guid = g_base64_decode(encoded, &size);
    if (size != sizeof(module->guid) || json_array_size(list) > UINT16_MAX) {
        return false;
    }
    memcpy(module->guid, guid, size);
    module->pdb = keep_text(facts, file);
    module->age = (uint32_t)age;
    module->section_count = json_array_size(list);

    uint32_t *sections = keep_block(facts, module->section_count, sizeof(*sections));
    for (size_t i = 0; i < module->section_count; i++) {
        sections[i] = (uint32_t)json_integer_value(json_array_get(list, i));
    }
    module->sections = sections;
    return true;
}

static bool take_module(struct trace_facts *facts, json_t *object)
{
    struct trace_module module = {0};
    const char *base;
    const char *timestamp;
    json_int_t size;
    json_t *pdb = NULL;

    if (json_unpack(object, "{ss ss ss sI ss s?o}", "name", &module.name, "file", &module.file,
                    "base", &base, "size", &size, "timestamp", &timestamp, "pdb", &pdb) != 0 ||
        (pdb && !take_pdb(facts, &module, pdb))) {
        return false;
    }
    module.name = keep_text(facts, module.name);
    module.file = keep_text(facts, module.file);
    module.base = from_hex(base);
    module.size = (uint32_t)size;
    module.timestamp = (uint32_t)from_hex(timestamp);
    facts->size += sizeof(module);
    g_array_append_val(facts->modules, module);
    return true;
}

static bool take_process(struct trace_facts *facts, json_t *object)
{
    const char *name;
    json_int_t pid;

    if (json_unpack(object, "{sI ss}", "pid", &pid, "name", &name) != 0) {
        return false;
    }
    g_hash_table_insert(facts->processes, GUINT_TO_POINTER((uint32_t)pid),
                        (char *)keep_text(facts, name));
    return true;
}

static const char *keep_lines(struct trace_facts *facts, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (char **line = lines; *line; line++) {
        g_autofree char *raw = *line;

        *line = text_printable(raw);
    }
    g_autofree char *whole = g_strjoinv("\n", lines);

    return g_string_chunk_insert(facts->strings, whole);
}

static bool take_end(struct trace_facts *facts, json_t *end)
{
    const char *outcome;
    const char *cause = NULL;
    json_int_t dropped;

    if (json_unpack(end, "{ss s?s s{sI}}", "outcome", &outcome, "cause", &cause, "events",
                    "dropped", &dropped) != 0) {
        return false;
    }
    facts->outcome = keep_text(facts, outcome);
    facts->cause = cause ? keep_text(facts, cause) : NULL;
    facts->dropped = (uint64_t)dropped;

    const char *postmortem = json_string_value(json_object_get(end, "postmortem"));

    facts->postmortem = postmortem ? keep_lines(facts, postmortem) : NULL;
    return true;
}

/* jansson takes a hundred times the text's size for "[{},{},...". */
static json_t *parse(const char *text, size_t size)
{
    size_t values = 0;
    bool is_quoted = false;

    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\\') {
            i++;
        } else if (text[i] == '"') {
            is_quoted = !is_quoted;
        } else {
            values += !is_quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{');
        }
    }
    return values <= MAX_JSON_VALUES ? json_loadb(text, size, 0, NULL) : NULL;
}

enum trace_ending trace_facts_take(struct trace_facts *facts,
                                   const struct trace_chunk_header *header, const void *content,
                                   size_t size)
{
    static const struct {
        const char *type;
        bool (*take)(struct trace_facts *facts, json_t *value);
        enum trace_ending ending;
    } takers[] = {
        {TRACE_CHUNK_INFO, take_info, TRACE_NOT_AT_END},
        {TRACE_CHUNK_PROBES, take_probes, TRACE_NOT_AT_END},
        {TRACE_CHUNK_MODULE, take_module, TRACE_NOT_AT_END},
        {TRACE_CHUNK_PROCESS, take_process, TRACE_NOT_AT_END},
        {TRACE_CHUNK_END, take_end, TRACE_COMPLETE},
    };

    for (size_t i = 0; i < COUNT_OF(takers); i++) {
        if (memcmp(header->type, takers[i].type, sizeof(header->type)) == 0) {
            g_autoptr(json_t) value = parse(content, size);

            return takers[i].take(facts, value) && facts->size <= MAX_FACTS_SIZE ? takers[i].ending
                                                                                 : TRACE_DAMAGED;
        }
    }
    facts->has_pt |= memcmp(header->type, TRACE_CHUNK_PT_PACKETS, sizeof(header->type)) == 0;
    return TRACE_NOT_AT_END; /* Any other comes from a later ntsim. */
}
