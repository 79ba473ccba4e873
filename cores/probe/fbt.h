/*
 * Function-boundary probes for x86 and x64.
 *
 * A patched function jumps to its stub. The stub calls the entry thunk, which logs the entry and
 * swaps the return address for the return thunk; then it runs the displaced instructions and jumps
 * back. The probed code sees no register or flag change. The path takes no lock, allocates nothing
 * and calls nothing but the port, so a probe may fire in any context, even inside another.
 */
#pragma once

#include "cores/log/writer.h"
#include "cores/patch/site.h"
#include "cores/probe/addresses.h"
#include "cores/probe/returns.h"
#include "cores/probe/shadow.h"

enum fbt_events {
    FBT_ENTRY = 1,
    FBT_RETURN = 2,   /* and unwind */
    FBT_WATCHES = 12, /* Two bits for the embedder. They have each entry shown to its `watch`. */
};

/* Arguments come as on Windows: in rcx, rdx, r8 and r9, or in ecx and edx; then on the stack. */
enum {
    FBT_ARGUMENT_REGISTERS = sizeof(uintptr_t) == sizeof(uint64_t) ? 4 : 2,
    FBT_HOME_WORDS = sizeof(uintptr_t) == sizeof(uint64_t) ? 4 : 0,
};

/* A tag keeps a probe's number and its enum fbt_events in one word, so that they change at once. */
enum {
    FBT_TAG_SHIFT = 8
};

static inline uint32_t fbt_tag(uint32_t number, uint32_t events)
{
    return number << FBT_TAG_SHIFT | events;
}

static inline uint32_t fbt_tag_number(uint32_t tag)
{
    return tag >> FBT_TAG_SHIFT;
}

static inline uint32_t fbt_tag_events(uint32_t tag)
{
    return tag & (FBT_ENTRY | FBT_RETURN);
}

/* What a probe logs. Make one with fbt_probe_init. */
struct fbt_probe {
    _Atomic uint32_t tag;
    uint8_t register_arguments;
    uint8_t stack_arguments;
    uint8_t argument_count;
    uint8_t log_length; /* of an entry, with room for all the registers */
};

/* There are at most FBT_ARGUMENT_REGISTERS in registers, and LOG_MAX_ARGUMENTS in all. */
static inline void fbt_probe_init(struct fbt_probe *probe, uint32_t number, uint32_t events,
                                  uint8_t register_arguments, uint8_t stack_arguments)
{
    probe->tag = fbt_tag(number, events);
    probe->register_arguments = register_arguments;
    probe->stack_arguments = stack_arguments;
    probe->argument_count = (uint8_t)(register_arguments + stack_arguments);
    probe->log_length = (uint8_t)log_length(probe->argument_count ?: 1);
}

static inline uint32_t fbt_probe_events(const struct fbt_probe *probe)
{
    return fbt_tag_events(probe->tag);
}

/* They may change at any time, and a call ends as it began. With none, the probe does nothing. */
static inline void fbt_probe_set_events(struct fbt_probe *probe, uint32_t events)
{
    probe->tag = (probe->tag & ~(uint32_t)(FBT_ENTRY | FBT_RETURN)) | events;
}

/* Who is running, and when. */
struct fbt_caller {
    uintptr_t thread; /* not 0, and different for every live thread */
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
    uint32_t cpu;
    /* The thread's own stack. Only an engine that has a table for regions needs them. */
    uintptr_t stack_top;
    uintptr_t stack_size;
};

static inline void fbt_describe_caller(const struct fbt_caller *caller, struct log_event *event)
{
    event->time = caller->time;
    event->pid = caller->pid;
    event->tid = caller->tid;
    event->cpu = (uint8_t)caller->cpu;
}

struct fbt_engine {
    /*
     * The port. It must be as safe as the probe path itself, and leave vector registers alone. It
     * may turn interrupts off: the thunks restore the flags, as other callers of the engine must.
     */
    void (*identify)(struct fbt_caller *caller);
    struct log_buffer *log;
    struct shadow_table *shadow;
    struct address_table far_stubs; /* by patch_far_return_address */

