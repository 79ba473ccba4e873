#include "sim/pt/output/parallel.h"

#include <unistd.h>

#include "sim/pt/large_pages.h"
#include "sim/pt/output/lines.h"

enum {
    /* Each thread holds a part's addresses, at some 200 bytes for each byte of the trace. */
    PRINTED_PART_SIZE = 64 << 10,
    COUNTED_PART_SIZE = 1 << 20,
    LEAST_PARTS = 4, /* for each thread, which has its own caches to fill */
    LONGEST_PSB_GROUP = 256,
};

/* A PSB+ that tells the whole state. Its end belongs to two parts. */
struct cut {
    uint64_t psb;
    uint64_t end;
};

struct team {
    const struct pt_request *request;
    size_t part_size;

    GMutex lock;
    GCond has_turned;
    struct cut next;        /* where the part that is taken next begins */
    uint64_t printed_until; /* The part that begins there has its turn. */
    bool has_given_up;
    uint64_t instructions;
};

struct worker {
    struct pt_lines lines; /* first, as its sink's context is the worker's too */
    struct team *team;
    uint8_t *bytes; /* room for two parts */
    GArray *gaps;
    uint64_t last_psbend;
    bool depends_on_others;
};

/* Returns the size of the PSB+, or 0 if it is not sound or does not tell the mode. */
static size_t measure_group(const uint8_t *bytes, size_t size)
{
    struct ipt_context context = {0};
    struct ipt_packet packet;
    bool has_mode = false;

    for (size_t done = IPT_PSB_SIZE;
         done < MIN(size, LONGEST_PSB_GROUP) &&
         ipt_packet_read(bytes + done, size - done, &context, &packet) == IPT_PACKET_OK;
         done += packet.size) {
        if (packet.type == IPT_PSBEND) {
            return has_mode ? done + packet.size : 0;
        }
        if ((packet.type >= IPT_TNT && packet.type < IPT_FUP) || packet.type == IPT_PSB ||
            packet.type == IPT_OVF) {
            break;
        }
        has_mode |= packet.type == IPT_MODE_EXEC;
    }
    return 0;
}

/* Reads the part that begins at `start`, and finds its end. False if that is too far away. */
static bool read_part(const struct worker *worker, uint64_t start, struct cut *end)
{
    const struct pt_input *input = worker->team->request->input;
    const size_t least = worker->team->part_size;
    const size_t size = MIN(2 * least, input->size - start);

    if (pread(fileno(input->file), worker->bytes, size, (off_t)start) != (ssize_t)size) {
        return false;
    }
    if (start + size == input->size) {
        *end = (struct cut){input->size, input->size};
        return true;
    }
    for (size_t done = least, skipped;
         ipt_find_psb(worker->bytes + done, size - done, false, &skipped); done += IPT_PSB_SIZE) {
        done += skipped;

        const size_t group = measure_group(worker->bytes + done, size - done);

        if (group != 0) {
            *end = (struct cut){start + done, start + done + group};
            return true;
        }
    }
    return false;
}

static void hold_gap(void *context, const struct ipt_gap *gap)
{
    struct worker *worker = context;

    g_array_append_vals(worker->gaps, gap, 1);
    worker->depends_on_others |= gap->cause == IPT_GAP_RETURN_WITHOUT_CALL;
}

static void note_psb(void *context, enum ipt_event event, uint64_t address)
{
    struct worker *worker = context;

    if (event == IPT_EVENT_PSB) {
        worker->last_psbend = worker->lines.decoder->flow.offset + sizeof(uint16_t);
    }
}

/* Returns whether one thread would have done the same. */
static bool decode_part(struct worker *worker, struct cut start, struct cut end)
{
    struct pt_decoder *decoder = worker->lines.decoder;
    const struct pt_visitor visitor = pt_decoder_visitor(decoder);

    g_array_set_size(worker->gaps, 0);
    decoder->flow.walker.instructions = 0;
    visitor.begin(decoder, &(struct pt_piece){0});
    decoder->flow.offset = start.psb;
    visitor.feed(decoder, worker->bytes, end.end - start.psb);
    visitor.end(decoder);
    return !worker->depends_on_others && decoder->flow.psb_count != 0 &&
           (end.psb == end.end || worker->last_psbend == end.end);
}

