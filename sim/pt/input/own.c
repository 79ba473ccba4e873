/* ntsim's own trace as an input. A first pass finds the code, the names, and where packets lie. */
#include <inttypes.h>

#include "sim/base/text.h"
#include "sim/pt/input/input.h"
#include "sim/trace/pt_format.h"
#include "sim/trace/reader.h"

enum {
    MOST_KEPT = 1 << 30 /* bytes of all but packets. A few compressed ones can stand for much. */
};

struct own {
    struct trace_reader *reader;
    struct pt_code *code;
    struct code_history history;
    GStringChunk *names;
    uint64_t kept;
    GArray *threads[LOG_MAX_CPUS];
    /* The offsets of chunks with packets. */
    GArray *streams[LOG_MAX_CPUS];
    GArray *buffers;
};

static bool matches(const uint8_t *start, size_t size)
{
    return size >= strlen(TRACE_MAGIC) && memcmp(start, TRACE_MAGIC, strlen(TRACE_MAGIC)) == 0;
}

/* ---- The first pass. Each of these returns false if its chunk is damaged. ---- */

static bool take_packets(struct own *own, const struct trace_chunk *chunk)
{
    const struct trace_pt_packets *header = (const void *)chunk->content;

    if (chunk->size < sizeof(*header) || header->cpu >= LOG_MAX_CPUS ||
        header->mtc_period > PT_LONGEST_MTC_PERIOD) {
        return false;
    }
    g_array_append_val(header->occasion == PT_OF_CPU ? own->streams[header->cpu] : own->buffers,
                       chunk->offset);
    return true;
}

static bool take_code(struct own *own, const struct trace_chunk *chunk)
{
    const struct trace_pt_page *pages = (const void *)chunk->content;

    for (size_t i = 0; i < chunk->size / sizeof(*pages); i++) {
        const guint contents = g_hash_table_size(own->history.contents);

        code_history_add(&own->history, pages[i].address, pages[i].time, pages[i].bytes);
        own->kept += sizeof(struct code_version) +
                     (g_hash_table_size(own->history.contents) - contents) * sizeof(*pages);
    }
    return chunk->size % sizeof(*pages) == 0;
}

static bool take_threads(struct own *own, const struct trace_chunk *chunk)
{
    const struct trace_pt_thread *threads = (const void *)chunk->content;

    own->kept += chunk->size;
    for (size_t i = 0; i < chunk->size / sizeof(*threads); i++) {
        if (threads[i].cpu >= LOG_MAX_CPUS) {
            return false;
        }
        g_array_append_val(own->threads[threads[i].cpu], threads[i]);
    }
    return chunk->size % sizeof(*threads) == 0;
}

/* Takes a record of `size` bytes and the name behind it. Returns NULL if they are not there. */
static const char *take_named(struct own *own, const struct trace_chunk *chunk, size_t *done,
                              size_t size)
{
    const char *name = (const char *)chunk->content + MIN(*done + size, chunk->size);

    if (*done + size >= chunk->size || !text_is_terminated(name, chunk->size - *done - size)) {
        return NULL;
    }
    g_autofree char *printable = text_printable(name);

    *done += size + strlen(name) + 1;
    own->kept += sizeof(struct pt_mapping) + strlen(printable);
    return g_string_chunk_insert(own->names, printable);
}

static bool take_functions(struct own *own, const struct trace_chunk *chunk)
{
    const struct trace_pt_module *module = (const void *)chunk->content;
    struct pt_mappings *mappings = &own->code->mappings;
    size_t done = 0;
    const char *name = take_named(own, chunk, &done, sizeof(*module));

    if (!name) {
        return false;
    }
    /* The clock may lag, so the first image at an address counts from the start. */
    const bool is_first = !pt_mappings_at(mappings, module->base, (struct pt_moment){0});
    struct pt_mapping *mapping = pt_mappings_add(mappings, name, module->base, module->size);

    mapping->from = is_first ? 0 : module->time;
    mapping->functions = g_array_new(FALSE, FALSE, sizeof(struct pt_function));
    while (done < chunk->size) {
        const struct trace_pt_function *listed = (const void *)(chunk->content + done);

        name = take_named(own, chunk, &done, sizeof(*listed));
        if (!name) {
            return false;
        }
        g_array_append_vals(mapping->functions,
                            &(struct pt_function){listed->rva, listed->size, name}, 1);
    }
    return true;
}

static bool take_chunk(struct own *own, const struct trace_chunk *chunk)
{
    static const struct {
        const char *type;
        bool (*take)(struct own *own, const struct trace_chunk *chunk);
    } takers[] = {
        {TRACE_CHUNK_PT_PACKETS, take_packets},
        {TRACE_CHUNK_PT_CODE, take_code},
        {TRACE_CHUNK_PT_THREADS, take_threads},
        {TRACE_CHUNK_PT_FUNCTIONS, take_functions},
    };

    for (size_t i = 0; i < COUNT_OF(takers); i++) {
        if (memcmp(chunk->type, takers[i].type, sizeof(chunk->type)) == 0) {
            return takers[i].take(own, chunk) && own->kept <= MOST_KEPT;
        }
    }
    return true;
}