    /*
     * NULL, or what writes the first event of each call, and each hit, with the stack as its data.
     * `slot` has the call's return address, or is NULL. It must be as safe as `identify`.
     */
    void (*log_with_stack)(struct log_event *event, const uintptr_t *slot);

    /* For probes with any of FBT_WATCHES, after their entry is logged. It must be as safe. */
    void (*watch)(uint32_t watches, const uintptr_t *slot, const uintptr_t *registers);
};

/* The embedder defines the engine that the thunks use: a return brings no context with it. */
extern struct fbt_engine fbt_thunk_engine;

/* It lives in executable memory. On x64 that is within 2 GB of the thunks. */
struct fbt_stub {
    uint8_t code[FBT_STUB_SIZE - sizeof(struct fbt_probe)];
    struct fbt_probe probe;
};
_Static_assert(sizeof(struct fbt_stub) == FBT_STUB_SIZE, "probe stub");
_Static_assert(PATCH_JUMP_SIZE + PATCH_MAX_MOVED <= offsetof(struct fbt_stub, probe), "moved code");

/*
 * Fills `stub->code` and `patch` for a stub that will be copied to `stub_address`. `function` is
 * the code at `site`, at the address where it runs. The caller sets the stub's probe, installs the
 * stub and then applies the patch. Fails as patch_prepare and patch_move do.
 */
enum patch_status fbt_prepare(struct fbt_stub *stub, uintptr_t stub_address,
                              const struct patch_site *site, const uint8_t *function,
                              struct patch *patch);

/* The same for a stub that is out of the thunks' reach. `thunk` is a jump to fbt_entry_thunk. */
enum patch_status fbt_prepare_by_way_of(struct fbt_stub *stub, uintptr_t stub_address,
                                        uintptr_t thunk, const struct patch_site *site,
                                        const uint8_t *function, struct patch *patch);

/*
 * A stub that stands in for a pointer to `target`, wherever that is. With 0 for `thunk` it is no
 * probe, and only jumps.
 */
void fbt_prepare_forward(struct fbt_stub *stub, uintptr_t stub_address, uintptr_t thunk,
                         uintptr_t target);

/*
 * For an x64 function that finds its stub out of reach. `gateway` is the address of a long jump to
 * FBT_FAR_THUNK. The stub must be among the engine's `far_stubs` while a thread may take that way.
 */
enum patch_status fbt_prepare_far(struct fbt_stub *stub, uintptr_t stub_address,
                                  const struct patch_site *site, const uint8_t *function,
                                  uintptr_t gateway, struct patch *patch);

/*
 * Begins a traced call whose return address is at `slot`: logs its entry, and swaps that address.
 * `registers` are the FBT_ARGUMENT_REGISTERS. It does nothing if the call has begun already, as
 * when a loop goes back to the function's start.
 */
void fbt_enter(const struct fbt_engine *engine, const struct fbt_probe *probe, uintptr_t *slot,
               const uintptr_t *registers);

/* Logs a LOG_HIT, if the probe has any events. */
void fbt_hit(const struct fbt_engine *engine, const struct fbt_probe *probe);

/*
 * The first return thunk. On 64-bit Windows its unwind data names fbt_unwind_handler, which the
 * embedder defines with the two functions below.
 */
extern const uint8_t fbt_return_address[];

#define FBT_RETURNS ((struct fbt_returns){(uintptr_t)fbt_return_address, sizeof(uintptr_t)})

/* The real return address of the current thread's call through `slot`, or 0. */
uintptr_t fbt_real_return_address(const struct fbt_engine *engine, uintptr_t slot);

/*
 * Ends the current thread's call through `slot`, which an exception with `code` is unwinding, and
 * returns its real return address.
 */
uintptr_t fbt_unwind(const struct fbt_engine *engine, uintptr_t slot, uint32_t code);

/*
 * Lets a call in progress go on without the engine, which can then be unloaded. Any thread may do
 * it, if the call's stack is in memory.
 */
void fbt_let_go(const struct shadow_frame *frame);
