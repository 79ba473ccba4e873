/*
 * A patch that diverts a function's entry, in one of two forms:
 *
 *   hotpatch   island:    jmp stub       direct   function:  jmp stub
 *              function:  jmp island
 *
 * The island is five bytes of padding. The stub runs the displaced instructions and jumps back.
 *
 * In a far patch, `jmp stub` is `call gateway` instead, and its return address tells the sites
 * apart.
 */
#pragma once

#include "cores/patch/edit.h"
#include "cores/patch/move.h"

enum {
    PATCH_MAX_DISPLACED = PATCH_JUMP_SIZE - 1 + X86_MAX_LENGTH
};

/* Travels in control requests, so its layout is fixed. */
struct patch_site {
    uint32_t function; /* offset in the image */
    uint8_t displaced; /* bytes of whole instructions that the jump overwrites */
    int8_t island;     /* the short jump's displacement; unused in a direct patch */
    uint8_t is_hotpatch;
    uint8_t checksum; /* of the displaced instructions' opcodes */
};
_Static_assert(sizeof(struct patch_site) == 8, "patch site");

/* The bytes to write for one site. */
struct patch {
    uint8_t entry[PATCH_JUMP_SIZE];
    uint8_t entry_size;
    uint8_t island[PATCH_JUMP_SIZE];
    int8_t island_displacement;
    bool has_island;
};

/* The offsets [first, end) in the image that a site reads or writes. They may be out of bounds. */
void patch_site_extent(const struct patch_site *site, int64_t *first, int64_t *end);

/* Sums the displaced instructions' opcodes and lengths, in a way that loading leaves alone. */
uint8_t patch_checksum(enum x86_mode mode, const uint8_t *code, size_t size);

/*
 * Builds the patch that diverts `function`, which runs at `address`, to `stub`. Writes no code.
 * Fails with PATCH_CODE_DIFFERS or PATCH_OUT_OF_REACH.
 */
enum patch_status patch_prepare(enum x86_mode mode, const struct patch_site *site,
                                const uint8_t *function, uint64_t address, uint64_t stub,
                                struct patch *patch);

/* For x64, with a call to `gateway` in the place of the jump. It fails in the same ways. */
enum patch_status patch_prepare_far(const struct patch_site *site, const uint8_t *function,
                                    uint64_t address, uint64_t gateway, struct patch *patch);

/* What that call pushes, for a function at `address`. */
uint64_t patch_far_return_address(const struct patch_site *site, uint64_t address);

/*
 * The edits for the function at `function`. Make the island's first; its size is 0 if there is
 * none.
 */
struct patch_edit patch_island_edit(const struct patch *patch, const uint8_t *function);
struct patch_edit patch_entry_edit(const struct patch *patch, const uint8_t *function);

/* Makes both through `function`, a writable view of the code, as patch_edit_all does. */
void patch_apply(const struct patch *patch, uint8_t *function);
