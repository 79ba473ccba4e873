#include "cores/ipt/flow.h"

#include "cores/ipt/runs.h"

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

static size_t settle(struct ipt_flow *flow, enum ipt_cause cause, size_t used)
{
    if (cause != IPT_NO_GAP) {
        report_gap(flow, cause);
        flow->phase = IPT_SEEKING_PSB;
    }
    return used;
}

/* Returns how many bytes it has used, which is 0 if it needs more. */
static size_t take_packet(struct ipt_flow *flow, const uint8_t *bytes, size_t size, bool is_end)
{
    struct ipt_packet packet;
    const enum ipt_packet_status status = ipt_packet_read(bytes, size, &flow->context, &packet);
    enum ipt_cause cause = status == IPT_PACKET_CUT ? IPT_GAP_CUT_PACKET : IPT_GAP_BAD_PACKET;
    size_t used = 1;

    if (status == IPT_PACKET_OK) {
        cause = on_packet(flow, &packet);
        used = packet.size;
    } else if (status == IPT_PACKET_CUT && !is_end) {
        return 0;
    }
    return settle(flow, cause, used);
}

static bool is_plainly_flowing(const struct ipt_flow *flow)
{
    return flow->phase == IPT_FLOWING && is_on(flow) && flow->walker.bit_count == 0 &&
           flow->context.item_size == 0 && !flow->is_fup_owned;
}

/*
 * Counts through the packets that make up most of a trace, for as long as nothing is unusual, and
 * returns their size. It may leave some bits of the next one in the walker.
 */
static size_t sprint(struct ipt_flow *flow, const uint8_t *bytes, size_t size)
{
    struct ipt_walker *walker = &flow->walker;
    struct ipt_cursor cursor = ipt_cursor_open(walker);
    size_t done = 0;

    while (size - done > sizeof(uint64_t)) {
        const uint8_t first = bytes[done];
        uint64_t address = flow->context.last_ip;

        if (ipt_is_short_tnt(first)) {
            unsigned count = 30 - (unsigned)__builtin_clz(first);
            unsigned used;

            do {
                used = ipt_run_take_bits(walker, &cursor, first >> 1, count);
                count -= used;
            } while (count != 0 && used != 0);
            if (count != 0) {
                walker->bits = first >> 1;
                walker->bit_count = count;
                break;
            }
            done++;
            continue;
        }
        const unsigned length = ipt_read_tip(bytes + done, &address);

        if (length != 0 && ipt_run_branch(walker, &cursor, address, flow->mode)) {
            flow->context.last_ip = address;
            done += length;
        } else if (first == 0) {
            done++;
        } else {
            break;
        }
    }
    ipt_cursor_close(walker, cursor);
    return done;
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
        } else if (!flow->walker.options.on_block && is_plainly_flowing(flow)) {
            const size_t passed = sprint(flow, bytes + done, size - done);

            done += passed;
            flow->offset += passed;
            if (flow->walker.bit_count != 0) {
                used = settle(flow, ipt_walker_take_bits(&flow->walker), 1);
                continue;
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