static bool open_trace(struct pt_input *input, struct pt_code *code, GError **error)
{
    struct trace_reader *reader = trace_reader_open(input->path, error);
    struct trace_chunk chunk;

    if (!reader) {
        return false;
    }
    const struct trace_facts *facts = trace_reader_facts(reader);
    struct own *own = input->state = g_new0(struct own, 1);

    own->reader = reader;
    own->code = code;
    own->names = g_string_chunk_new(PAGE_SIZE);
    own->buffers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (size_t i = 0; i < LOG_MAX_CPUS; i++) {
        own->threads[i] = g_array_new(FALSE, FALSE, sizeof(struct trace_pt_thread));
        own->streams[i] = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    }
    code_history_init(&own->history);
    code->history = &own->history;
    while (trace_reader_next_chunk(reader, &chunk) && take_chunk(own, &chunk)) {
    }
    if (facts->ending != TRACE_COMPLETE) {
        warn("%s: the chunk at byte %" PRIu64 " is %s; all before it is decoded", input->path,
             facts->ending_offset, facts->ending == TRACE_TRUNCATED ? "cut short" : "damaged");
    }
    return true;
}

static void close_trace(struct pt_input *input)
{
    struct own *own = input->state;

    for (size_t i = 0; i < LOG_MAX_CPUS; i++) {
        g_array_unref(own->threads[i]);
        g_array_unref(own->streams[i]);
    }
    g_array_unref(own->buffers);
    g_string_chunk_free(own->names);
    code_history_clear(&own->history);
    trace_reader_close(own->reader);
    g_free(own);
}

/* ---- The second ---- */

struct visit {
    const struct own *own;
    const struct pt_visitor *visitor;
    uint64_t done; /* chunks */
    uint64_t total;
};

static struct pt_piece describe(const struct own *own, const struct trace_pt_packets *header)
{
#define NAME(event, name) name,
    static const char *const events[] = {PT_EVENTS(NAME)};
    const bool is_stream = header->occasion == PT_OF_CPU;

    return (struct pt_piece){
        .has_cpu = header->occasion != PT_OF_THREAD,
        .has_thread = !is_stream,
        .cpu = header->cpu,
        .pid = header->pid,
        .tid = header->tid,
        .time = header->time,
        .event = header->occasion < COUNT_OF(events) ? events[header->occasion] : NULL,
        .rates = {header->mtc_period, header->tsc_per_crystal, header->tsc_per_bus_cycle},
        .threads = is_stream ? own->threads[header->cpu] : NULL,
    };
}

static bool read_again(const struct own *own, uint64_t offset, struct trace_chunk *chunk)
{
    return trace_reader_chunk_at(own->reader, offset, chunk) &&
           chunk->size >= sizeof(struct trace_pt_packets);
}

/* These chunks make one piece. Returns false if the visit is to end. */
static bool visit_chunks(struct visit *visit, const uint64_t *offsets, size_t count)
{
    const struct pt_visitor *visitor = visit->visitor;
    const size_t skipped = sizeof(struct trace_pt_packets);
    struct trace_chunk chunk;
    bool goes_on = true;

    if (count == 0 || !read_again(visit->own, offsets[0], &chunk)) {
        return count == 0;
    }
    const struct pt_piece piece = describe(visit->own, (const void *)chunk.content);

    if (visitor->begin(visitor->context, &piece)) {
        for (size_t i = 0; goes_on && i < count; i++) {
            goes_on =
                (i == 0 || read_again(visit->own, offsets[i], &chunk)) &&
                visitor->feed(visitor->context, chunk.content + skipped, chunk.size - skipped);
            pt_advance(visitor, visit->done + i + 1, visit->total);
        }
        visitor->end(visitor->context);
    }
    visit->done += count;
    return goes_on;
}

static bool visit_trace(struct pt_input *input, const struct pt_visitor *visitor, GError **error)
{
    const struct own *own = input->state;
    struct visit visit = {own, visitor, 0, own->buffers->len};
    bool goes_on = true;

    for (size_t i = 0; i < LOG_MAX_CPUS; i++) {
        visit.total += own->streams[i]->len;
    }
    for (size_t i = 0; goes_on && i < LOG_MAX_CPUS; i++) {
        goes_on = visit_chunks(&visit, (const void *)own->streams[i]->data, own->streams[i]->len);
    }
    for (size_t i = 0; goes_on && i < own->buffers->len; i++) {
        goes_on = visit_chunks(&visit, &g_array_index(own->buffers, uint64_t, i), 1);
    }
    return true;
}

const struct pt_kind pt_own_trace = {
    .name = "an ntsim trace",
    .if_empty = "it has no Intel PT; add --pt to its run, or 'processor-trace' to its scenario",
    .matches = matches,
    .open = open_trace,
    .close = close_trace,
    .visit = visit_trace,
};
