#include "cores/patch/plan.h"

#include "cores/pe/unwind_info.h"

enum {
    OWN_PADDING = -(PATCH_JUMP_SIZE + PATCH_SHORT_JUMP_SIZE),
    OPCODE_NOP = 0x90,
    OPCODE_INT3 = 0xcc,
};

static bool is_free_padding(const struct patch_planner *planner, int64_t offset, size_t size)
{
    if (offset < 0 || !range_fits((uint64_t)offset, size, planner->size)) {
        return false;
    }
    for (size_t i = 0; i < size; i++) {
        if (planner->marks[(size_t)offset + i] != PATCH_MARK_PADDING) {
            return false;
        }
    }
    return true;
}

/* Finds how many bytes from `offset` a jump of `needed` bytes displaces. */
static enum patch_status measure(const struct patch_planner *planner, uint32_t offset,
                                 size_t needed, size_t *displaced)
{
    for (*displaced = 0; *displaced < needed;) {
        const size_t position = offset + *displaced;
        struct x86_insn insn;

        if (*displaced != 0 && planner->may_be_running) {
            return needed == PATCH_SHORT_JUMP_SIZE ? PATCH_SHORT_FIRST_INSTRUCTION
                                                   : PATCH_NO_PADDING;
        }
        if (x86_decode(planner->image + position, planner->size - position, planner->mode, &insn) !=
            X86_OK) {
            return PATCH_UNDECODABLE;
        }
        *displaced += insn.length;

        /* The jump may stick out of a short function, into the padding behind it. */
        if (patch_ends_flow(&insn) && *displaced < needed) {
            if (!is_free_padding(planner, (int64_t)(offset + *displaced), needed - *displaced)) {
                return PATCH_NO_ROOM;
            }
            *displaced = needed;
        }
    }
    return PATCH_OK;
}

/* Moves the code, only to see whether that works. */
static enum patch_status check_moving(const struct patch_planner *planner, const uint8_t *code,
                                      size_t size)
{
    const uint64_t address = INT32_MAX; /* No 16-bit branch leads here. */
    uint8_t scratch[PATCH_MAX_MOVED];
    struct patch_writer trial = {
        .mode = planner->mode,
        .bytes = scratch,
        .capacity = sizeof(scratch),
        .address = planner->is_far ? INT64_MAX : address,
        .far_frame_marker = address,
    };

    patch_move(&trial, code, size, address);
    if (planner->mode == X86_MODE_64 && !patch_can_unwind(code, size, planner->has_handler)) {
        patch_fail(&trial, PATCH_CANNOT_UNWIND);
    }
    return trial.status;
}

/* Fills in what the site displaces, if that can be moved. */
static enum patch_status displace(const struct patch_planner *planner, size_t needed,
                                  struct patch_site *site)
{
    const uint8_t *code = planner->image + site->function;
    size_t displaced;

    enum patch_status status = measure(planner, site->function, needed, &displaced);
    if (status == PATCH_OK) {
        status = check_moving(planner, code, displaced);
    }
    if (status != PATCH_OK) {
        return status;
    }
    for (size_t i = 0; i < displaced; i++) {
        const uint8_t mark = planner->marks[site->function + i];
        if (mark & PATCH_MARK_TAKEN) {
            return PATCH_NO_ROOM;
        }
        if (i != 0 && (mark & PATCH_MARK_TARGET)) {
            return PATCH_BRANCH_INTO_PATCH;
        }
    }
    site->displaced = (uint8_t)displaced;
    site->checksum = patch_checksum(planner->mode, code, displaced);
    return PATCH_OK;
}

static int64_t island_at(const struct patch_site *site, int displacement)
{
    return (int64_t)site->function + PATCH_SHORT_JUMP_SIZE + displacement;
}

static bool choose_island(const struct patch_planner *planner, int displacement,
                          struct patch_site *site)
{
    const int64_t island = island_at(site, displacement);
    const bool overlaps_entry =
        displacement > OWN_PADDING && island < site->function + site->displaced;

