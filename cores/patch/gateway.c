#include "cores/patch/gateway.h"

#include "cores/patch/plan.h"

enum {
    PAGE_BYTES = 4096
};

/* From worst to best. Discardable code is resident for as long as it is there. */
enum permanence {
    NO_CODE,
    DISCARDABLE,
    PAGEABLE,
    PERMANENT,
};

static enum permanence permanence_of(const struct pe_section *section)
{
    if (!(section->characteristics & PE_SECTION_EXECUTE)) {
        return NO_CODE;
    }
    if (section->characteristics & PE_SECTION_DISCARDABLE) {
        return DISCARDABLE;
    }
    return pe_section_name_starts(section, "PAGE") ? PAGEABLE : PERMANENT;
}

static uint64_t end_of(const struct pe_section *section)
{
    return (uint64_t)section->rva + pe_section_size(section);
}

/* Up to here, the bytes behind a section share its last page and belong to nothing. */
static uint64_t end_of_slack(const struct pe_image *image, const struct pe_section *section)
{
    const bool is_last = section + 1 == image->sections + image->section_count;
    const uint64_t next = is_last ? image->optional->image_size : section[1].rva;
    const uint64_t page_end = align_up(end_of(section), PAGE_BYTES);

    return next < page_end ? next : page_end;
}

static bool find_room(const struct pe_image *image, const struct pe_section *section,
                      const uint8_t *marks, uint32_t *gateway)
{
    uint32_t unused = 0;

    if (end_of(section) + PATCH_GATEWAY_SIZE <= end_of_slack(image, section)) {
        *gateway = (uint32_t)(end_of_slack(image, section) - PATCH_GATEWAY_SIZE);
        return true;
    }
    for (uint32_t rva = section->rva; rva < end_of(section); rva++) {
        unused = marks[rva] == PATCH_MARK_PADDING ? unused + 1 : 0;
        if (unused == PATCH_GATEWAY_SIZE) {
            *gateway = rva + 1 - PATCH_GATEWAY_SIZE;
            return true;
        }
    }
    return false;
}

bool patch_gateway_plan(const struct pe_image *image, const uint8_t *marks, uint32_t *gateway)
{
    enum permanence best = NO_CODE;

    for (unsigned i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];

        if (permanence_of(section) > best && find_room(image, section, marks, gateway)) {
            best = permanence_of(section);
        }
    }
    return best != NO_CODE;
}

const struct pe_section *patch_gateway_section(const struct pe_image *image, uint32_t gateway)
{
    for (unsigned i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];

        if (permanence_of(section) != NO_CODE && gateway >= section->rva &&
            range_fits(gateway, PATCH_GATEWAY_SIZE, end_of_slack(image, section))) {
            return section;
        }
    }
    return NULL;
}

bool patch_gateway_serves(const struct pe_section *home, const struct pe_section *section)
{
    return home == section || permanence_of(home) == PERMANENT;
}

struct patch_edit patch_gateway_edit(const uint8_t *code, uint64_t target)
{
    uint8_t jump[PATCH_GATEWAY_SIZE];
    struct patch_writer writer = {.mode = X86_MODE_64, .bytes = jump, .capacity = sizeof(jump)};

    patch_write_long_jump(&writer, target);
    return patch_edit_at(code, jump, sizeof(jump));
}
