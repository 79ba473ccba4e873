#include "sim/machine/pt/encoder.h"

#include <glib.h>

enum {
    QUEUE_SIZE = 256,   /* bytes that wait for memory */
    NANOSECONDS = 1000, /* in the bandwidth's microsecond */
    FULL_TNT = 1 << 6,
    MOST_SKIPPED_MTCS = 128, /* Its payload wraps at 256. */
    IP_FORM_SHIFT = 5,
};

/* The opcodes, as little-endian numbers. */
enum {
    CYC = 0x03,
    TSC = 0x19,
    MTC = 0x59,
    MODE = 0x99,
    CBR = 0x0302,
    PSBEND = 0x2302,
    PIP = 0x4302,
    TMA = 0x7302,
    PSB_PAIR = 0x8202,
    STOP = 0x8302,
    OVF = 0xf302,
};

static void send(struct pt_encoder *encoder, const uint8_t *bytes, size_t size)
{
    if (encoder->bandwidth != 0 && !encoder->has_overflowed) {
        const uint64_t now = encoder->now * encoder->bandwidth;
        const uint64_t end = MAX(encoder->drained_at, now) + size * NANOSECONDS;

        encoder->has_overflowed = end - now > (uint64_t)QUEUE_SIZE * NANOSECONDS;
        encoder->drained_at = encoder->has_overflowed ? encoder->drained_at : end;
    }
    if (!encoder->has_overflowed) {
        encoder->write(encoder->context, bytes, size);
    }
}

static void put(struct pt_encoder *encoder, uint16_t opcode, uint64_t payload, size_t payload_size)
{
    uint8_t bytes[sizeof(opcode) + sizeof(payload)];
    const size_t header = opcode > UINT8_MAX ? 2 : 1;

    store16(bytes, opcode);
    store64(bytes + header, payload);
    send(encoder, bytes, header + payload_size);
}

/* Five bits go in the first byte and seven in each other, with a bit that says if more follow. */
static void count_cycles(struct pt_encoder *encoder, uint64_t until)
{
    const unsigned threshold = pt_field(encoder->control, IPT_FIELD_CYC_THRESHOLD);
    uint64_t cycles = until - encoder->cyc_time;
    uint8_t bytes[10] = {(uint8_t)(cycles << 3 | CYC)};
    size_t size = 1;

    if (!(encoder->control & IPT_CONTROL_CYC) || cycles < MAX(1, 1U << threshold >> 1)) {
        return;
    }
    for (cycles >>= 5; cycles != 0; cycles >>= 7) {
        bytes[size - 1] |= size == 1 ? 4 : 1;
        bytes[size++] = (uint8_t)(cycles << 1);
    }
    send(encoder, bytes, size);
    encoder->cyc_time = until;
}

void pt_encoder_flush(struct pt_encoder *encoder)
{
    if (encoder->bits != 0) {
        count_cycles(encoder, encoder->first_bit_time);
        put(encoder, (uint8_t)(encoder->bits << 1), 0, 0);
        encoder->bits = 0;
    }
}

void pt_encoder_bit(struct pt_encoder *encoder, bool is_taken)
{
    if (encoder->bits == 0) {
        encoder->bits = 1;
        encoder->first_bit_time = encoder->now;
    }
    encoder->bits = (uint8_t)(encoder->bits << 1 | is_taken);
    if (encoder->bits >= FULL_TNT) {
        pt_encoder_flush(encoder);
    }
}

static void put_in_order(struct pt_encoder *encoder, uint16_t opcode, uint64_t payload, size_t size)
{
    pt_encoder_flush(encoder);
    count_cycles(encoder, encoder->now);
    put(encoder, opcode, payload, size);
}

static uint64_t mtc_period(const struct pt_encoder *encoder)
{
    return (uint64_t)CPUID_TSC_PER_CRYSTAL_TICK << pt_field(encoder->control, IPT_FIELD_MTC_PERIOD);
}

void pt_encoder_time(struct pt_encoder *encoder)
{
    const uint64_t now = encoder->now;

    if (encoder->control & IPT_CONTROL_TSC) {
        put_in_order(encoder, TSC, now, 7);
        encoder->cyc_time = now;
    }
    if ((encoder->control & IPT_CONTROL_TSC) && (encoder->control & IPT_CONTROL_MTC)) {
        put(encoder, TMA,
            (uint16_t)(now / CPUID_TSC_PER_CRYSTAL_TICK) | now % CPUID_TSC_PER_CRYSTAL_TICK << 24,
            5);
    }
    put_in_order(encoder, CBR, PT_CORE_RATIO, 2);
    encoder->mtc_count = now / mtc_period(encoder);
}

