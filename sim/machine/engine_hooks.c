/* What the engine does while a CPU runs. Anything more needs a detour, which ends the run. */
#include "sim/machine/engine_state.h"

enum {
    LONG_ROUTINE = 256 /* blocks in the focus that were not counted */
};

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
static bool refresh_block(struct engine *engine, uint64_t address, uint32_t size)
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
    const struct patch_check check = engine_patch_check(engine, current_view(engine));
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
static bool watch_block(struct engine *engine, const struct block *block)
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

static inline bool is_fresh(const struct engine *engine, const struct cached_block *entry,
                            uint64_t address, uint32_t size)
{
    return block_cache_holds(entry, address, size) && entry->last_view >= engine->blocks.view &&
           entry->checked_in == engine->epoch;
}

/* Returns NULL if the block must not run. */
static __attribute__((noinline)) const struct block *begin_block(struct engine *engine,
                                                                 uint64_t address, uint32_t size)
{
    const struct cached_block *entry = block_cache_entry(&engine->blocks, address);
    const struct block *block = &entry->block;

    if (!is_fresh(engine, entry, address, size) && !refresh_block(engine, address, size)) {
        return NULL;
    }
    if ((block->ending & engine->watch) && !watch_block(engine, block)) {
        return NULL;
    }
    engine->instructions += block->count;
    return block;
}

static void tell_of_beginning(struct engine *engine, const struct cpu_registers *registers)
{
    uint64_t frames[2];

    block_cache_frames(block_cache_entry(&engine->blocks, engine->observed.address), frames);
    engine->is_following = true;
    engine->follower->on_begin(engine->follower->context, &engine->observed, frames, registers);
}

void engine_tell_of_end(struct engine *engine, bool is_whole, uint64_t next,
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
        engine_tell_of_end(engine, true, address, current_view(engine));
    }
    if (engine_is_at_limit(engine)) {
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

/* The hot path. It calls only as its last act, and so needs no stack frame. */
static void on_block(void *unused, uint64_t address, uint32_t size, void *context)
{
    struct engine *engine = context;
    const struct cached_block *entry = block_cache_entry(&engine->blocks, address);

    if (G_UNLIKELY(engine->instructions >= engine->deadline)) {
        on_block_at_deadline(engine, address, size);
    } else if (G_LIKELY(is_fresh(engine, entry, address, size) &&
                        !(entry->block.ending & engine->watch))) {
        engine->instructions += entry->block.count;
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

struct emulator_hooks engine_hooks(struct engine *engine)
{
    return (struct emulator_hooks){on_block, learn_block, fill_tlb, engine};
}
