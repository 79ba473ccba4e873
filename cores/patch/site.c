#include "cores/patch/site.h"

enum {
    OPCODE_SHORT_JUMP = 0xeb
};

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

uint8_t patch_checksum(enum x86_mode mode, const uint8_t *code, size_t size)
{
    struct x86_insn insn;
    unsigned sum = 0;

    for (size_t offset = 0;
         offset < size && x86_decode(code + offset, size - offset, mode, &insn) == X86_OK;
         offset += insn.length) {
        sum = sum * 31 + insn.opcode + insn.length;
    }
    return (uint8_t)sum;
}

static enum patch_status write_jump(enum x86_mode mode, uint8_t *bytes, uint64_t address,
                                    uint64_t target)
{
    struct patch_writer writer = {
        .mode = mode, .bytes = bytes, .capacity = PATCH_JUMP_SIZE, .address = address};

    patch_write_jump(&writer, target);
    return writer.status;
}

enum patch_status patch_prepare(enum x86_mode mode, const struct patch_site *site,
                                const uint8_t *function, uint64_t address, uint64_t stub,
                                struct patch *patch)
{
    *patch = (struct patch){
        .entry_size = site->is_hotpatch ? PATCH_SHORT_JUMP_SIZE : PATCH_JUMP_SIZE,
        .island_displacement = site->island,
        .has_island = site->is_hotpatch,
    };
    if (site->displaced < patch->entry_size ||
        site->checksum != patch_checksum(mode, function, site->displaced)) {
        return PATCH_CODE_DIFFERS;
    }
    if (!site->is_hotpatch) {
        return write_jump(mode, patch->entry, address, stub);
    }
    patch->entry[0] = OPCODE_SHORT_JUMP;
    patch->entry[1] = (uint8_t)site->island;
    return write_jump(mode, patch->island, address + (uint64_t)(int64_t)island_offset(site->island),
                      stub);
}

/* Not memcpy, which may be the very function that is half patched. */
static void write_code(volatile uint8_t *code, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        code[i] = bytes[i];
    }
}

void patch_apply(const struct patch *patch, uint8_t *function)
{
    if (patch->has_island) {
        write_code(function + island_offset(patch->island_displacement), patch->island,
                   sizeof(patch->island));
    }
    write_code(function, patch->entry, patch->entry_size);
}
