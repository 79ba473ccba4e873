#include "sim/pt/output/packets.h"

#include <inttypes.h>

#include "sim/pt/output/lines.h"

static void print_bits(FILE *out, const struct ipt_packet *packet)
{
    fputc(' ', out);
    for (unsigned i = packet->detail; i-- > 0;) {
        fputc(packet->value >> i & 1 ? 'T' : 'N', out);
    }
}

static void print_payload(const struct pt_lister *lister, const struct ipt_packet *packet)
{
    static const char *const widths[] = {"16", "64", "32", "64"};
    static const char *const states[] = {"outside", "inside", "abort", "abort"};
    FILE *out = lister->out;

    switch (packet->type) {
    case IPT_TNT:
        print_bits(out, packet);
        break;
    case IPT_TIP ... IPT_FUP:
        if (ipt_packet_has_ip(packet)) {
            fprintf(out, " %016" PRIx64, lister->context.last_ip);
        }
        break;
    case IPT_MODE_EXEC:
        fprintf(out, " %s-bit", widths[packet->value % COUNT_OF(widths)]);
        break;
    case IPT_MODE_TSX:
        fprintf(out, " %s", states[packet->value % COUNT_OF(states)]);
        break;
    case IPT_PAD:
    case IPT_PSB ... IPT_STOP:
    case IPT_BEP:
    case IPT_EXSTOP:
        break;
    case IPT_PIP:
    case IPT_TMA:
    case IPT_PTW ... IPT_BIP:
    case IPT_CFE:
    case IPT_EVD:
        fprintf(out, " 0x%" PRIx64 " %u", packet->value, packet->detail);
        break;
    default:
        fprintf(out, " 0x%" PRIx64, packet->value);
    }
}

/* Returns how many bytes it has used, which is 0 if it needs more. */
static size_t list_one(struct pt_lister *lister, const uint8_t *bytes, size_t size, bool is_end)
{
    struct ipt_packet packet;
    const enum ipt_packet_status status = ipt_packet_read(bytes, size, &lister->context, &packet);

    if (status == IPT_PACKET_OK) {
        fprintf(lister->out, "%016" PRIx64 " %s", lister->offset, ipt_packet_name(packet.type));
        print_payload(lister, &packet);
        fputc('\n', lister->out);
        return packet.size;
    }
    if (status == IPT_PACKET_CUT && !is_end) {
        return 0;
    }
    pt_warn_of_gap(&lister->piece,
                   &(struct ipt_gap){.cause = status == IPT_PACKET_CUT ? IPT_GAP_CUT_PACKET
                                                                       : IPT_GAP_BAD_PACKET,
                                     .offset = lister->offset});
    lister->is_in_step = false;
    return 1;
}

static size_t list(void *context, const uint8_t *bytes, size_t size, bool is_end)
{
    struct pt_lister *lister = context;
    size_t done = 0;

    for (bool goes_on = true; goes_on && done < size;) {
        size_t used;

        if (lister->is_in_step) {
            used = list_one(lister, bytes + done, size - done, is_end);
            goes_on = used != 0;
        } else {
            goes_on = lister->is_in_step = ipt_find_psb(bytes + done, size - done, is_end, &used);
            lister->psb_count += goes_on;
        }
        done += used;
        lister->offset += used;
    }
    return done;
}

static bool begin(void *context, const struct pt_piece *piece)
{
    struct pt_lister *lister = context;

    lister->piece = *piece;
    lister->offset = 0;
    lister->is_in_step = false;
    pt_print_heading(lister->out, piece);
    return true;
}

static bool feed(void *context, const uint8_t *bytes, size_t size)
{
    pt_joiner_feed(&((struct pt_lister *)context)->joiner, bytes, size);
    return true;
}

static void end(void *context)
{
    pt_joiner_end(&((struct pt_lister *)context)->joiner);
}

struct pt_visitor pt_lister_visitor(struct pt_lister *lister, FILE *out)
{
    lister->out = out;
    lister->joiner.take = list;
    lister->joiner.context = lister;
    return (struct pt_visitor){.begin = begin, .feed = feed, .end = end, .context = lister};
}
