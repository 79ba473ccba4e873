#include "sim/pt/tests/record.h"

#include <intel-pt.h>

enum {
    SHORT_TNT_BITS = 6,
    LONG_TNT_BITS = 47,
    CPU_STACK_DEPTH = 64,
};

struct recorder {
    const struct program *program;
    const struct recording_plan *plan;
    struct random *random;
    GArray *addresses;
    struct recording out;

    uint32_t step;
    GArray *stack;
    unsigned known_calls; /* those whose returns the CPU may compress */

    uint8_t scratch[16];
    struct pt_encoder *encoder;
    uint64_t last_ip;
    size_t last_psb;
    struct pt_packet_tnt bits;
    uint64_t deferred[8];
    unsigned deferred_count;
};

/* ---- Packets ---- */

static void put(struct recorder *recorder, struct pt_packet packet)
{
    pt_enc_sync_set(recorder->encoder, 0);
    const int size = pt_enc_next(recorder->encoder, &packet);

    g_assert(size > 0);
    g_byte_array_append(recorder->out.trace, recorder->scratch, (unsigned)size);
}

static void put_ip(struct recorder *recorder, enum pt_packet_type type, uint64_t ip)
{
    static const enum pt_ip_compression wide[] = {pt_ipc_sext_48, pt_ipc_full};
    const uint64_t change = ip ^ recorder->last_ip;
    enum pt_ip_compression form = RANDOM_PICK(recorder->random, wide);

    if (change >> 48 == 0 && !random_one_in(recorder->random, 16)) {
        form = change >> 32 == 0 ? pt_ipc_update_32 : pt_ipc_update_48;
        form = change >> 16 == 0 ? pt_ipc_update_16 : form;
    }
    recorder->last_ip = ip;
    put(recorder, (struct pt_packet){type, .payload.ip = {form, ip}});
}

static void flush(struct recorder *recorder)
{
    if (recorder->bits.bit_size != 0) {
        put(recorder,
            (struct pt_packet){recorder->bits.bit_size > SHORT_TNT_BITS ? ppt_tnt_64 : ppt_tnt_8,
                               .payload.tnt = recorder->bits});
    }
    for (unsigned i = 0; i < recorder->deferred_count; i++) {
        put_ip(recorder, ppt_tip, recorder->deferred[i]);
    }
    recorder->bits = (struct pt_packet_tnt){0};
    recorder->deferred_count = 0;
}

static void put_bit(struct recorder *recorder, bool is_taken)
{
    recorder->bits.payload = recorder->bits.payload << 1 | is_taken;
    if (++recorder->bits.bit_size ==
        (recorder->plan->has_long_tnt ? LONG_TNT_BITS : SHORT_TNT_BITS)) {
        flush(recorder);
    }
}

static uint64_t here(const struct recorder *recorder)
{
    return recorder->plan->base + program_step(recorder->program, recorder->step)->offset;
}

static void put_target(struct recorder *recorder, bool may_defer)
{
    recorder->deferred[recorder->deferred_count++] = here(recorder);
    if (!may_defer || !recorder->plan->defers_tips || recorder->bits.bit_size == 0 ||
        recorder->deferred_count == COUNT_OF(recorder->deferred)) {
        flush(recorder);
    }
}

static void put_psb(struct recorder *recorder)
{
    const struct pt_packet_mode_exec mode =
        pt_set_exec_mode(recorder->plan->is_32_bit ? ptem_32bit : ptem_64bit);

    flush(recorder);
    recorder->last_psb = recorder->out.trace->len;
    recorder->last_ip = 0;
    recorder->known_calls = 0;
    put(recorder, (struct pt_packet){.type = ppt_psb});
    put(recorder, (struct pt_packet){ppt_tsc, .payload.tsc = {recorder->out.instructions}});
    put(recorder, (struct pt_packet){ppt_mode, .payload.mode = {pt_mol_exec, {.exec = mode}}});
    put_ip(recorder, ppt_fup, here(recorder));
    put(recorder, (struct pt_packet){.type = ppt_psbend});
}

static void put_pause(struct recorder *recorder)
{
    put(recorder, (struct pt_packet){.type = ppt_tip_pgd});
    put_ip(recorder, ppt_tip_pge, here(recorder));
    recorder->known_calls = 0;
}

/* ---- Running ---- */

static void note(struct recorder *recorder, uint64_t address)
{
    recorder->out.instructions++;
    if (recorder->addresses) {
        g_array_append_val(recorder->addresses, address);
    }
}

static bool has_event(struct recorder *recorder)
{
    return recorder->plan->event_period != 0 &&
           random_one_in(recorder->random, recorder->plan->event_period);
}

