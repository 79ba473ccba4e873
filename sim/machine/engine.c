/* What the engine does between the emulator's runs. */
#include "sim/machine/access.h"
#include "sim/machine/engine_state.h"

enum {
    MAX_STORE_SIZE = 512 /* fxsave's */
};

static struct emulator_cpu *current_cpu(const struct engine *engine)
{
    return engine->cpus->pdata[engine->cpu];
}

/* ---- Running ---- */

typedef enum cpu_stop runner(struct emulator_cpu *cpu, struct cpu_event *event);
typedef void stage(struct engine *engine);

static void run_with(struct engine *engine, runner *run)
{
    engine->detour = DETOUR_NONE;
    engine->deadline =
        engine->observer || engine->follower || engine->is_in_block ? 0 : engine->end;
    engine->blocks.view++;
    engine->exit.stop = run(current_cpu(engine), &engine->exit.event);
}

/* If Unicorn sees no fault where the TLB does, neither can be trusted. */
static void raise_fault(struct engine *engine)
{
    run_with(engine, emulator_run_into_fault);
    if (engine->exit.stop != CPU_EVENT) {
        engine->exit.stop = CPU_INCAPABLE;
    }
}

/* Runs, and deals with whatever comes up between two blocks. */
static void enter(struct engine *engine)
{
    for (run_with(engine, emulator_run); engine->detour == DETOUR_CODE_IN_DOUBT;
         run_with(engine, emulator_run)) {
        translations_check(&engine->tlb.translations, engine->refused_frame);
    }
    if (engine->detour == DETOUR_FETCH_FAULT && engine_is_at_limit(engine)) {
        engine->detour = DETOUR_LIMIT;
    } else if (engine->detour == DETOUR_FETCH_FAULT) {
        raise_fault(engine);
    }
}

/* Does `run`, with the next instruction as a block by itself. */
static void isolate(struct engine *engine, stage *run)
{
    struct emulator_cpu *cpu = current_cpu(engine);
    struct cpu_registers registers;
    ZydisDecodedInstruction insn;

    emulator_get_registers(cpu, &registers);
    if (emulator_in_interrupt_shadow(cpu) ||
        (access_decode(&engine->memory, &registers, &insn, NULL) && block_ends_by_itself(&insn))) {
        run(engine);
        return;
    }
    emulator_set_interrupt_shadow(cpu, true);
    run(engine);
    emulator_set_interrupt_shadow(cpu, false);
}

/* Does `run` for the next instruction, which has been counted with its block. */
static void step_in_block(struct engine *engine, stage *run)
{
    engine->is_in_block = true;
    engine->has_begun = false;
    isolate(engine, run);
    engine->is_in_block = false;
}

static void forget_page(struct engine *engine, size_t frame)
{
    code_pages_drop(&engine->tlb.code, frame);
    translations_doubt(&engine->tlb.translations, frame);
    emulator_flush_tlb(engine->emulator);
    engine->epoch++;
}

static struct access find_store(const struct engine *engine, const struct cpu_registers *registers)
{
    const struct accesses list = access_list(&engine->memory, registers);

    for (size_t i = 0; i < list.count; i++) {
        if (list.all[i].writes) {
            return list.all[i];
        }
    }
    return (struct access){0};
}

static void store_to_code(struct engine *engine)
{
    const size_t frame = engine->refused_frame;
    struct cpu_registers registers;
    uint8_t before[MAX_STORE_SIZE];

    engine->exit.ending = 0; /* The rest of the block is left for another run. */
    emulator_get_registers(current_cpu(engine), &registers);
    if (tlb_code_has_gone(&engine->tlb, &registers, frame)) {
        forget_page(engine, frame);
        return;
    }
    const struct patch_check check = engine_patch_check(engine, &registers);
    const struct access store = find_store(engine, &registers);
    const size_t size = memory_read(&engine->memory, &registers, store.address, before,
                                    MIN(store.size, sizeof(before)));

    engine->tlb.lets_code_change = true;
    step_in_block(engine, enter);
    engine->tlb.lets_code_change = false;
    engine->exit.changed_code = patch_check_store(&check, store.address, before, size);
    engine->epoch += engine->exit.changed_code;
    tlb_note_store(&engine->tlb, frame, engine->exit.changed_code);

    const struct code_page *page = code_pages_find(&engine->tlb.code, frame);

    engine->exit.unwatched_code =
        page->is_mixed && engine->config.checks_patches ? page->address : 0;
}

