#include "cores/ipt/flow.h"

static bool is_on(const struct ipt_flow *flow)
{
    return flow->walker.current != IPT_NO_BLOCK;
}

static void report_gap(struct ipt_flow *flow, enum ipt_cause cause)
{
    struct ipt_walker *walker = &flow->walker;
    const struct ipt_gap gap = {cause, flow->offset, is_on(flow),
                                walker->blocks.all[walker->current].address};

    walker->options.on_gap(walker->options.context, &gap);
    ipt_walker_reset(walker);
}

static void report_event(const struct ipt_flow *flow, enum ipt_event event, uint64_t address)
{
    const struct ipt_options *options = &flow->walker.options;

    if (options->on_event) {
        options->on_event(options->context, event, address);
    }
}

static void place(struct ipt_flow *flow)
{
    if (!is_on(flow)) {
        report_event(flow, IPT_EVENT_START, flow->context.last_ip);
    }
    ipt_walker_place(&flow->walker, flow->context.last_ip, flow->mode);
}

/* ---- The packets that steer. While bits wait for a deferred TIP, no other may come. ---- */

static enum ipt_cause on_tnt(struct ipt_flow *flow, uint64_t bits, unsigned count)
{
    if (!is_on(flow) || flow->phase == IPT_INTERRUPTED) {
        return IPT_GAP_MISPLACED_PACKET;
    }
    flow->phase = IPT_FLOWING;
    flow->walker.bits = bits;
    flow->walker.bit_count = count;
    return ipt_walker_take_bits(&flow->walker);
}

static enum ipt_cause on_tip(struct ipt_flow *flow, enum ipt_phase phase)
{
    if (phase == IPT_INTERRUPTED) {
        place(flow);
        return IPT_NO_GAP;
    }
    const enum ipt_cause cause =
        ipt_walker_branch(&flow->walker, flow->context.last_ip, flow->mode);

    return cause != IPT_NO_GAP ? cause : ipt_walker_take_bits(&flow->walker);
}

static enum ipt_cause on_pgd(struct ipt_flow *flow, enum ipt_phase phase, bool has_ip)
{
    const uint64_t *address = has_ip ? &flow->context.last_ip : NULL;
    const enum ipt_cause cause =
        phase == IPT_INTERRUPTED ? IPT_NO_GAP : ipt_walker_leave(&flow->walker, address);

    if (cause == IPT_NO_GAP) {
        flow->walker.current = IPT_NO_BLOCK;
        report_event(flow, IPT_EVENT_STOP, address ? *address : 0);
    }
    return cause;
}

/* By erratum BDM70, a PSB+ just before may have claimed that tracing was on already. */
static enum ipt_cause on_pge(struct ipt_flow *flow, enum ipt_phase phase)
{
    if (is_on(flow) && phase != IPT_AFTER_PSB) {
        report_gap(flow, IPT_GAP_MISPLACED_PACKET);
    }
    place(flow);
    return IPT_NO_GAP;
}

static enum ipt_cause on_fup(struct ipt_flow *flow, enum ipt_phase phase, bool is_owned)
{
    if (phase == IPT_AFTER_OVERFLOW) {
        place(flow);
        return IPT_NO_GAP;
    }
    if (!is_on(flow) || phase == IPT_INTERRUPTED) {
        return is_owned && !is_on(flow) ? IPT_NO_GAP : IPT_GAP_MISPLACED_PACKET;
    }
    flow->phase = is_owned ? IPT_FLOWING : IPT_INTERRUPTED;

    const enum ipt_cause cause = ipt_walker_reach(&flow->walker, flow->context.last_ip);

    if (cause == IPT_NO_GAP && !is_owned) {
        report_event(flow, IPT_EVENT_DIVERT, flow->context.last_ip);
    }
    return cause;
}

static enum ipt_cause steer(struct ipt_flow *flow, const struct ipt_packet *packet)
{
    const enum ipt_phase phase = flow->phase;
    const bool is_fup_owned = flow->is_fup_owned;

    if (phase == IPT_IN_PSB) {
        flow->psb_has_ip = ipt_packet_has_ip(packet);
        return packet->type == IPT_FUP ? IPT_NO_GAP : IPT_GAP_NO_PSBEND;
    }
    if (flow->walker.bit_count != 0 && packet->type != IPT_TIP) {
        return IPT_GAP_MISMATCH;
    }
    if (packet->type == IPT_TNT) {
        return on_tnt(flow, packet->value, packet->detail);
    }
    if (!ipt_packet_has_ip(packet) && packet->type != IPT_TIP_PGD) {
        return IPT_GAP_NO_ADDRESS;
    }
    flow->phase = IPT_FLOWING;
    flow->is_fup_owned = false;
    switch (packet->type) {
    case IPT_TIP:
        return is_on(flow) ? on_tip(flow, phase) : IPT_GAP_MISPLACED_PACKET;
    case IPT_TIP_PGD:
        return is_on(flow) ? on_pgd(flow, phase, ipt_packet_has_ip(packet))
                           : IPT_GAP_MISPLACED_PACKET;
    case IPT_TIP_PGE:
        return on_pge(flow, phase);
    default:
        return on_fup(flow, phase, is_fup_owned);
    }
}

/* ---- The packets that tell the state ---- */

