#include "sim/machine/engine.h"

#include "sim/machine/access.h"
#include "sim/machine/block_cache.h"
#include "sim/machine/patch_check.h"
#include "sim/machine/tlb.h"

enum {
    LONG_ROUTINE = 256,   /* blocks in the focus that were not counted */
    MAX_STORE_SIZE = 512, /* fxsave's */
    ALWAYS_WATCHED =
        BLOCK_CUT_SHORT | BLOCK_NEEDS_ALIGNMENT | BLOCK_CHANGES_VIEW | BLOCK_SERIALIZES,
};

/* Why a hook has ended the emulator's run. */
enum detour {
    DETOUR_NONE,
    DETOUR_LIMIT,
    DETOUR_INTERCEPT, /* An instruction of the next block must not run. */
    DETOUR_OBSERVE,   /* The observer wants the current block, from ip on. */
    DETOUR_FAULT,
    DETOUR_FETCH_FAULT,
    DETOUR_STORE_TO_CODE,
    DETOUR_CODE_IN_DOUBT,
};

struct engine {
    /* The block hook's, together for the cache's sake. */
    uint64_t instructions;
    uint64_t deadline; /* `end`, or 0 if every block needs a closer look */
    uint64_t epoch;    /* A new one makes the patch checker see each block again. */
    unsigned watch;

    struct emulator *emulator;
    struct engine_config config;
    struct physical_memory memory;
    GPtrArray *cpus;
    struct tlb tlb;
    struct patch_ledger ledger;
    const struct engine_observer *observer;

    /* The current run. */
    unsigned cpu;
    uint64_t end;
    struct focus_count *focus;
    const struct engine_follower *follower;
    bool is_following; /* It has not yet heard of the latest block's end. */
    struct engine_exit exit;
    enum detour detour;
    size_t refused_frame;
    size_t intercepted_at;
    struct engine_exit interception; /* what is to happen there */
    struct unsafe_patch finding;
    struct block observed; /* the latest block, if there is an observer or a follower */
    bool is_in_block;      /* One instruction runs, of a block that has been counted. */
    bool has_begun;        /* that instruction */
    bool has_mapped_wanted_page;

    struct cpu_registers viewed; /* the running CPU, at some time in view `viewed_in` */
    uint64_t viewed_in;
    struct block_cache blocks;
};

static struct emulator_cpu *current_cpu(const struct engine *engine)
{
    return engine->cpus->pdata[engine->cpu];
}

static struct patch_check check_for(struct engine *engine, const struct cpu_registers *registers)
{
    return (struct patch_check){&engine->tlb.code, &engine->ledger, &engine->memory,
                                registers,         engine->cpu,     engine->cpus->len};
}

static void stop_for(struct engine *engine, enum detour detour)
{
    engine->detour = detour;
    emulator_stop(engine->emulator);
}

void engine_pause(struct engine *engine)
{
    engine->end = engine->deadline = 0;
}

/* ---- As a block begins ---- */

/* Only the mode and the paging registers are sure to be current. */
static const struct cpu_registers *current_view(struct engine *engine)
{
    if (engine->viewed_in != engine->blocks.view) {
        emulator_peek(engine->emulator, &engine->viewed);
        engine->viewed_in = engine->blocks.view;
    }
    return &engine->viewed;
}

/* The code at an address may be new, and as long as the old. */
static void learn_block(void *context, uint64_t address, uint32_t size)
{
    struct engine *engine = context;
    bool is_in_focus = true;

    block_cache_learn(&engine->blocks, &engine->memory, current_view(engine), address, size);
    for (size_t i = 0; i < engine->config.background_count; i++) {
        is_in_focus &=
            address - engine->config.background[i].start >= engine->config.background[i].size;
    }
    block_cache_entry(&engine->blocks, address)->block.ending |= is_in_focus ? BLOCK_IN_FOCUS : 0;
}

/* Stops before the block. If its instruction at `offset` is reached, the run ends as given. */
static void intercept(struct engine *engine, size_t offset, struct engine_exit exit)
{
    engine->intercepted_at = offset;
    engine->interception = exit;
    stop_for(engine, DETOUR_INTERCEPT);
}