/* The program starts again meanwhile. */
static void overflow(struct recorder *recorder)
{
    flush(recorder);
    put(recorder, (struct pt_packet){.type = ppt_ovf});
    recorder->out.overflows++;
    recorder->step = recorder->known_calls = 0;
    recorder->last_ip = 0;
    g_array_set_size(recorder->stack, 0);
    put_ip(recorder, random_one_in(recorder->random, 2) ? ppt_fup : ppt_tip_pge, here(recorder));
}

static void interrupt(struct recorder *recorder)
{
    const uint64_t handler = recorder->plan->base + recorder->program->handler;

    flush(recorder);
    put_ip(recorder, ppt_fup, here(recorder));
    if (random_one_in(recorder->random, 2)) {
        put_pause(recorder);
        return;
    }
    put_ip(recorder, ppt_tip, handler);
    note(recorder, handler);
    put_target(recorder, false);
}

static void put_time(struct recorder *recorder)
{
    const uint64_t value =
        random_next(recorder->random) >> (4 + random_below(recorder->random, 60));

    put(recorder, (struct pt_packet){ppt_cyc, .payload.cyc = {value}});
    put(recorder, (struct pt_packet){ppt_mtc, .payload.mtc = {(uint8_t)value}});
    put(recorder, (struct pt_packet){.type = ppt_pad});
}

static void call(struct recorder *recorder, const struct program_step *step)
{
    g_array_append_val(recorder->stack, recorder->step);
    recorder->known_calls = MIN(recorder->known_calls + 1, CPU_STACK_DEPTH);
    recorder->step = step->target;
    if (step->kind == STEP_INDIRECT_CALL) {
        if (step->function == 0 || random_one_in(recorder->random, 4)) {
            recorder->step =
                program_later_function(recorder->program, recorder->random, step->function);
        }
        put_target(recorder, true);
    }
}

static void come_back(struct recorder *recorder)
{
    recorder->step = g_array_index(recorder->stack, uint32_t, recorder->stack->len - 1);
    g_array_set_size(recorder->stack, recorder->stack->len - 1);
    if (recorder->plan->compresses_returns && recorder->known_calls != 0) {
        recorder->known_calls--;
        put_bit(recorder, true);
    } else {
        put_target(recorder, false);
    }
}

static void decide(struct recorder *recorder, const struct program_step *step)
{
    const bool is_taken = random_below(recorder->random, 100) < step->percent;

    put_bit(recorder, is_taken);
    recorder->step = is_taken ? step->target : recorder->step;
    if (has_event(recorder)) {
        overflow(recorder);
    }
}

static void execute(struct recorder *recorder)
{
    note(recorder, here(recorder));

    const struct program_step *step = program_step(recorder->program, recorder->step++);

    switch (step->kind) {
    case STEP_PLAIN:
        break;
    case STEP_CONDITION:
        decide(recorder, step);
        break;
    case STEP_JUMP:
        recorder->step = step->target;
        break;
    case STEP_CALL:
    case STEP_INDIRECT_CALL:
        call(recorder, step);
        break;
    case STEP_INDIRECT_JUMP:
        recorder->step = step->target;
        put_target(recorder, true);
        break;
    case STEP_FAR_JUMP: /* through code that is not traced */
        recorder->step = step->target;
        flush(recorder);
        put_pause(recorder);
        break;
    case STEP_RETURN:
        come_back(recorder);
        break;
    }
}

struct recording record(const struct program *program, const struct recording_plan *plan,
                        struct random *random, GArray *addresses)
{
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct recorder recorder = {
        program, plan, random, addresses, {.trace = g_byte_array_new()}, .stack = stack};
    const struct pt_config config = {.size = sizeof(config),
                                     .begin = recorder.scratch,
                                     .end = recorder.scratch + sizeof(recorder.scratch)};

    recorder.encoder = pt_alloc_encoder(&config);
    put_psb(&recorder);
    while (recorder.out.instructions < plan->instructions) {
        execute(&recorder);
        if (has_event(&recorder)) {
            interrupt(&recorder);
        }
        if (has_event(&recorder)) {
            put_time(&recorder);
        }
        if (recorder.out.trace->len - recorder.last_psb >= plan->psb_period) {
            put_psb(&recorder);
        }
    }
    flush(&recorder);
    put_ip(&recorder, ppt_fup, here(&recorder));
    put(&recorder, (struct pt_packet){.type = ppt_tip_pgd});
    pt_free_encoder(recorder.encoder);
    return recorder.out;
}
