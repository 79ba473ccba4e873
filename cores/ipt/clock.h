/* The time, in ticks of the TSC, as far as the timing packets tell it. */
#pragma once

#include "cores/ipt/packet.h"

/* What the packets do not tell. Without a ratio, the packets that need it are passed over. */
struct ipt_clock_rates {
    uint8_t mtc_period;        /* as in the control register */
    uint32_t tsc_per_crystal;  /* for MTC, or 0 */
    uint8_t tsc_per_bus_cycle; /* for CYC, or 0 */
};

/* It starts as zeros, but for the rates. */
struct ipt_clock {
    struct ipt_clock_rates rates;
    bool has_time;
    uint64_t tsc;    /* at the last TSC or MTC */
    uint64_t cycles; /* since then */
    uint8_t core_ratio;

    uint32_t crystal_mask; /* the bits of `crystal` that are known */
    uint32_t crystal;
    uint64_t crystal_tsc; /* when it had that value */
};

/* Takes any packet. */
void ipt_clock_update(struct ipt_clock *clock, const struct ipt_packet *packet);

/* 0 until there has been a TSC packet. */
uint64_t ipt_clock_now(const struct ipt_clock *clock);