/* It has the lock, and its turn. */
static void print_part(const struct worker *worker, const char *text, size_t size, struct cut end)
{
    struct team *team = worker->team;
    const struct pt_request *request = team->request;

    fwrite(text, 1, size, request->out);
    for (size_t i = 0; i < worker->gaps->len; i++) {
        pt_warn_of_gap(&(struct pt_piece){0}, &g_array_index(worker->gaps, struct ipt_gap, i));
    }
    team->instructions += worker->lines.decoder->flow.walker.instructions;
    team->printed_until = end.end;
    team->has_given_up = ferror(request->out);
    pt_progress_show(request->progress, end.end, request->input->size);
}

/* It has the lock, but not while it decodes. */
static void take_parts(struct worker *worker, char *const *text, const size_t *size)
{
    struct team *team = worker->team;

    while (!team->has_given_up && team->next.psb < team->request->input->size) {
        const struct cut start = team->next;
        struct cut end = {UINT64_MAX, UINT64_MAX};
        bool is_sound = read_part(worker, start.psb, &end);

        team->next = end;
        g_mutex_unlock(&team->lock);
        is_sound = is_sound && fseek(worker->lines.out, 0, SEEK_SET) == 0 &&
                   decode_part(worker, start, end) && fflush(worker->lines.out) == 0;
        g_mutex_lock(&team->lock);
        while (!team->has_given_up && team->printed_until != start.end) {
            g_cond_wait(&team->has_turned, &team->lock);
        }
        team->has_given_up |= !is_sound;
        if (!team->has_given_up) {
            print_part(worker, *text, *size, end);
        }
        g_cond_broadcast(&team->has_turned);
    }
}

static void *work(void *context)
{
    struct team *team = context;
    g_autoptr(pt_decoder_t) decoder = pt_decoder_new(team->request->code, team->request->filters);
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(struct ipt_gap));
    g_autofree uint8_t *bytes = g_malloc(2 * team->part_size);
    g_autofree char *text = NULL;
    size_t size = 0;
    struct worker worker = {.lines = {.decoder = decoder, .out = open_memstream(&text, &size)},
                            .team = team,
                            .bytes = bytes,
                            .gaps = gaps};

    pt_prefer_large_pages(&decoder->flow, team->request->input->size);
    decoder->sink = pt_lines_sink(&worker.lines, team->request->format);
    decoder->sink.on_gap = hold_gap;
    decoder->sink.on_event = note_psb;
    g_mutex_lock(&team->lock);
    take_parts(&worker, &text, &size);
    g_mutex_unlock(&team->lock);
    fclose(worker.lines.out);
    return NULL;
}

struct pt_parallel_result pt_print_in_parallel(const struct pt_request *request)
{
    struct team team = {
        .request = request,
        .part_size = request->format == PT_COUNT ? COUNTED_PART_SIZE : PRINTED_PART_SIZE,
    };
    const uint64_t count = MIN(request->jobs, request->input->size / team.part_size / LEAST_PARTS);

    if (count < 2 || request->input->kind != &pt_raw_trace ||
        (request->format != PT_IPS && request->format != PT_COUNT) || request->cpu != PT_ANY ||
        request->thread != PT_ANY) {
        return (struct pt_parallel_result){0};
    }
    g_autofree GThread **threads = g_new(GThread *, count);

    g_mutex_init(&team.lock);
    g_cond_init(&team.has_turned);
    for (size_t i = 0; i < count; i++) {
        threads[i] = g_thread_new("decoder", work, &team);
    }
    for (size_t i = 0; i < count; i++) {
        g_thread_join(threads[i]);
    }
    g_cond_clear(&team.has_turned);
    g_mutex_clear(&team.lock);
    return (struct pt_parallel_result){team.printed_until == request->input->size,
                                       team.instructions, team.printed_until};
}
