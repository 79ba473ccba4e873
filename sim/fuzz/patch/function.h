/* Lays out a case's function, and patches it with cores/patch. */
#pragma once

#include <stdio.h>

#include "cores/patch/gateway.h"
#include "cores/patch/plan.h"
#include "sim/fuzz/patch/case.h"

/* The stub first stores the address that a far patch pushes here, to show that it has run. */
#define FUNCTION_WITNESS CASE_STACK

/* For struct patch_far_frame. Nothing else on the stack has this value. */
#define FUNCTION_MARKER 0x4b52414d5f524146

enum {
    FUNCTION_IMAGE_SIZE = 0x200, /* around the focus, and as far as a short branch leads */
    FUNCTION_GATEWAY = FUNCTION_IMAGE_SIZE - PATCH_GATEWAY_SIZE, /* its offset */
    FUNCTION_STUB_SIZE = 32 + PATCH_MAX_MOVED,
};

struct function_code {
    uint8_t image[FUNCTION_IMAGE_SIZE]; /* Its last bytes are the gateway's. */
    uint8_t stub[FUNCTION_STUB_SIZE];
};

struct function {
    enum architecture arch;
    uint64_t image_address;
    uint64_t stub_address;
    uint32_t start; /* offsets in the image */
    uint32_t exit;
    uint32_t end;
    uint64_t stack_pointer; /* at the start */
    uint8_t marks[FUNCTION_IMAGE_SIZE];
    struct function_code plain;

    /* function_patch sets these. */
    struct patch_site site;
    bool is_far;
    size_t stub_size;
    struct function_code patched;
};

/* Returns NULL, or a clause that says why the case cannot be compared. */
const char *function_build(struct function *function, const struct subject *focus,
                           const struct patch_case *item);

/* The plain code, with other bytes wherever the function has no business. */
void function_with_other_filler(const struct function *function, struct function_code *code);

/* `*is_planned` tells whether a failure came after the planner had accepted the function. */
enum patch_status function_patch(struct function *function, const struct patch_case *item,
                                 bool *is_planned);

/* listing.c: lists the function, and if asked, its patch and stub. */
void function_print(const struct function *function, bool is_patched, FILE *out);

static inline uint64_t function_address(const struct function *function)
{
    return function->image_address + function->start;
}
