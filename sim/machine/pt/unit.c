#include "sim/machine/pt/unit.h"

#include "sim/machine/pt/output.h"

enum {
    SHORTEST_PSB_PERIOD = 2048,
    ENABLES = IPT_STATUS_IN_RANGE | IPT_STATUS_IN_CONTEXT | IPT_STATUS_TRIGGERED,
    HALTS = IPT_STATUS_ERROR | IPT_STATUS_STOPPED,
    CR3_FLAG_BITS = 5,
};

static void write_out(void *context, const uint8_t *bytes, size_t size)
{
    struct pt_unit *unit = context;
    const struct pt_wiring *wiring = &unit->wiring;

    unit->registers.bytes_since_psb += (uint32_t)size;
    if (wiring->port) {
        wiring->port(wiring->context, wiring->cpu, bytes, size);
    } else {
        unit->wants_interrupt |= pt_output_write(&unit->registers, wiring->ram, bytes, size);
    }
}

void pt_unit_init(struct pt_unit *unit, const struct pt_wiring *wiring)
{
    *unit = (struct pt_unit){
        .wiring = *wiring,
        .encoder = {.write = write_out, .context = unit, .bandwidth = wiring->bandwidth},
    };
}

/* ---- The state ---- */

/* PacketEn */
static bool makes_packets(const struct pt_unit *unit)
{
    return (unit->registers.status & ENABLES) == ENABLES &&
           (unit->registers.control & IPT_CONTROL_BRANCHES);
}

static bool tells_cr3(const struct pt_unit *unit)
{
    return (unit->registers.status & IPT_STATUS_IN_CONTEXT) &&
           (unit->registers.control & IPT_CONTROL_KERNEL);
}

static enum pt_width width_at(const struct pt_place *place)
{
    if (cpu_in_64_bit_code(place->registers)) {
        return PT_64_BIT;
    }
    return place->registers->cs.flags & SEGMENT_32_BIT ? PT_32_BIT : PT_16_BIT;
}

/* The filters are only looked at after a branch that is taken, an event, or a write to CR3. */
static void apply_filters(struct pt_unit *unit, const struct pt_place *place)
{
    struct pt_registers *registers = &unit->registers;
    const struct cpu_registers *cpu = place->registers;
    const bool is_in_context =
        (registers->control & (cpu->privilege == 0 ? IPT_CONTROL_KERNEL : IPT_CONTROL_USER)) &&
        (!(registers->control & IPT_CONTROL_CR3_FILTER) ||
         (cpu->cr3 ^ registers->cr3_match) >> CR3_FLAG_BITS == 0);

    registers->status &= ~(uint32_t)(IPT_STATUS_IN_RANGE | IPT_STATUS_IN_CONTEXT);
    if (is_in_context) {
        registers->status |= IPT_STATUS_IN_CONTEXT;
    }
    if (pt_registers_cover(registers, IPT_RANGE_FILTERS, place->ip, true)) {
        registers->status |= IPT_STATUS_IN_RANGE;
    }
}

static void tell_state(struct pt_unit *unit, const struct pt_place *place)
{
    struct pt_encoder *encoder = &unit->encoder;

    unit->registers.bytes_since_psb = 0;
    unit->psb_time = place->time;
    pt_encoder_psb(encoder);
    if (tells_cr3(unit)) {
        pt_encoder_cr3(encoder, place->registers->cr3);
    }
    if (makes_packets(unit)) {
        pt_encoder_width(encoder, width_at(place));
        pt_encoder_ip(encoder, PT_FUP, &place->ip);
    }
    pt_encoder_psbend(encoder);
}

/* The output may have stopped or failed. */
static void settle(struct pt_unit *unit, const struct pt_place *place)
{
    unit->ip = place->ip;
    unit->cr3 = place->registers->cr3;
    if (unit->registers.status & HALTS) {
        unit->registers.status &= ~(uint32_t)ENABLES;
    }
}

/* ---- Branches ---- */

/* The packets for a branch that is traced at both ends. */
static void tell_branch(struct pt_unit *unit, const struct block *block,
                        const struct pt_place *place)
{
    struct pt_encoder *encoder = &unit->encoder;
    const enum block_branch branch = block ? block->branch : BLOCK_INDIRECT_JUMP;

    if (branch == BLOCK_CALL || branch == BLOCK_INDIRECT_CALL) {
        pt_encoder_call(encoder, block->address + block->size);
    }
    if (branch == BLOCK_CONDITION) {
        pt_encoder_bit(encoder, true);
    } else if (branch >= BLOCK_RETURN &&
               (branch != BLOCK_RETURN || !pt_encoder_return(encoder, place->ip))) {
        pt_encoder_width(encoder, width_at(place));
        pt_encoder_ip(encoder, PT_TIP, &place->ip);
    }
}

static void stop_in_range(struct pt_unit *unit)
{
    pt_encoder_recover(&unit->encoder, true);
    pt_encoder_stop(&unit->encoder);
    unit->registers.status |= IPT_STATUS_STOPPED;
}

