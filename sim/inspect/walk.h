/* One step of a stack walk, for each architecture. */
#pragma once

#include "sim/inspect/functions.h"
#include "sim/inspect/stack.h"

enum {
    WALK_MAX_FRAMES = 8192
};

struct walk {
    const struct guest *guest;
    uint64_t general[X86_REGISTER_COUNT];
    struct frame frame;
    bool is_guess; /* The last step had no unwind data or code to go by. */
};

/* What is known of the code that a walk stands in. */
struct walk_code {
    uint64_t ip;                     /* for a probe's stub, in the probed function */
    struct module *module;           /* may be NULL */
    const struct function *function; /* may be NULL */
    uint32_t query;                  /* an RVA in the instruction that is running */
};

/*
 * Each moves to the caller, or to the code that was interrupted. After a return, the stack pointer
 * is just above the return address. They return false if there is no way on.
 */
bool walk_x64(struct walk *walk, const struct walk_code *code);
bool walk_x86(struct walk *walk, const struct walk_code *code);

/* Moves to the interrupted code, if the words at `address` look like the CPU's frame. */
bool walk_through_cpu_frame(struct walk *walk, uint64_t address);

/* Does so from the tracer's breakpoint hook. Returns false in any other code. */
bool walk_leave_hook(struct walk *walk, const struct walk_code *code);

/* The real return addresses that probes have swapped, by their slots on the stack. */
GHashTable *walk_read_shadow_stacks(const struct guest *guest);

static inline bool walk_is_in_tracer_assembly(const struct walk_code *code)
{
    return code->module && code->function && code->module->role == MODULE_TRACER &&
           !code->function->signature;
}

static inline bool walk_is_in_trap_code(const struct walk_code *code)
{
    return code->module && code->function && code->module->role == MODULE_KERNEL &&
           is_trap_section(pe_image_section(&code->module->pe, code->function->rva));
}
