/*
 * Making Intel PT's packets: compressing addresses, bits and returns, telling the time, and losing
 * packets when they come too fast. It shares no code with the decoder in cores/ipt.
 */
#pragma once

#include "sim/machine/pt/registers.h"

enum {
    PT_RETURN_DEPTH = 64,
    PT_CORE_RATIO = 10, /* to the bus clock, of the core's and of the TSC */
};

/* Each is its packet's opcode. */
enum pt_ip_packet {
    PT_TIP_PGD = 0x01,
    PT_TIP = 0x0d,
    PT_TIP_PGE = 0x11,
    PT_FUP = 0x1d,
};

/* Each is MODE.Exec's payload. */
enum pt_width {
    PT_16_BIT,
    PT_64_BIT,
    PT_32_BIT,
    PT_UNTOLD_WIDTH,
};

struct pt_encoder {
    void (*write)(void *context, const uint8_t *bytes, size_t size);
    void *context;
    uint32_t bandwidth; /* bytes in a microsecond, or 0 for any number */

    uint64_t control;
    uint64_t now;
    bool has_last_ip;
    uint64_t last_ip;
    enum pt_width width;

    uint8_t bits; /* below a stop bit, or 0 */
    uint64_t first_bit_time;
    uint64_t returns[PT_RETURN_DEPTH];
    unsigned top;
    unsigned return_count;

    uint64_t cyc_time;  /* up to which CYC packets have counted */
    uint64_t mtc_count; /* periods, when the time was last told */

    uint64_t drained_at; /* when the bytes so far will have left, in 1/bandwidth ns */
    bool has_overflowed; /* It drops all packets until pt_encoder_recover. */
};

/* Starts a stream at `now`, or goes on with one that another CPU may have written. */
void pt_encoder_start(struct pt_encoder *encoder, uint64_t control, uint64_t now);

/* Sets the time of the packets that follow. */
void pt_encoder_tick(struct pt_encoder *encoder, uint64_t now);

void pt_encoder_bit(struct pt_encoder *encoder, bool is_taken);
void pt_encoder_flush(struct pt_encoder *encoder);

/* `ip` is NULL to suppress it. */
void pt_encoder_ip(struct pt_encoder *encoder, enum pt_ip_packet packet, const uint64_t *ip);

/* A MODE.Exec, if the decoder does not know the width. */
void pt_encoder_width(struct pt_encoder *encoder, enum pt_width width);
void pt_encoder_cr3(struct pt_encoder *encoder, uint64_t cr3);
void pt_encoder_time(struct pt_encoder *encoder);
void pt_encoder_stop(struct pt_encoder *encoder);

/* What comes between these two tells the state. */
void pt_encoder_psb(struct pt_encoder *encoder);
void pt_encoder_psbend(struct pt_encoder *encoder);

void pt_encoder_call(struct pt_encoder *encoder, uint64_t return_address);

/* Returns true if a bit was enough to tell a return to `ip`. */
bool pt_encoder_return(struct pt_encoder *encoder, uint64_t ip);

/* Ends an overflow with an OVF, once the bytes before it have left or if it `must`. */
bool pt_encoder_recover(struct pt_encoder *encoder, bool must);
