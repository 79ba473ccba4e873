#include "cores/ipt/clock.h"

enum {
    MTC_BITS = 8
};

static void set_time(struct ipt_clock *clock, uint64_t tsc)
{
    clock->tsc = tsc;
    clock->cycles = 0;
}

/* It has eight bits of the crystal clock, at a moment when those below them are zeros. */
static void take_mtc(struct ipt_clock *clock, uint8_t payload)
{
    const uint32_t mask = (1U << (clock->rates.mtc_period + MTC_BITS)) - 1;
    const uint32_t crystal = (uint32_t)payload << clock->rates.mtc_period;

    if (clock->crystal_mask != 0 && clock->rates.tsc_per_crystal != 0) {
        clock->crystal_tsc += (uint64_t)((crystal - clock->crystal) & mask & clock->crystal_mask) *
                              clock->rates.tsc_per_crystal;
        clock->crystal = crystal;
        clock->crystal_mask = mask;
        set_time(clock, clock->crystal_tsc);
    }
}

void ipt_clock_update(struct ipt_clock *clock, const struct ipt_packet *packet)
{
    switch (packet->type) {
    case IPT_TSC:
        clock->has_time = true;
        clock->crystal_mask = 0;
        set_time(clock, packet->value);
        break;
    case IPT_TMA:
        clock->crystal = (uint32_t)packet->value;
        clock->crystal_mask = clock->has_time ? UINT16_MAX : 0;
        clock->crystal_tsc = clock->tsc - packet->detail;
        break;
    case IPT_MTC:
        take_mtc(clock, (uint8_t)packet->value);
        break;
    case IPT_CYC:
        clock->cycles += packet->value;
        break;
    case IPT_CBR:
        set_time(clock, ipt_clock_now(clock));
        clock->core_ratio = (uint8_t)packet->value;
        break;
    default:
        break;
    }
}

uint64_t ipt_clock_now(const struct ipt_clock *clock)
{
    if (!clock->has_time || clock->core_ratio == 0) {
        return clock->tsc;
    }
    return clock->tsc + clock->cycles * clock->rates.tsc_per_bus_cycle / clock->core_ratio;
}
