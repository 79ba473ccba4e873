#include "cores/patch/site.h"

#include "cores/pe/optimize.h"

static int island_offset(int8_t displacement)
{
    return PATCH_SHORT_JUMP_SIZE + displacement;
}

void patch_site_extent(const struct patch_site *site, int64_t *first, int64_t *end)
{
    const int island = site->is_hotpatch ? island_offset(site->island) : 0;
    const int island_end = site->is_hotpatch ? island + PATCH_JUMP_SIZE : 0;

    *first = (int64_t)site->function + (island < 0 ? island : 0);
    *end = (int64_t)site->function + (island_end > site->displaced ? island_end : site->displaced);
}

/* The loader may turn a call of an import and the nop behind it into a load and a direct call. */
static unsigned opcode_in_any_form(enum x86_mode mode, const struct x86_insn *insn)
{
    enum {
        LOAD = 0x8b,
        THROUGH_MEMORY = 0xff,
        CALL = 0xe8,
        LONG_NOP = 0x1f,
    };

    if (mode == X86_MODE_64 && insn->opcode == LOAD && insn->length == PE_IMPORT_LOAD_SIZE) {
        return THROUGH_MEMORY;
    }
    return mode == X86_MODE_64 && insn->opcode == CALL ? LONG_NOP : insn->opcode;
}

uint8_t patch_checksum(enum x86_mode mode, const uint8_t *code, size_t size)
{
    struct x86_insn insn;
    unsigned sum = 0;

    for (size_t offset = 0;
         offset < size && x86_decode(code + offset, size - offset, mode, &insn) == X86_OK;
         offset += insn.length) {
        sum = sum * 31 + opcode_in_any_form(mode, &insn) + insn.length;
    }
    return (uint8_t)sum;
}

/* Where the five bytes lie that leave the image. */
static uint64_t exit_address(const struct patch_site *site, uint64_t address)
{
    return address + (uint64_t)(int64_t)(site->is_hotpatch ? island_offset(site->island) : 0);
}

/* Fills in all but those five bytes, and returns a writer for them. */
static struct patch_writer begin(enum x86_mode mode, const struct patch_site *site,
                                 const uint8_t *function, uint64_t address, struct patch *patch)
{
    *patch = (struct patch){
        .entry = {PATCH_OPCODE_SHORT_JUMP, (uint8_t)site->island},
        .entry_size = site->is_hotpatch ? PATCH_SHORT_JUMP_SIZE : PATCH_JUMP_SIZE,
        .island_displacement = site->island,
        .has_island = site->is_hotpatch,
    };
    const bool is_as_planned = site->displaced >= patch->entry_size &&
                               site->checksum == patch_checksum(mode, function, site->displaced);

    return (struct patch_writer){
        .mode = mode,
        .bytes = site->is_hotpatch ? patch->island : patch->entry,
        .capacity = PATCH_JUMP_SIZE,
        .address = exit_address(site, address),
        .status = is_as_planned ? PATCH_OK : PATCH_CODE_DIFFERS,
    };
}

enum patch_status patch_prepare(enum x86_mode mode, const struct patch_site *site,
                                const uint8_t *function, uint64_t address, uint64_t stub,
                                struct patch *patch)
{
    struct patch_writer writer = begin(mode, site, function, address, patch);

    patch_write_jump(&writer, stub);
    return writer.status;
}

enum patch_status patch_prepare_far(const struct patch_site *site, const uint8_t *function,
                                    uint64_t address, uint64_t gateway, struct patch *patch)
{
    struct patch_writer writer = begin(X86_MODE_64, site, function, address, patch);

    patch_write_call(&writer, gateway);
    return writer.status;
}

uint64_t patch_far_return_address(const struct patch_site *site, uint64_t address)
{
    return exit_address(site, address) + PATCH_JUMP_SIZE;
}

struct patch_edit patch_island_edit(const struct patch *patch, const uint8_t *function)
{
    if (!patch->has_island) {
        return (struct patch_edit){0};
    }
    return patch_edit_at(function + island_offset(patch->island_displacement), patch->island,
                         sizeof(patch->island));
}

struct patch_edit patch_entry_edit(const struct patch *patch, const uint8_t *function)
{
    return patch_edit_at(function, patch->entry, patch->entry_size);
}

void patch_apply(const struct patch *patch, uint8_t *function)
{
    const struct patch_edit edits[] = {patch_island_edit(patch, function),
                                       patch_entry_edit(patch, function)};

    patch_edit_all(edits + !patch->has_island, 1 + patch->has_island);
}