/* Returns false if the block must not run. */
static __attribute__((noinline)) bool refresh_block(struct engine *engine, uint64_t address,
                                                    uint32_t size)
{
    struct cached_block *entry = block_cache_entry(&engine->blocks, address);

    if (!block_cache_holds(entry, address, size) ||
        (entry->last_view < engine->blocks.view &&
         !block_cache_renew(&engine->blocks, &engine->memory, current_view(engine), entry))) {
        learn_block(engine, address, size);
    }
    if (entry->checked_in == engine->epoch) {
        return true;
    }
    const struct patch_check check = check_for(engine, current_view(engine));
    const enum patch_verdict verdict = patch_check_block(&check, address, size, &engine->finding);

    if (verdict == PATCH_SAFE || !engine->config.checks_patches) {
        entry->checked_in = engine->epoch;
    } else if (verdict == PATCH_UNSAFE) {
        intercept(engine, engine->finding.ip - address,
                  (struct engine_exit){.unsafe_patch = &engine->finding});
        return false;
    }
    return true;
}

static struct engine_exit raising(uint8_t vector, uint8_t length)
{
    return (struct engine_exit){.stop = CPU_EVENT, .event = {.vector = vector, .length = length}};
}

static struct engine_exit exit_at_cut(const struct block *block)
{
    switch (block->ending & BLOCK_CUT_SHORT) {
    case BLOCK_INT1:
        return raising(VECTOR_DB, 1);
    case BLOCK_UNDEFINED:
        return raising(VECTOR_UD, 0);
    case BLOCK_FORBIDDEN:
        return raising(VECTOR_GP, 0);
    default:
        return (struct engine_exit){.stop = CPU_INCAPABLE};
    }
}

static bool is_misaligned(const struct engine *engine, const struct alignment_check *check)
{
    return (emulator_peek_register(engine->emulator, check->base) + check->addend) % 16 != 0;
}

/* Returns false if the count runs out in this block. */
static bool count_in_focus(struct focus_count *focus, const struct block *block)
{
    uint8_t *visits =
        &focus->visits[(block->address ^ block->address >> 13) % sizeof(focus->visits)];

    if (focus->most_visits != 0 && *visits > focus->most_visits) {
        focus->passed_over++;
        return true;
    }
    if (*visits == 0 && focus->passed_over >= LONG_ROUTINE) {
        for (size_t i = 0; i < sizeof(focus->visits); i++) {
            focus->visits[i] = MIN(focus->visits[i], 1);
        }
        focus->passed_over = 0;
    }
    *visits = MAX(*visits, 1); /* which stands for a block that is known, and has not counted yet */
    ++*visits;
    if (focus->left < block->count) {
        return false;
    }
    focus->left -= block->count;
    return true;
}

/* Returns false if the block must not run. */
static __attribute__((noinline)) bool watch_block(struct engine *engine, const struct block *block)
{
    const unsigned seen = block->ending & engine->watch;
    const unsigned ending = seen & ~(unsigned)(ALWAYS_WATCHED | BLOCK_IN_FOCUS);

    if ((seen & BLOCK_NEEDS_ALIGNMENT) && is_misaligned(engine, &block->alignment)) {
        intercept(engine, block->alignment.offset, raising(VECTOR_GP, 0));
        return false;
    }
    if (seen & BLOCK_CUT_SHORT) {
        intercept(engine, block->cut_at, exit_at_cut(block));
        return false;
    }
    if ((seen & BLOCK_USES_MSR) && block->count > 1) {
        intercept(engine, block->size, (struct engine_exit){0}); /* only to go step by step */
        return false;
    }
    if ((seen & BLOCK_IN_FOCUS) && !count_in_focus(engine->focus, block)) {
        intercept(engine, 0, (struct engine_exit){.ending = BLOCK_IN_FOCUS});
        return false;
    }
    if (seen & BLOCK_CHANGES_VIEW) {
        engine->blocks.view++;
    }
    if (seen & BLOCK_SERIALIZES) {
        engine_serialize(engine, engine->cpu);
    }
    if (ending != 0) {
        engine->exit.ending = ending;
        engine->exit.ending_block = block->address;
        engine_pause(engine);
    }
    return true;
}

/* Returns NULL if the block must not run. */
static inline const struct block *begin_block(struct engine *engine, uint64_t address,
                                              uint32_t size)
{
    const struct cached_block *entry = block_cache_entry(&engine->blocks, address);
    const struct block *block = &entry->block;

    if (G_UNLIKELY(!block_cache_holds(entry, address, size) ||
                   entry->last_view < engine->blocks.view || entry->checked_in != engine->epoch) &&
        !refresh_block(engine, address, size)) {
        return NULL;
    }
    if (G_UNLIKELY(block->ending & engine->watch) && !watch_block(engine, block)) {
        return NULL;
    }
    engine->instructions += block->count;
    return block;
}