static void on_psb(struct ipt_flow *flow)
{
    if (flow->phase == IPT_IN_PSB) {
        report_gap(flow, IPT_GAP_NO_PSBEND);
    } else if (flow->phase == IPT_INTERRUPTED || flow->walker.bit_count != 0) {
        report_gap(flow, IPT_GAP_MISMATCH);
    }
    flow->phase = IPT_IN_PSB;
    flow->psb_has_ip = false;
    flow->psb_count++;
}

/* If the code does not lead to where the PSB+ says, the PSB+ is right. */
static void on_psbend(struct ipt_flow *flow)
{
    if (is_on(flow)) {
        const enum ipt_cause cause = flow->psb_has_ip
                                         ? ipt_walker_reach(&flow->walker, flow->context.last_ip)
                                         : IPT_GAP_MISPLACED_PACKET;
        if (cause != IPT_NO_GAP) {
            report_gap(flow, cause);
        }
    }
    report_event(flow, IPT_EVENT_PSB, 0);
    if (flow->psb_has_ip) {
        place(flow);
    }
    flow->phase = flow->psb_has_ip ? IPT_AFTER_PSB : IPT_FLOWING;
    flow->is_fup_owned = false;
}

static enum ipt_cause on_packet(struct ipt_flow *flow, const struct ipt_packet *packet)
{
    flow->is_fup_owned |= packet->owns_fup;
    switch (packet->type) {
    case IPT_TNT ... IPT_FUP:
        return steer(flow, packet);
    case IPT_MODE_EXEC:
        if (packet->value & IPT_EXEC_64) {
            flow->mode = IPT_MODE_64;
        } else {
            flow->mode = packet->value & IPT_EXEC_32 ? IPT_MODE_32 : IPT_MODE_16;
        }
        break;
    case IPT_PIP:
        return is_on(flow) && (flow->phase == IPT_FLOWING || flow->phase == IPT_AFTER_PSB) &&
                       flow->walker.bit_count == 0
                   ? ipt_walker_pass_cr3(&flow->walker)
                   : IPT_NO_GAP;
    case IPT_PSB:
        on_psb(flow);
        break;
    case IPT_PSBEND:
        if (flow->phase != IPT_IN_PSB) {
            return IPT_GAP_MISPLACED_PACKET;
        }
        on_psbend(flow);
        break;
    case IPT_OVF:
        report_gap(flow, IPT_GAP_OVERFLOW);
        flow->phase = IPT_AFTER_OVERFLOW;
        break;
    default:
        ipt_clock_update(&flow->clock, packet);
        break;
    }
    return IPT_NO_GAP;
}

/* ---- The stream ---- */

/* Returns how many bytes it has used, which is 0 if it needs more. */
static size_t take_packet(struct ipt_flow *flow, const uint8_t *bytes, size_t size, bool is_end)
{
    enum ipt_cause cause;
    size_t used = 1;

    if (ipt_is_short_tnt(bytes[0]) && flow->phase == IPT_FLOWING && flow->walker.bit_count == 0 &&
        flow->context.item_size == 0) { /* Most packets are these. */
        cause = on_tnt(flow, bytes[0] >> 1, 30 - (unsigned)__builtin_clz(bytes[0]));
    } else {
        struct ipt_packet packet;
        const enum ipt_packet_status status = ipt_packet_read(bytes, size, &flow->context, &packet);

        if (status == IPT_PACKET_OK) {
            cause = on_packet(flow, &packet);
            used = packet.size;
        } else if (status == IPT_PACKET_CUT && !is_end) {
            return 0;
        } else {
            cause = status == IPT_PACKET_CUT ? IPT_GAP_CUT_PACKET : IPT_GAP_BAD_PACKET;
        }
    }
    if (cause != IPT_NO_GAP) {
        report_gap(flow, cause);
        flow->phase = IPT_SEEKING_PSB;
    }
    return used;
}

/* The code behind the last packet may not have run, so it is not reported. */
static void finish(struct ipt_flow *flow)
{
    if (flow->phase == IPT_IN_PSB) {
        report_gap(flow, IPT_GAP_NO_PSBEND);
    } else if (is_on(flow)) {
        report_event(flow, IPT_EVENT_STOP, flow->walker.blocks.all[flow->walker.current].address);
    }
    ipt_walker_reset(&flow->walker);
    flow->phase = IPT_SEEKING_PSB;
}

size_t ipt_flow_feed(struct ipt_flow *flow, const uint8_t *bytes, size_t size, bool is_end)
{
    size_t done = 0;

    for (size_t used = 1; done < size && used != 0; done += used, flow->offset += used) {
        if (flow->phase == IPT_SEEKING_PSB) {
            size_t skipped;
            const bool is_found = ipt_find_psb(bytes + done, size - done, is_end, &skipped);

            done += skipped;
            flow->offset += skipped;
            if (!is_found) {
                break;
            }
        }
        used = take_packet(flow, bytes + done, size - done, is_end);
    }
    if (is_end) {
        finish(flow);
    }
    return done;
}

void ipt_flow_restart(struct ipt_flow *flow, struct ipt_clock_rates rates)
{
    flow->offset = 0;
    flow->mode = IPT_MODE_64;
    flow->clock = (struct ipt_clock){.rates = rates};
}
