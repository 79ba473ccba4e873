#include "sim/pt/output/print.h"

#include <inttypes.h>

#include "sim/pt/large_pages.h"
#include "sim/pt/output/calls.h"
#include "sim/pt/output/lines.h"
#include "sim/pt/output/packets.h"
#include "sim/pt/output/parallel.h"

/* Stands between the input and a format's visitor. */
struct selection {
    const struct pt_request *request;
    struct pt_visitor inner;
    bool has_skipped;
};

static bool begin(void *context, const struct pt_piece *given)
{
    struct selection *selection = context;
    const struct pt_request *request = selection->request;
    struct pt_piece piece = *given;

    if ((request->cpu != PT_ANY && (!piece.has_cpu || piece.cpu != request->cpu)) ||
        (request->thread != PT_ANY && (!piece.has_thread || piece.tid != request->thread))) {
        selection->has_skipped = true;
        return false;
    }
    if (piece.rates.tsc_per_crystal == 0) {
        piece.rates = request->rates;
    }
    piece.rates.tsc_per_bus_cycle =
        piece.rates.tsc_per_bus_cycle ?: request->rates.tsc_per_bus_cycle;
    return selection->inner.begin(selection->inner.context, &piece);
}

static bool feed(void *context, const uint8_t *bytes, size_t size)
{
    const struct selection *selection = context;

    return selection->inner.feed(selection->inner.context, bytes, size) &&
           !ferror(selection->request->out);
}

static void end(void *context)
{
    const struct selection *selection = context;

    selection->inner.end(selection->inner.context);
}

static void advance(void *context, uint64_t done, uint64_t total)
{
    pt_progress_show(((struct selection *)context)->request->progress, done, total);
}

/* The visitor counts its PSBs in `*psb_count`. */
static bool visit(const struct pt_request *request, struct pt_visitor inner,
                  const uint64_t *psb_count, GError **error)
{
    struct selection selection = {request, inner, false};
    const struct pt_visitor visitor = {begin, feed, end, advance, &selection};
    const struct pt_input *input = request->input;

    if (!pt_input_visit(request->input, &visitor, error)) {
        return false;
    }
    return *psb_count != 0 ||
           refuse(error, "%s: %s", input->path,
                  selection.has_skipped ? "it has nothing for that --cpu or --thread"
                                        : input->kind->if_empty);
}

static bool list_packets(const struct pt_request *request, GError **error)
{
    g_autofree struct pt_lister *lister = g_new0(struct pt_lister, 1);

    return visit(request, pt_lister_visitor(lister, request->out), &lister->psb_count, error);
}

static bool write_calls(const struct pt_request *request, struct pt_decoder *decoder,
                        GError **error)
{
    g_autoptr(pt_calls_t) calls = pt_calls_new(decoder, error);

    return calls && visit(request, pt_decoder_visitor(decoder), &decoder->flow.psb_count, error) &&
           pt_calls_write(calls, request->trace_path, error);
}

static bool print_lines(const struct pt_request *request, struct pt_decoder *decoder,
                        GError **error)
{
    struct pt_lines lines = {.decoder = decoder, .out = request->out};
    const struct pt_parallel_result parallel = pt_print_in_parallel(request);

    lines.silent_until = parallel.printed_until;
    decoder->sink = pt_lines_sink(&lines, request->format);
    if (!parallel.is_done &&
        !visit(request, pt_decoder_visitor(decoder), &decoder->flow.psb_count, error)) {
        return false;
    }
    pt_progress_end(request->progress);
    if (request->format == PT_COUNT) {
        fprintf(request->out, "%" PRIu64 "\n",
                parallel.is_done ? parallel.instructions : decoder->flow.walker.instructions);
    }
    return true;
}

static bool decode(const struct pt_request *request, GError **error)
{
    g_autoptr(pt_decoder_t) decoder = pt_decoder_new(request->code, request->filters);

    pt_prefer_large_pages(&decoder->flow, request->input->size);
    return request->format == PT_CALLS ? write_calls(request, decoder, error)
                                       : print_lines(request, decoder, error);
}

bool pt_print(const struct pt_request *request, GError **error)
{
    const bool is_sound =
        request->format == PT_PACKETS ? list_packets(request, error) : decode(request, error);

    pt_progress_end(request->progress);
    return is_sound;
}
