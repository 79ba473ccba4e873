#include "cores/probe/tp.h"

enum {
    TRAP_FLAG = 1 << 8,
    NO_FAULT = 0, /* as the note of a retry */
};

enum tp_status tp_register(struct tp_engine *engine, struct tracepoint *point)
{
    if (address_table_find(&engine->table, point->address)) {
        return TP_ADDRESS_TAKEN;
    }
    point->was_interrupted = false;
    if (!address_table_add(&engine->table, point->address, point)) {
        return TP_TABLE_FULL;
    }
    engine->registrations++;
    return TP_OK;
}

bool tp_enable(const struct tp_engine *engine, const struct tracepoint *point)
{
    return engine->port->write_code(point->address, TP_INT3);
}

bool tp_disable(const struct tp_engine *engine, const struct tracepoint *point)
{
    return engine->port->write_code(point->address, point->instruction.code[0]);
}

void tp_remove(struct tp_engine *engine, const struct tracepoint *point)
{
    address_table_remove(&engine->table, point->address);

    /* Both counts, since a trap may have read the turn long before it counted itself in. */
    for (size_t i = 0; i < COUNT_OF(engine->active_traps); i++) {
        const _Atomic uint32_t *closed = &engine->active_traps[engine->turn++ % 2];

        while (*closed != 0) {
            engine->port->pause();
        }
    }
}

/* The address has no tracepoint now, but it may have had one when the CPU trapped. */
static enum tp_verdict judge_stranger(const struct tp_engine *engine, uintptr_t address)
{
    static const uint8_t short_form[] = {TP_INT3};
    static const uint8_t long_form[] = {0xcd, 0x03};
    const uint32_t registrations = engine->registrations;

    if (address_table_find(&engine->table, address)) {
        return TP_RESUME;
    }
    if (engine->port->compare_code(address, short_form, sizeof(short_form)) != TP_DIFFERENT) {
        /* It may be a newer tracepoint's. If so, trap again. */
        return engine->registrations == registrations ? TP_PASS_ON : TP_RESUME;
    }
    return engine->port->compare_code(address - 1, long_form, sizeof(long_form)) == TP_SAME
               ? TP_PASS_ON
               : TP_RESUME;
}

static bool has_changed(const struct tp_engine *engine, const struct tracepoint *point)
{
    const size_t rest = point->instruction.insn.length - 1U;

    return rest != 0 && engine->port->compare_code(point->address + 1, point->instruction.code + 1,
                                                   rest) == TP_DIFFERENT;
}

static void expect_retry(struct tp_engine *engine, struct tracepoint *point,
                         const struct tp_trap *trap, uintptr_t note)
{
    point->was_interrupted = true;
    tp_retry_expect(&engine->retries, trap->cpu, note);
}

/* `earlier` is the note of the attempt before this one. */
static enum tp_verdict report_fault(struct tp_engine *engine, struct tracepoint *point,
                                    struct tp_trap *trap, uintptr_t earlier)
{
    if (trap->fault.vector != X86_VECTOR_PF) {
        return TP_FAULTED;
    }
    const uintptr_t address = (uintptr_t)trap->fault.address;
    const uintptr_t note = ~(address + trap->error_code);

    /* The same fault again: the last was not resolved, so this is a new run after all. */
    if (note == earlier && address < engine->user_limit && point->callback(point, trap, false)) {
        return TP_PASS_ON;
    }
    expect_retry(engine, point, trap, note);
    return TP_FAULTED;
}

static enum tp_verdict run(struct tp_engine *engine, struct tracepoint *point, struct tp_trap *trap)
{
    const bool is_stepping = trap->cpu->flags & TRAP_FLAG;
    unsigned iterations_left = is_stepping ? 1 : TP_MAX_ITERATIONS;
    uintptr_t earlier = NO_FAULT;
    enum x86_outcome outcome;

    if (x86_uses_xmm(&point->instruction) && !engine->port->fetch_vectors(trap)) {
        return TP_FAULTED;
    }
    const bool is_retry =
        point->was_interrupted && tp_retry_take(&engine->retries, trap->cpu, &earlier);

    if (point->callback(point, trap, is_retry)) {
        return TP_PASS_ON;
    }
    do {
        outcome = x86_emulate(&point->instruction, trap->cpu, &trap->memory, &trap->fault);
    } while (outcome == X86_AGAIN && --iterations_left != 0);

    if (outcome == X86_FAULTED) {
        return report_fault(engine, point, trap, earlier);
    }
    if (outcome == X86_AGAIN) {
        expect_retry(engine, point, trap, NO_FAULT);
    }
    return is_stepping ? TP_STEPPED : TP_RESUME;
}

enum tp_verdict tp_handle_trap(struct tp_engine *engine, struct tp_trap *trap,
                               enum tp_chance chance)
{
    _Atomic uint32_t *active = &engine->active_traps[engine->turn % 2];
    const uintptr_t address = (uintptr_t)trap->cpu->ip;
    enum tp_verdict verdict = TP_RESUME;

    ++*active;
    struct tracepoint *point = address_table_find(&engine->table, address);

    if (!point) {
        verdict = judge_stranger(engine, address);
    } else if (chance == TP_SECOND_CHANCE || has_changed(engine, point)) {
        tp_disable(engine, point); /* If that fails, the CPU traps again. */
    } else {
        verdict = run(engine, point, trap);
    }
    --*active;
    return verdict;
}