static bool is_at_limit(const struct engine *engine)
{
    return engine->is_in_block ? engine->has_begun : engine->instructions >= engine->end;
}

static void tell_of_beginning(struct engine *engine, const struct cpu_registers *registers)
{
    uint64_t frames[2];

    block_cache_frames(block_cache_entry(&engine->blocks, engine->observed.address), frames);
    engine->is_following = true;
    engine->follower->on_begin(engine->follower->context, &engine->observed, frames, registers);
}

static void tell_of_end(struct engine *engine, bool is_whole, uint64_t next,
                        const struct cpu_registers *registers)
{
    engine->is_following = false;
    engine->follower->on_end(engine->follower->context, is_whole ? &engine->observed : NULL, next,
                             registers);
}

static __attribute__((noinline)) void on_block_at_deadline(struct engine *engine, uint64_t address,
                                                           uint32_t size)
{
    const struct engine_observer *observer = engine->observer;
    const uint64_t count = engine->instructions;

    if (engine->is_following && !engine->is_in_block) {
        tell_of_end(engine, true, address, current_view(engine));
    }
    if (is_at_limit(engine)) {
        stop_for(engine, DETOUR_LIMIT);
        return;
    }
    if (engine->is_in_block) {
        engine->has_begun = true;
        return;
    }
    /* The block may mark the view as changed before it has run. */
    const struct cpu_registers *registers = engine->follower ? current_view(engine) : NULL;
    const struct block *block = begin_block(engine, address, size);

    if (!block) {
        return;
    }
    engine->observed = *block;
    if (engine->follower) {
        tell_of_beginning(engine, registers);
    }
    if (observer && observer->wants_block(observer->context, block, count)) {
        stop_for(engine, DETOUR_OBSERVE);
    }
}

/* The hot path. */
static void on_block(void *unused, uint64_t address, uint32_t size, void *context)
{
    struct engine *engine = context;

    if (G_UNLIKELY(engine->instructions >= engine->deadline)) {
        on_block_at_deadline(engine, address, size);
    } else {
        begin_block(engine, address, size);
    }
}

/* ---- As a page is touched ---- */

static bool fill_tlb(void *context, uint64_t page, enum memory_use use, struct page_mapping *entry)
{
    static const enum detour detours[] = {
        [TLB_FILLED] = DETOUR_NONE,
        [TLB_FAULT] = DETOUR_FAULT,
        [TLB_STORE_TO_CODE] = DETOUR_STORE_TO_CODE,
        [TLB_CODE_IN_DOUBT] = DETOUR_CODE_IN_DOUBT,
    };
    struct engine *engine = context;
    const struct engine_observer *observer = engine->observer;
    struct cpu_registers registers;

    if (observer && observer->wants_page(observer->context, page)) {
        if (!engine->is_in_block && use != MEMORY_FETCH) {
            engine->detour = DETOUR_OBSERVE;
            return false;
        }
        engine->has_mapped_wanted_page = true;
    }
    emulator_peek(engine->emulator, &registers);

    const enum detour detour = detours[tlb_fill(&engine->tlb, &registers, page, use, entry)];

    if (detour != DETOUR_NONE) {
        engine->detour =
            detour == DETOUR_FAULT && use == MEMORY_FETCH ? DETOUR_FETCH_FAULT : detour;
        engine->refused_frame = entry->physical / PAGE_SIZE;
    }
    return detour == DETOUR_NONE;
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
    if (engine->detour == DETOUR_FETCH_FAULT && is_at_limit(engine)) {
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
    const struct patch_check check = check_for(engine, &registers);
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

/* No hook has seen the next block. A CPU that stands inside this one has not left it, unless it
 * steps. */
static void finish_following(struct engine *engine)
{
    const struct engine_exit *exit = &engine->exit;
    struct cpu_registers registers;

    emulator_get_registers(current_cpu(engine), &registers);

    const uint64_t ip = cpu_linear_ip(&registers);
    const bool has_stepped = exit->stop == CPU_EVENT && cpu_event_is(&exit->event, VECTOR_DB) &&
                             (registers.flags & RFLAGS_TF);

    tell_of_end(engine, has_stepped || ip - engine->observed.address >= engine->observed.size, ip,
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

    const struct patch_check check = check_for(engine, &registers);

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
    const struct emulator_hooks hooks = {on_block, learn_block, fill_tlb, engine};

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

    const struct patch_check check = check_for(engine, &registers);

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