    if (overlaps_entry || !is_free_padding(planner, island, PATCH_JUMP_SIZE)) {
        return false;
    }
    site->island = (int8_t)displacement;
    return true;
}

static bool find_island(const struct patch_planner *planner, struct patch_site *site)
{
    /* From the far end: the functions there have had their turn, if the caller goes upwards. */
    for (int displacement = INT8_MIN; displacement <= INT8_MAX; displacement++) {
        if (choose_island(planner, displacement, site)) {
            return true;
        }
    }
    return false;
}

static void take(const struct patch_planner *planner, int64_t offset, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        planner->marks[(size_t)offset + i] |= PATCH_MARK_TAKEN;
    }
}

static enum patch_status choose_form(const struct patch_planner *planner, uint32_t offset,
                                     struct patch_site *site)
{
    struct patch_site hotpatch = {.function = offset, .is_hotpatch = true};
    struct patch_site direct = {.function = offset};

    /* A direct jump displaces all that a short one does, so it fails whenever that fails. */
    const enum patch_status status = displace(planner, PATCH_SHORT_JUMP_SIZE, &hotpatch);
    if (status != PATCH_OK) {
        return status;
    }
    const bool has_own_padding = choose_island(planner, OWN_PADDING, &hotpatch);
    if (!has_own_padding && displace(planner, PATCH_JUMP_SIZE, &direct) == PATCH_OK) {
        *site = direct;
    } else if (has_own_padding || find_island(planner, &hotpatch)) {
        *site = hotpatch;
    } else {
        return PATCH_NO_PADDING;
    }
    return PATCH_OK;
}

enum patch_status patch_plan(const struct patch_planner *planner, uint32_t offset,
                             struct patch_site *site)
{
    if (offset >= planner->size) {
        return PATCH_UNDECODABLE;
    }
    const enum patch_status status = choose_form(planner, offset, site);
    if (status != PATCH_OK) {
        return status;
    }
    take(planner, offset, site->displaced);
    if (site->is_hotpatch) {
        take(planner, island_at(site, site->island), PATCH_JUMP_SIZE);
    }
    return PATCH_OK;
}

/* Bytes that look like padding may be the end of an instruction, which unwind data can tell. */
static bool has_padding_before(const struct pe_image *mapped, uint32_t rva)
{
    const uint8_t *padding = mapped->data + rva - PATCH_JUMP_SIZE;

    for (uint32_t i = 0; i < PATCH_JUMP_SIZE; i++) {
        if (padding[i] != padding[0]) {
            return false;
        }
    }
    return (padding[0] == OPCODE_INT3 || padding[0] == OPCODE_NOP) &&
           !pe_function_at(mapped, rva - PATCH_JUMP_SIZE);
}

enum patch_status patch_plan_alone(const struct pe_image *mapped, uint32_t rva,
                                   struct patch_site *site)
{
    const struct pe_section *section = pe_image_section(mapped, rva);
    uint8_t marks[PATCH_JUMP_SIZE + 2 * X86_MAX_LENGTH] = {0};

    if (!section || !range_fits(section->rva, pe_section_size(section), mapped->size)) {
        return PATCH_UNDECODABLE;
    }
    const uint32_t before = rva - section->rva >= PATCH_JUMP_SIZE && has_padding_before(mapped, rva)
                                ? PATCH_JUMP_SIZE
                                : 0;
    const uint32_t rest = section->rva + pe_section_size(section) - (rva - before);
    const struct patch_planner planner = {
        .mode = pe_image_mode(mapped),
        .image = mapped->data + rva - before,
        .marks = __builtin_memset(marks, PATCH_MARK_PADDING, before),
        .size = rest < sizeof(marks) ? rest : sizeof(marks),
        .may_be_running = true,
        .has_handler = pe_has_handler_at(mapped, rva),
    };
    const enum patch_status status = patch_plan(&planner, before, site);

    site->function = rva;
    return status;
}