/* Makes the access at which the TLB has stopped a block. Returns false if it has not. */
static bool finish_access(struct engine *engine)
{
    const bool was_refused =
        engine->detour == DETOUR_FAULT || engine->detour == DETOUR_STORE_TO_CODE;

    if (engine->detour == DETOUR_STORE_TO_CODE) {
        store_to_code(engine);
    }
    if (engine->detour == DETOUR_FAULT) {
        step_in_block(engine, raise_fault);
    }
    return was_refused;
}

static unsigned count_done(const struct engine *engine, const struct block *block)
{
    uint8_t code[PAGE_SIZE];
    struct cpu_registers registers;

    emulator_get_registers(current_cpu(engine), &registers);

    const size_t size = memory_read(&engine->memory, &registers, block->address, code,
                                    MIN(cpu_linear_ip(&registers) - block->address, sizeof(code)));
    return block_describe(&registers, block->address, size, code, size).count;
}

/* Runs the rest of a block for the observer. Returns true if the run goes on after it. */
static bool run_observed(struct engine *engine)
{
    const struct engine_observer *observer = engine->observer;
    const uint64_t end = engine->instructions;
    uint64_t count = end - engine->observed.count + count_done(engine, &engine->observed);
    bool goes_on;

    do {
        if (!observer->before_instruction(observer->context, count)) {
            engine->exit.is_abandoned = true;
            return false;
        }
        step_in_block(engine, enter);
        goes_on = !finish_access(engine) && engine->detour == DETOUR_LIMIT;
    } while (goes_on && ++count < end);

    if (engine->has_mapped_wanted_page) {
        emulator_flush_tlb(engine->emulator);
        engine->has_mapped_wanted_page = false;
    }
    return goes_on;
}

/*
 * No hook has seen the next block. A CPU that stands inside this one has not left it, unless it
 * steps.
 */
static void finish_following(struct engine *engine)
{
    const struct engine_exit *exit = &engine->exit;
    struct cpu_registers registers;

    emulator_get_registers(current_cpu(engine), &registers);

    const uint64_t ip = cpu_linear_ip(&registers);
    const bool has_stepped = exit->stop == CPU_EVENT && cpu_event_is(&exit->event, VECTOR_DB) &&
                             (registers.flags & RFLAGS_TF);

    engine_tell_of_end(engine,
                       has_stepped || ip - engine->observed.address >= engine->observed.size, ip,
                       &registers);
}

static void run_blocks(struct engine *engine)
{
    for (enter(engine); engine->detour == DETOUR_OBSERVE; enter(engine)) {
        if (!run_observed(engine)) {
            return;
        }
    }
    finish_access(engine);
}

static void run_one(struct engine *engine)
{
    engine->end = engine->instructions + 1;
    isolate(engine, run_blocks);
}

static void note_return(struct engine *engine)
{
    struct cpu_registers registers;

    emulator_get_registers(current_cpu(engine), &registers);

    const struct patch_check check = engine_patch_check(engine, &registers);

    patch_check_return(&check);
}

struct engine_exit engine_run(struct engine *engine, unsigned cpu, struct engine_limits limits)
{
    const uint64_t start = engine->instructions;
    const bool awaits_return = patch_check_awaits_return(&engine->ledger, engine->cpus->len);

    engine->cpu = cpu;
    engine->end = engine->instructions + limits.count;
    engine->focus = limits.focus;
    engine->follower = limits.follower;
    engine->watch = limits.watch | ALWAYS_WATCHED | BLOCK_USES_MSR |
                    (limits.focus ? BLOCK_IN_FOCUS : 0) | (awaits_return ? BLOCK_IRET : 0);
    engine->exit = (struct engine_exit){0};
    if (limits.count != 0) {
        run_blocks(engine);
    }
    /* Step by step, an intercepted instruction comes to be the first of its block. */
    if (limits.count == 0 || (engine->detour == DETOUR_INTERCEPT && engine->intercepted_at != 0)) {
        run_one(engine);
    }
    if (engine->is_following) {
        finish_following(engine);
    }
    if (!engine->exit.changed_code) { /* Such a store ends its run. */
        patch_ledger_advance(&engine->ledger, cpu, engine->instructions - start);
    }
    if (awaits_return && (engine->exit.ending & BLOCK_IRET)) {
        note_return(engine);
    }
    return engine->detour == DETOUR_INTERCEPT ? engine->interception : engine->exit;
}

