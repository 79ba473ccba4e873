/* Choosing how to patch each function of an image. */
#pragma once

#include "cores/patch/site.h"
#include "cores/pe/image.h"

/* What is known about one byte of the image. */
enum patch_mark {
    PATCH_MARK_PADDING = 1, /* lies between functions, and is never run */
    PATCH_MARK_TARGET = 2,  /* a function starts here, or a branch leads here */
    PATCH_MARK_TAKEN = 4,   /* an earlier site uses it */
};

struct patch_planner {
    enum x86_mode mode;
    const uint8_t *image; /* mapped */
    uint8_t *marks;       /* one for each byte of the image */
    uint32_t size;
    /*
     * Threads may stand anywhere in the code. Then only a function's first instruction can be
     * displaced, since a thread could resume at the second.
     */
    bool may_be_running;
    bool has_handler; /* The x64 function at hand has one in its unwind data. */
    bool is_far;      /* The stubs are known to lie more than 2 GB away. */
};

/*
 * Plans the patch for the function at `offset`, and marks the bytes that it takes. It prefers, in
 * order: a hotpatch through the function's own padding, a direct jump, and a hotpatch through other
 * padding nearby. On failure the status tells why the last form that could apply does not.
 */
enum patch_status patch_plan(const struct patch_planner *planner, uint32_t offset,
                             struct patch_site *site);

/*
 * The same for one function of a running image, when nothing is known of the others. The only
 * padding is the function's own: five int3 or nop just before it.
 */
enum patch_status patch_plan_alone(const struct pe_image *mapped, uint32_t rva,
                                   struct patch_site *site);
