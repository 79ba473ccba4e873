#include "sim/pt/decode.h"

#include <inttypes.h>

#include "cores/ipt/flow.h"
#include "sim/base/file.h"
#include "sim/pt/packets.h"

enum {
    CHUNK_SIZE = 1 << 16,
    ADDRESS_DIGITS = 16,
};

struct decoding {
    const struct pt_request *request;
    FILE *out;
    struct ipt_flow *flow;
    struct pt_lister lister;
};

static size_t read_code(void *context, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct decoding *decoding = context;

    return pt_code_read(decoding->request->code, address, bytes, size);
}

/* printf would take most of the time. */
static void print_addresses(void *context, const struct ipt_block *block, unsigned count)
{
    const struct decoding *decoding = context;
    char lines[IPT_BLOCK_INSTRUCTIONS][ADDRESS_DIGITS + 1];

    for (unsigned i = 0; i < count; i++) {
        uint64_t address = ipt_block_address(block, i);

        for (unsigned digit = ADDRESS_DIGITS; digit-- > 0; address /= 16) {
            lines[i][digit] = "0123456789abcdef"[address % 16];
        }
        lines[i][ADDRESS_DIGITS] = '\n';
    }
    fwrite(lines, sizeof(lines[0]), count, decoding->out);
}

static void print_gap(void *context, const struct ipt_gap *gap)
{
    g_autofree char *place =
        gap->has_address ? g_strdup_printf(", address 0x%" PRIx64, gap->address) : NULL;

    warn("gap at offset 0x%" PRIx64 "%s: %s", gap->offset, place ?: "", ipt_cause_text(gap->cause));
}

static bool feed_file(struct decoding *decoding, FILE *file, GError **error)
{
    uint8_t chunk[CHUNK_SIZE];
    size_t size = 0;

    for (bool is_end = false; !is_end && !ferror(decoding->out);) {
        size += fread(chunk + size, 1, sizeof(chunk) - size, file);
        if (ferror(file)) {
            return refuse_errno(error, decoding->request->path, "cannot read");
        }
        is_end = feof(file);

        const size_t used = decoding->request->format == PT_PACKETS
                                ? pt_list_packets(&decoding->lister, chunk, size, is_end)
                                : ipt_flow_feed(decoding->flow, chunk, size, is_end);
        size -= used;
        memmove(chunk, chunk + used, size);
    }
    return true;
}

bool pt_decode(const struct pt_request *request, FILE *out, GError **error)
{
    g_autoptr(FILE) file = fopen(request->path, "rbe");

    if (!file) {
        return refuse_errno(error, request->path, "cannot open");
    }
    g_autofree struct ipt_flow *flow = g_new0(struct ipt_flow, 1);
    struct decoding decoding = {request, out, flow, {.out = out}};

    flow->walker.options = (struct ipt_options){
        .read_code = read_code,
        .on_block = request->format == PT_IPS ? print_addresses : NULL,
        .on_gap = print_gap,
        .context = &decoding,
        .filter_count = request->filter_count,
    };
    memcpy(flow->walker.options.filters, request->filters, sizeof(request->filters));
    if (!feed_file(&decoding, file, error)) {
        return false;
    }
    if (flow->psb_count == 0 && !decoding.lister.has_seen_psb) {
        return refuse(error,
                      "%s: it has no PSB packet to start from: it is no raw Intel PT trace, or too "
                      "short a part of one",
                      request->path);
    }
    if (request->format == PT_COUNT) {
        fprintf(out, "%" PRIu64 "\n", flow->walker.instructions);
    }
    return true;
}