/* ---- From outside ---- */

struct engine *engine_create(const struct ram *ram, const struct engine_config *config,
                             GError **error)
{
    struct engine *engine = g_new0(struct engine, 1);
    const struct emulator_hooks hooks = engine_hooks(engine);

    engine->emulator = emulator_create(ram, &config->devices, &hooks, error);
    if (!engine->emulator) {
        g_free(engine);
        return NULL;
    }
    engine->epoch = 1;
    engine->config = *config;
    engine->memory = ram_as_memory(ram);
    engine->cpus = g_ptr_array_new();
    engine->tlb.ram = ram;
    code_pages_init(&engine->tlb.code);
    translations_init(&engine->tlb.translations, engine->emulator, ram);
    block_cache_init(&engine->blocks);
    return engine;
}

void engine_destroy(struct engine *engine)
{
    block_cache_clear(&engine->blocks);
    translations_clear(&engine->tlb.translations);
    code_pages_clear(&engine->tlb.code);
    g_ptr_array_unref(engine->cpus);
    emulator_destroy(engine->emulator);
    g_free(engine);
}

struct emulator_cpu *engine_add_cpu(struct engine *engine)
{
    struct emulator_cpu *cpu = emulator_add_cpu(engine->emulator);

    g_ptr_array_add(engine->cpus, cpu);
    return cpu;
}

uint64_t engine_instructions(const struct engine *engine)
{
    return engine->instructions;
}

void engine_flush_tlb(struct engine *engine)
{
    emulator_flush_tlb(engine->emulator);
}

void engine_note_event(struct engine *engine, unsigned cpu)
{
    struct cpu_registers registers;

    if (engine->ledger.writers[cpu].instructions_left == 0) {
        engine_serialize(engine, cpu);
        return;
    }
    engine->cpu = cpu;
    emulator_get_registers(current_cpu(engine), &registers);

    const struct patch_check check = engine_patch_check(engine, &registers);

    patch_check_interrupt(&check);
}

void engine_serialize(struct engine *engine, unsigned cpu)
{
    patch_ledger_serialize(&engine->ledger, cpu);
}

void engine_write(struct engine *engine, uint64_t physical, const void *bytes, size_t size)
{
    if (range_fits(physical, size, engine->tlb.ram->size)) {
        ram_write(engine->tlb.ram, physical, bytes, size);
        for (size_t frame = physical / PAGE_SIZE; frame * PAGE_SIZE < physical + size; frame++) {
            forget_page(engine, frame);
        }
    }
}

void engine_observe(struct engine *engine, const struct engine_observer *observer)
{
    engine->observer = observer;
    emulator_flush_tlb(engine->emulator);
}

/* ---- Snapshots ---- */

struct engine_snapshot {
    GBytes *cpus;
    struct ram_image *ram;
    struct code_pages code;
    struct patch_ledger ledger;
    uint64_t instructions;
};

struct engine_snapshot *engine_save(struct engine *engine)
{
    GBytes *cpus = emulator_save(engine->emulator);

    if (!cpus) {
        return NULL;
    }
    struct engine_snapshot *snapshot = g_new(struct engine_snapshot, 1);

    *snapshot = (struct engine_snapshot){
        .cpus = cpus,
        .ram = ram_save(engine->tlb.ram),
        .ledger = engine->ledger,
        .instructions = engine->instructions,
    };
    code_pages_init(&snapshot->code);
    code_pages_copy(&snapshot->code, &engine->tlb.code);
    emulator_flush_tlb(engine->emulator); /* so that the RAM's log hears of each frame again */
    return snapshot;
}

void engine_restore(struct engine *engine, const struct engine_snapshot *snapshot)
{
    if (!emulator_restore(engine->emulator, snapshot->cpus)) {
        translations_clear(&engine->tlb.translations);
        translations_init(&engine->tlb.translations, engine->emulator, engine->tlb.ram);
    }
    tlb_restore(&engine->tlb, snapshot->ram, &snapshot->code);
    engine->ledger = snapshot->ledger;
    engine->instructions = snapshot->instructions;
    engine->epoch++;
}

void engine_snapshot_free(struct engine_snapshot *snapshot)
{
    code_pages_clear(&snapshot->code);
    ram_image_free(snapshot->ram);
    g_bytes_unref(snapshot->cpus);
    g_free(snapshot);
}