/* A CPU that has slept, or waited for the others, skips some MTCs or tells the whole time. */
void pt_encoder_tick(struct pt_encoder *encoder, uint64_t now)
{
    encoder->now = now;
    if (!(encoder->control & IPT_CONTROL_MTC)) {
        return;
    }
    const uint64_t count = now / mtc_period(encoder);

    if (count - encoder->mtc_count > MOST_SKIPPED_MTCS) {
        pt_encoder_time(encoder);
    } else if (count != encoder->mtc_count) {
        pt_encoder_flush(encoder);
        count_cycles(encoder, count * mtc_period(encoder));
        put(encoder, MTC, count, 1);
        encoder->cyc_time = count * mtc_period(encoder);
        encoder->mtc_count = count;
    }
}

static void forget(struct pt_encoder *encoder)
{
    encoder->has_last_ip = false;
    encoder->width = PT_UNTOLD_WIDTH;
    encoder->return_count = 0;
    encoder->bits = 0;
}

void pt_encoder_start(struct pt_encoder *encoder, uint64_t control, uint64_t now)
{
    forget(encoder);
    encoder->control = control;
    encoder->now = encoder->cyc_time = now;
}

void pt_encoder_ip(struct pt_encoder *encoder, enum pt_ip_packet packet, const uint64_t *ip)
{
    unsigned form = 0;

    if (ip) {
        const uint64_t change = encoder->has_last_ip ? *ip ^ encoder->last_ip : UINT64_MAX;

        form = 1U + (change > UINT16_MAX) + (change > UINT32_MAX);
        encoder->last_ip = *ip;
        encoder->has_last_ip = true;
    }
    put_in_order(encoder, (uint16_t)(form << IP_FORM_SHIFT | packet), encoder->last_ip,
                 2ULL * form);
    if (packet == PT_TIP_PGD) {
        encoder->return_count = 0;
    }
}

void pt_encoder_width(struct pt_encoder *encoder, enum pt_width width)
{
    if (width != encoder->width) {
        put_in_order(encoder, MODE, width, 1);
        encoder->width = width;
    }
}

void pt_encoder_cr3(struct pt_encoder *encoder, uint64_t cr3)
{
    put_in_order(encoder, PIP, cr3 >> 5 << 1, 6);
}

void pt_encoder_stop(struct pt_encoder *encoder)
{
    put_in_order(encoder, STOP, 0, 0);
}

void pt_encoder_psb(struct pt_encoder *encoder)
{
    uint8_t bytes[16];

    for (size_t i = 0; i < sizeof(bytes); i += 2) {
        store16(bytes + i, PSB_PAIR);
    }
    pt_encoder_flush(encoder);
    send(encoder, bytes, sizeof(bytes));
    forget(encoder);
    pt_encoder_time(encoder);
}

void pt_encoder_psbend(struct pt_encoder *encoder)
{
    put(encoder, PSBEND, 0, 0);
}

void pt_encoder_call(struct pt_encoder *encoder, uint64_t return_address)
{
    encoder->returns[++encoder->top % PT_RETURN_DEPTH] = return_address;
    encoder->return_count = MIN(encoder->return_count + 1, PT_RETURN_DEPTH);
}

/* Decoders differ in whether a return with a TIP takes a call off their stack. This suits all. */
bool pt_encoder_return(struct pt_encoder *encoder, uint64_t ip)
{
    if (encoder->return_count == 0 || encoder->returns[encoder->top % PT_RETURN_DEPTH] != ip ||
        (encoder->control & IPT_CONTROL_WHOLE_RETURNS)) {
        encoder->return_count = 0;
        return false;
    }
    encoder->top--;
    encoder->return_count--;
    pt_encoder_bit(encoder, true);
    return true;
}

bool pt_encoder_recover(struct pt_encoder *encoder, bool must)
{
    if (!encoder->has_overflowed ||
        (!must && encoder->drained_at > encoder->now * encoder->bandwidth)) {
        return false;
    }
    encoder->has_overflowed = false;
    encoder->drained_at = 0;
    forget(encoder);
    put(encoder, OVF, 0, 0);
    pt_encoder_time(encoder);
    return true;
}
