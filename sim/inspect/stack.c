#include "sim/inspect/stack.h"

#include "sim/inspect/walk.h"

struct walker {
    struct walk walk;
    const GArray *chain;
    size_t faults_left;        /* The walk has passed the later ones. */
    const struct fault *stale; /* the first whose frame turned out to be some function's locals */
    GHashTable *real_returns;  /* from the shadow stacks, by slot */
};

static void skip_return_thunk(struct walker *walker)
{
    struct walk *walk = &walker->walk;
    const struct system *system = walk->guest->system;
    const size_t word = system_pointer_size(system);

    if (!system_is_return_thunk(system, walk->frame.ip)) {
        return;
    }
    if (!walker->real_returns) {
        walker->real_returns = walk_read_shadow_stacks(walk->guest);
    }
    const uint64_t slot =
        fbt_return_slot(system_returns(system), walk->frame.ip, walk->general[X86_RSP] - word);

    walk->general[X86_RSP] = slot + word;
    walk->frame.ip =
        GPOINTER_TO_SIZE(g_hash_table_lookup(walker->real_returns, GSIZE_TO_POINTER(slot)));
    walk->frame.is_return_address = true;
}

/* In user space, only the known modules count. */
static bool is_code(const struct guest *guest, uint64_t address)
{
    struct page_mapping mapping;

    return system_module_at(guest->system, address) ||
           (guest->system->kernel.thread_list != 0 && /* The loader's memory is all executable. */
            !system_is_user_address(guest->system, address) &&
            memory_translate(guest->memory, guest->cpu, address, &mapping) && mapping.executable);
}

static struct walk_code find_code(const struct walk *walk)
{
    const struct system *system = walk->guest->system;
    /* A stub's call to the thunk returns to its displaced instructions, none of which has run. */
    struct walk_code code = {.ip = system_original_address(system, walk->frame.ip)};

    code.module = system_module_at(system, code.ip);
    if (code.module) {
        const bool follows_call = walk->frame.is_return_address && code.ip == walk->frame.ip;

        code.query = (uint32_t)(code.ip - code.module->base) - follows_call;
        code.function =
            function_table_find(module_functions(code.module), &code.module->pe, code.query);
    }
    return code;
}

/* A moved call, or a moved instruction that may fault, first pushes the address after itself. */
static void drop_stub_return_address(struct walk *walk, const struct walk_code *code)
{
    const struct system *system = walk->guest->system;
    const struct probe *probe = system_probe_with_stub_at(system, walk->frame.ip);
    uint32_t top = 0;

    if (probe && code->ip != walk->frame.ip && !walk->frame.is_return_address) {
        memory_read(walk->guest->memory, walk->guest->cpu, walk->general[X86_RSP], &top,
                    sizeof(top));
        if (top == (uint32_t)(probe->module->base + probe->site.function + probe->site.displaced)) {
            walk->general[X86_RSP] += system_pointer_size(system);
        }
    }
}

static bool unwind(struct walker *walker)
{
    struct walk *walk = &walker->walk;
    const struct guest *guest = walk->guest;
    const struct walk_code code = find_code(walk);
    const bool on_user_stack = system_is_user_address(guest->system, walk->general[X86_RSP]);

    drop_stub_return_address(walk, &code);
    if (!walk_leave_hook(walk, &code) &&
        !(system_arch(guest->system) == ARCH_X86 ? walk_x86 : walk_x64)(walk, &code)) {
        return false;
    }
    skip_return_thunk(walker);

    /* Whatever a user stack holds, the kernel did not call it. */
    if (on_user_stack && !system_is_user_address(guest->system, walk->frame.ip)) {
        return false;
    }
    return !walk->frame.is_return_address || is_code(guest, walk->frame.ip);
}

static const struct fault *next_fault(const struct walker *walker)
{
    return walker->faults_left ? chain_at(walker->chain, walker->faults_left - 1) : NULL;
}

/* Moves to the place of the next fault, and past those that failed to be delivered there. */
static void enter_fault(struct walker *walker)
{
    walker->faults_left = chain_origin(walker->chain, 0, walker->faults_left - 1);

    const struct fault *fault = chain_at(walker->chain, walker->faults_left);
    memcpy(walker->walk.general, fault->registers.general, sizeof(walker->walk.general));
    walker->walk.frame = (struct frame){.ip = fault->registers.ip, .fault = fault};
}

/*
 * A fault's own registers take over wherever the walk meets it, so a handler needs no unwind data.
 */
static bool step(struct walker *walker)
{
    const struct walk *walk = &walker->walk;
    const struct fault *fault = next_fault(walker);
    const uint64_t sp = walk->general[X86_RSP];
    const bool unwound = unwind(walker);
    const uint64_t new_sp = walk->general[X86_RSP];

    if (!fault) {
        return unwound && new_sp != sp;
    }
    const bool passed = sp <= fault->frame && fault->frame < new_sp;
    const bool returned = unwound && walk->frame.is_return_address;

    if (passed && returned && !walk->is_guess && !walker->stale && !fault->switched_task &&
        new_sp - fault->frame > system_pointer_size(walk->guest->system)) {
        walker->stale = fault;
    }
    if (!unwound || (passed && returned) ||
        (!returned && new_sp == fault->registers.general[X86_RSP])) {
        enter_fault(walker);
        return true;
    }
    return new_sp != sp;
}

static GArray *walk_all(struct walker *walker, const struct cpu_registers *start)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
    struct walk *walk = &walker->walk;

    walker->faults_left = walker->chain ? walker->chain->len : 0;
    walk->frame.ip = start->ip;
    memcpy(walk->general, start->general, sizeof(walk->general));
    if (next_fault(walker) && next_fault(walker)->frame == 0) {
        enter_fault(walker);
    }
    skip_return_thunk(walker);
    do {
        walk->frame.sp = walk->general[X86_RSP];
        g_array_append_val(frames, walk->frame);
    } while (frames->len < WALK_MAX_FRAMES && step(walker));

    g_clear_pointer(&walker->real_returns, g_hash_table_unref);
    return frames;
}

GArray *stack_walk(const struct guest *guest, const struct cpu_registers *start, GArray *chain)
{
    for (;;) {
        struct walker walker = {.walk.guest = guest, .chain = chain};
        GArray *frames = walk_all(&walker, start);

        if (!walker.stale) {
            return frames;
        }
        g_array_unref(frames);
        g_array_remove_index(chain, (unsigned)(walker.stale - chain_at(chain, 0)));
    }
}

const struct frame *stack_driver_frame(const struct system *system, const GArray *frames,
                                       size_t index)
{
    for (size_t i = index; i < frames->len; i++) {
        const struct module *module =
            system_module_at(system, system_original_address(system, stack_at(frames, i)->ip));

        if (module && (module->role == MODULE_DRIVER || module->role == MODULE_KERNEL_DLL ||
                       module->role == MODULE_PLUGIN)) {
            return stack_at(frames, i);
        }
    }
    return NULL;
}

const struct frame *stack_foreign_frame(const struct system *system, const GArray *frames)
{
    const struct frame *found = stack_driver_frame(system, frames, 0);
    const struct frame *user = NULL;

    /* Before it boots the kernel, the loader also runs at low addresses. */
    for (size_t i = 0; i < frames->len && !found && system->kernel.thread_list != 0; i++) {
        const struct frame *frame = stack_at(frames, i);
        const struct module *module = system_module_at(system, frame->ip);

        found = module && module->role == MODULE_PROGRAM ? frame : NULL;
        user = !user && system_is_user_address(system, frame->ip) ? frame : user;
    }
    return found ?: user;
}
