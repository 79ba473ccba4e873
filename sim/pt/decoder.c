#include "sim/pt/decoder.h"

#include <inttypes.h>

static size_t read_code(void *context, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct pt_decoder *decoder = context;

    for (uint64_t page = address / PAGE_SIZE; page <= (address + size - 1) / PAGE_SIZE; page++) {
        g_hash_table_insert(
            decoder->pages, GSIZE_TO_POINTER(page),
            (void *)pt_code_identify(decoder->code, page * PAGE_SIZE, decoder->moment));
    }
    return pt_code_read(decoder->code, decoder->moment, address, bytes, size);
}

static gboolean has_changed(void *page, void *identity, void *context)
{
    const struct pt_decoder *decoder = context;

    return pt_code_identify(decoder->code, GPOINTER_TO_SIZE(page) * PAGE_SIZE, decoder->moment) !=
           identity;
}

static void move_to(struct pt_decoder *decoder, struct pt_moment moment)
{
    if (moment.pid == decoder->moment.pid && moment.time == decoder->moment.time) {
        return;
    }
    decoder->moment = moment;
    if (g_hash_table_foreach_remove(decoder->pages, has_changed, decoder) != 0) {
        g_hash_table_remove_all(decoder->pages);
        ipt_walker_forget_code(&decoder->flow.walker);
    }
}

static void on_block(void *context, const struct ipt_block *block, unsigned count)
{
    const struct pt_sink *sink = &((struct pt_decoder *)context)->sink;

    sink->on_block(sink->context, block, count);
}

static void on_gap(void *context, const struct ipt_gap *gap)
{
    const struct pt_sink *sink = &((struct pt_decoder *)context)->sink;

    sink->on_gap(sink->context, gap);
}

/* The simulator puts a PSB+ wherever the code has changed. */
static void on_event(void *context, enum ipt_event event, uint64_t address)
{
    struct pt_decoder *decoder = context;

    if (event == IPT_EVENT_PSB && decoder->code->history) {
        move_to(decoder, (struct pt_moment){decoder->piece.pid, decoder->flow.clock.tsc});
    }
    if (decoder->sink.on_event) {
        decoder->sink.on_event(decoder->sink.context, event, address);
    }
}

static size_t take(void *flow, const uint8_t *bytes, size_t size, bool is_end)
{
    return ipt_flow_feed(flow, bytes, size, is_end);
}

struct pt_decoder *pt_decoder_new(struct pt_code *code, const GArray *filters)
{
    struct pt_decoder *decoder = g_new0(struct pt_decoder, 1);
    struct ipt_options *options = &decoder->flow.walker.options;

    decoder->code = code;
    decoder->pages = g_hash_table_new(NULL, NULL);
    decoder->joiner.take = take;
    decoder->joiner.context = &decoder->flow;
    *options = (struct ipt_options){
        .read_code = read_code, .on_gap = on_gap, .on_event = on_event, .context = decoder};
    for (; filters && options->filter_count < filters->len; options->filter_count++) {
        options->filters[options->filter_count] =
            g_array_index(filters, struct ipt_range, options->filter_count);
    }
    return decoder;
}

void pt_decoder_free(struct pt_decoder *decoder)
{
    g_hash_table_unref(decoder->pages);
    g_free(decoder);
}

static bool begin(void *context, const struct pt_piece *piece)
{
    struct pt_decoder *decoder = context;

    decoder->piece = *piece;
    decoder->flow.walker.options.on_block = decoder->sink.on_block ? on_block : NULL;
    ipt_flow_restart(&decoder->flow, piece->rates);
    if (!decoder->code->history) {
        move_to(decoder, (struct pt_moment){piece->pid, piece->time});
    }
    if (decoder->sink.begin) {
        decoder->sink.begin(decoder->sink.context);
    }
    return true;
}

static bool feed(void *context, const uint8_t *bytes, size_t size)
{
    pt_joiner_feed(&((struct pt_decoder *)context)->joiner, bytes, size);
    return true;
}

static void end(void *context)
{
    struct pt_decoder *decoder = context;

    pt_joiner_end(&decoder->joiner);
    if (decoder->sink.end) {
        decoder->sink.end(decoder->sink.context);
    }
}

struct pt_visitor pt_decoder_visitor(struct pt_decoder *decoder)
{
    return (struct pt_visitor){.begin = begin, .feed = feed, .end = end, .context = decoder};
}

struct pt_location pt_decoder_locate(const struct pt_decoder *decoder, uint64_t address)
{
    struct pt_moment moment = decoder->moment;

    moment.time = decoder->code->history ? ipt_clock_now(&decoder->flow.clock) : moment.time;
    return pt_code_locate(decoder->code, moment, address);
}

void pt_warn_of_gap(const struct pt_piece *piece, const struct ipt_gap *gap)
{
    g_autofree char *name = pt_piece_name(piece);
    g_autofree char *place =
        gap->has_address ? g_strdup_printf(", address 0x%" PRIx64, gap->address) : NULL;

    warn("%s%sgap at offset 0x%" PRIx64 "%s: %s", name, *name ? ": " : "", gap->offset, place ?: "",
         ipt_cause_text(gap->cause));
}
