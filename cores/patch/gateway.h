/*
 * A gateway is a long jump inside an x64 image. Every patch in that image whose stub is out of
 * reach calls it.
 */
#pragma once

#include "cores/patch/edit.h"
#include "cores/patch/writer.h"
#include "cores/pe/image.h"

enum {
    PATCH_GATEWAY_SIZE = PATCH_LONG_JUMP_SIZE
};

/*
 * Chooses the place, in the section that can serve the most code: between that section's end and
 * its page's, or else in padding that no site has taken. `marks` has an enum patch_mark for each
 * byte of the image. Returns false if there is no room.
 */
bool patch_gateway_plan(const struct pe_image *image, const uint8_t *marks, uint32_t *gateway);

/* The executable section in or just behind which a gateway at that offset would lie, or NULL. */
const struct pe_section *patch_gateway_section(const struct pe_image *image, uint32_t gateway);

/* True if a gateway in `home` is in memory whenever code in `section` runs. */
bool patch_gateway_serves(const struct pe_section *home, const struct pe_section *section);

/* The edit that makes a gateway to `target` at `code`. */
struct patch_edit patch_gateway_edit(const uint8_t *code, uint64_t target);
