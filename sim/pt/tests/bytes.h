/* Packets as string literals. An address is one byte, and lies in the page at 0x1000. */
#pragma once

#include "cores/base/bytes.h"

#define PSB          "\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82"
#define PSBEND       "\2\x23"
#define OVF          "\2\xf3"
#define MODE_16      "\x99\0"
#define MODE_32      "\x99\2"
#define MODE_64      "\x99\1"
#define TAKEN        "\6"
#define NOT_TAKEN    "\4"
#define FUP(low)     "\x3d" low "\x10"
#define TIP(low)     "\x2d" low "\x10"
#define PGE(low)     "\x31" low "\x10"
#define PGE_FULL     "\xd1" /* Eight bytes of address follow. */
#define PGD(low)     "\x21" low "\x10"
#define PGD_NO_IP    "\1"
#define START(low)   PSB MODE_64 FUP(low) PSBEND /* 23 bytes */
#define STOP_AT(low) FUP(low) PGD_NO_IP

/* A whole trace, which runs from any address to the first branch that needs a packet. */
struct short_trace {
    char start[sizeof(PSB PSBEND MODE_64 PGE_FULL) - 1];
    uint64_t address;
    char stop;
} WIRE_FORMAT;

static inline struct short_trace short_trace_from(uint64_t address)
{
    return (struct short_trace){PSB PSBEND MODE_64 PGE_FULL, address, PGD_NO_IP[0]};
}
