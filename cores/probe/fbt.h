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
#include "cores/probe/returns.h"
#include "cores/probe/shadow.h"

enum fbt_events {
    FBT_ENTRY = 1,
    FBT_RETURN = 2, /* and unwind */
};

/* Who is running, and when. */
struct fbt_caller {
    uintptr_t thread; /* not 0, and different for every live thread */
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
    uint32_t cpu;
};

struct fbt_engine {
    /*
     * The port. It must be as safe as the probe path itself, and leave vector registers alone. It
     * may turn interrupts off: the thunks restore the flags.
     */
    void (*identify)(struct fbt_caller *caller);
    struct log_buffer *log;
    struct shadow_table *shadow;
};

/* The embedder defines the engine that the thunks use: a return brings no context with it. */
extern struct fbt_engine fbt_thunk_engine;

/* It lives in executable memory. On x64 that is within 2 GB of the thunks and of the probed
 * function. */
struct fbt_stub {
    uint8_t code[PATCH_JUMP_SIZE + PATCH_MAX_MOVED];
    uint32_t probe;
    _Atomic uint32_t events; /* may change at any time; with none, the probe does nothing */
    uint8_t padding[8];
};
_Static_assert(sizeof(struct fbt_stub) == 64, "probe stub");

/*
 * Fills `stub->code` and `patch` for a stub that will be copied to `stub_address`. `function` is
 * the code at `site`, at the address where it runs. The caller sets the stub's other fields,
 * installs the stub and then applies the patch. Fails as patch_prepare and patch_move do.
 */
enum patch_status fbt_prepare(struct fbt_stub *stub, uintptr_t stub_address,
                              const struct patch_site *site, const uint8_t *function,
                              struct patch *patch);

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