/* `block` is NULL for an event. */
static void transfer(struct pt_unit *unit, const struct block *block, const struct pt_place *place)
{
    struct pt_encoder *encoder = &unit->encoder;
    const bool made_packets = makes_packets(unit);

    apply_filters(unit, place);

    const bool is_in_context = unit->registers.status & IPT_STATUS_IN_CONTEXT;
    const bool stops =
        is_in_context && pt_registers_cover(&unit->registers, IPT_RANGE_STOPS, place->ip, false);
    const bool goes_on = makes_packets(unit) && !stops;

    if (tells_cr3(unit) &&
        (place->registers->cr3 != unit->cr3 || (block && block->branch == BLOCK_SET_CR3))) {
        pt_encoder_cr3(encoder, place->registers->cr3);
    }
    if (made_packets && goes_on) {
        tell_branch(unit, block, place);
    } else if (made_packets) {
        pt_encoder_ip(encoder, PT_TIP_PGD, is_in_context ? &place->ip : NULL);
    } else if (goes_on) {
        pt_encoder_width(encoder, width_at(place));
        pt_encoder_ip(encoder, PT_TIP_PGE, &place->ip);
    }
    if (stops) {
        stop_in_range(unit);
    }
}

void pt_unit_end(struct pt_unit *unit, const struct block *block, const struct pt_place *place)
{
    if (!pt_unit_is_on(unit)) {
        return;
    }
    pt_encoder_tick(&unit->encoder, place->time);
    if (block && block->branch == BLOCK_CONDITION && place->ip == block->address + block->size) {
        if (makes_packets(unit)) {
            pt_encoder_bit(&unit->encoder, false);
        }
    } else if (block && block->branch != BLOCK_NO_BRANCH) {
        transfer(unit, block, place);
    }
    settle(unit, place);
}

void pt_unit_divert(struct pt_unit *unit, uint64_t from, const struct pt_place *place)
{
    if (!pt_unit_is_on(unit)) {
        return;
    }
    pt_encoder_tick(&unit->encoder, place->time);
    if (makes_packets(unit)) {
        pt_encoder_ip(&unit->encoder, PT_FUP, &from);
    }
    transfer(unit, NULL, place);
    settle(unit, place);
}

/* The mode and the code may have changed meanwhile. */
static void recover(struct pt_unit *unit, const struct pt_place *place)
{
    if (makes_packets(unit)) {
        pt_encoder_ip(&unit->encoder, PT_FUP, &place->ip);
    }
    tell_state(unit, place);
}

void pt_unit_begin(struct pt_unit *unit, const struct pt_place *place, uint64_t code_time)
{
    const struct pt_registers *registers = &unit->registers;

    if (place->ip != unit->ip) { /* A debugger has moved the CPU, or it has been reset. */
        pt_unit_divert(unit, unit->ip, place);
    }
    if (!pt_unit_is_on(unit)) {
        return;
    }
    pt_encoder_tick(&unit->encoder, place->time);
    if (pt_encoder_recover(&unit->encoder, false)) {
        recover(unit, place);
    }
    if (!unit->encoder.has_overflowed &&
        ((code_time > unit->psb_time && makes_packets(unit)) ||
         registers->bytes_since_psb >> pt_field(registers->control, IPT_FIELD_PSB_PERIOD) >=
             SHORTEST_PSB_PERIOD)) {
        tell_state(unit, place);
    }
    settle(unit, place);
}

/* ---- On and off ---- */

/* A stream that software has saved and restored goes on without a PSB. */
static void turn_on(struct pt_unit *unit, const struct pt_place *place)
{
    pt_encoder_start(&unit->encoder, unit->registers.control, place->time);
    unit->psb_time = 0;
    if (unit->registers.bytes_since_psb == 0) {
        tell_state(unit, place);
    } else {
        pt_encoder_time(&unit->encoder);
    }
    unit->registers.status |= IPT_STATUS_TRIGGERED;
    unit->cr3 = ~place->registers->cr3;
    transfer(unit, NULL, place);
    settle(unit, place);
}

static void turn_off(struct pt_unit *unit, uint64_t writer, const struct pt_place *place)
{
    struct pt_encoder *encoder = &unit->encoder;

    pt_encoder_tick(encoder, place->time);
    if (makes_packets(unit)) {
        pt_encoder_ip(encoder, PT_FUP, &writer);
        pt_encoder_ip(encoder, PT_TIP_PGD, NULL);
    }
    pt_encoder_recover(encoder, true);
    unit->registers.status &= ~(uint32_t)ENABLES;
}

bool pt_unit_write(struct pt_unit *unit, uint32_t msr, uint64_t value, uint64_t writer,
                   const struct pt_place *place)
{
    struct pt_registers written = unit->registers;

    if (!pt_registers_write(&written, msr, value)) {
        return false;
    }
    const bool is_enabled = written.control & IPT_CONTROL_TRACE;

    if (pt_unit_is_on(unit) && !is_enabled) {
        turn_off(unit, writer, place); /* under the settings so far */
        unit->registers.control = written.control;
        return true;
    }
    unit->registers = written;
    if (is_enabled && !(written.status & (HALTS | IPT_STATUS_TRIGGERED))) {
        turn_on(unit, place);
    }
    return true;
}
