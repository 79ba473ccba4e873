#include "sim/machine/patch_check.h"

#include "sim/machine/block.h"

enum {
    INT3 = 0xcc,
    NOP = 0x90,
    SHORT_JUMP = 0xeb,
    SHORT_JUMP_SIZE = 2,
    LONGEST_PATCH = 32,
    BETWEEN_STORES = 24, /* instructions, at most, within one patch */
    LOOK_BACK = 512,     /* for the start of the block that a patch lies in */
};

/* One byte of the guest's memory. */
struct spot {
    struct code_page *page; /* NULL unless it is watched */
    size_t offset;
};

enum era {
    ERA_ORIGINAL,
    ERA_PREVIOUS,
    ERA_CURRENT,
};

/* The bytes from where an instruction may start. */
struct site {
    uint64_t address;
    size_t size;
    uint8_t code[ERA_CURRENT + 1][X86_MAX_LENGTH];
    const struct code_byte *records[X86_MAX_LENGTH]; /* NULL if never written */
};

static struct spot find_spot(const struct patch_check *check, uint64_t address)
{
    struct page_mapping mapping;
    struct code_page *page = memory_translate(check->memory, check->registers, address, &mapping)
                                 ? code_pages_find(check->code, mapping.physical / PAGE_SIZE)
                                 : NULL;

    return (struct spot){page && !page->is_mixed ? page : NULL, address % PAGE_SIZE};
}

static size_t rest_of_page(uint64_t address, uint64_t end)
{
    return MIN(end - address, PAGE_SIZE - address % PAGE_SIZE);
}

/* ---- Stores ---- */

/*
 * What has never run is taken for code only in an image, and only if it does not look like padding.
 */
static bool holds_code(struct spot spot, uint8_t value)
{
    return code_page_bit(spot.page->has_run, spot.offset) ||
           (spot.page->is_read_only && value != 0 && value != INT3 && value != NOP);
}

bool patch_check_store(const struct patch_check *check, uint64_t address, const uint8_t *before,
                       size_t size)
{
    const uint64_t store = ++check->ledger->stores;
    bool has_changed_code = false;

    for (size_t i = 0; i < size; i++) {
        const struct spot spot = find_spot(check, address + i);
        uint8_t now;

        if (!spot.page || memory_read(check->memory, check->registers, address + i, &now, 1) != 1) {
            continue;
        }
        struct code_byte *byte = code_page_add_byte(spot.page, spot.offset, before[i]);
        const bool is_code = byte->changed_by != 0 || holds_code(spot, before[i]);

        byte->written_by = store;
        if (!is_code) {
            byte->original = now;
        }
        if (is_code && now != before[i]) {
            byte->previous = before[i];
            byte->cpu = (uint8_t)check->cpu;
            byte->writer = cpu_linear_ip(check->registers);
            byte->changed_by = store;
            has_changed_code = true;
        }
    }
    if (has_changed_code) {
        check->ledger->writers[check->cpu].store = store;
        check->ledger->writers[check->cpu].instructions_left = BETWEEN_STORES;
    }
    return has_changed_code;
}

/* ---- A writer that is interrupted ---- */

void patch_check_interrupt(const struct patch_check *check)
{
    struct patch_ledger *ledger = check->ledger;

    if (ledger->writers[check->cpu].instructions_left != 0) {
        ledger->interrupted[check->cpu] = (struct interrupted_patch){
            ledger->writers[check->cpu], check->registers->ip, check->registers->general[X86_RSP]};
    }
    patch_ledger_serialize(ledger, check->cpu);
}

bool patch_check_awaits_return(const struct patch_ledger *ledger, unsigned cpu_count)
{
    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        if (ledger->interrupted[cpu].patch.store != 0) {
            return true;
        }
    }
    return false;
}

void patch_check_return(const struct patch_check *check)
{
    for (unsigned cpu = 0; cpu < check->cpu_count; cpu++) {
        struct interrupted_patch *away = &check->ledger->interrupted[cpu];

        if (away->ip == check->registers->ip && away->sp == check->registers->general[X86_RSP]) {
            check->ledger->writers[check->cpu] = away->patch;
            *away = (struct interrupted_patch){0};
        }
    }
}

/* ---- Looking at code ---- */

/* The first byte of code in a range that has ever been changed. Returns `end` if there is none. */
static uint64_t find_change(const struct patch_check *check, uint64_t address, uint64_t end)
{
    for (; address < end; address += rest_of_page(address, end)) {
        const struct spot spot = find_spot(check, address);
        const size_t limit = spot.offset + rest_of_page(address, end);
        const struct code_byte *byte =
            spot.page ? code_page_next_byte(spot.page, spot.offset) : NULL;

        while (byte && byte->offset < limit && byte->changed_by == 0) {
            byte = code_page_next_byte(spot.page, byte->offset + 1U);
        }
        if (byte && byte->offset < limit) {
            return address + (byte->offset - spot.offset);
        }
    }
    return end;
}

static struct site read_site(const struct patch_check *check, uint64_t address)
{
    struct site site = {.address = address};
    struct spot spot = {0};

    site.size = memory_read(check->memory, check->registers, address, site.code[ERA_CURRENT],
                            X86_MAX_LENGTH);
    for (size_t i = 0; i < site.size; i++, spot.offset++) {
        spot = i == 0 || spot.offset == PAGE_SIZE ? find_spot(check, address + i) : spot;

        const struct code_byte *byte =
            spot.page ? code_page_next_byte(spot.page, spot.offset) : NULL;
        const uint8_t now = site.code[ERA_CURRENT][i];

        byte = byte && byte->offset == spot.offset ? byte : NULL;
        site.records[i] = byte;
        site.code[ERA_ORIGINAL][i] = byte ? byte->original : now;
        site.code[ERA_PREVIOUS][i] = byte && byte->changed_by != 0 ? byte->previous : now;
    }
    return site;
}

static bool decode(const struct patch_check *check, const struct site *site, enum era era,
                   ZydisDecodedInstruction *insn)
{
    ZydisDecoder decoder;

    block_init_decoder(&decoder, check->registers);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeInstruction(&decoder, NULL, site->code[era], site->size, insn));
}

/* The first of `count` bytes that is no longer as it first ran, or NULL. */
static const struct code_byte *find_difference(const struct site *site, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (site->code[ERA_CURRENT][i] != site->code[ERA_ORIGINAL][i]) {
            return site->records[i];
        }
    }
    return NULL;
}

static bool falls_through(const ZydisDecodedInstruction *insn)
{
    return insn->meta.category != ZYDIS_CATEGORY_UNCOND_BR &&
           insn->meta.category != ZYDIS_CATEGORY_RET && insn->mnemonic != ZYDIS_MNEMONIC_INT3;
}

static enum patch_verdict blame(const struct patch_check *check, enum unsafe_patch_kind kind,
                                const struct site *site, const struct code_byte *byte,
                                struct unsafe_patch *finding)
{
    *finding = (struct unsafe_patch){
        .kind = kind,
        .cpu = check->cpu,
        .ip = site->address,
        .site = site->address,
        .writer_cpu = byte->cpu,
        .writer_ip = byte->writer,
    };
    for (size_t i = 0; i < site->size; i++) {
        const bool is_unseen = site->records[i] &&
                               site->records[i]->changed_by > check->ledger->serialized[check->cpu];
        const enum era as_seen = is_unseen ? ERA_PREVIOUS : ERA_CURRENT;

        finding->before[i] = site->code[kind == PATCH_UNSERIALIZED ? as_seen : ERA_ORIGINAL][i];
    }
    return PATCH_UNSAFE;
}

/* ---- A way into the middle of a patch ---- */

static bool bit_at(const struct patch_check *check, uint64_t address, bool asks_for_start)
{
    const struct spot spot = find_spot(check, address);

    return spot.page && code_page_bit(asks_for_start ? spot.page->starts_block : spot.page->has_run,
                                      spot.offset);
}

/*
 * Follows the original code up to `entry`, from a block that began before `change`. Gives the first
 * instruction that has been replaced among those that ran straight into `entry`.
 */
static bool find_replaced(const struct patch_check *check, uint64_t change, uint64_t entry,
                          struct site *replaced)
{
    ZydisDecodedInstruction insn;
    uint64_t address = change;
    bool has_found = false;

    while (change - address < LOOK_BACK && !bit_at(check, address, true)) {
        address--;
    }
    if (change - address == LOOK_BACK) {
        return false;
    }
    while (address < entry) {
        const struct site site = read_site(check, address);
        const bool has_run =
            bit_at(check, address, false) && decode(check, &site, ERA_ORIGINAL, &insn);

        if (has_run && !has_found && find_difference(&site, insn.length)) {
            *replaced = site;
            has_found = true;
        }
        has_found &= has_run && falls_through(&insn);
        address += has_run ? insn.length : 1;
    }
    return has_found && address == entry;
}

static bool enters_inside(const struct patch_check *check, uint64_t change, uint64_t entry,
                          struct unsafe_patch *finding)
{
    const struct site inside = read_site(check, entry);
    ZydisDecodedInstruction insn;
    struct site replaced;

    if (inside.code[ERA_CURRENT][0] == INT3 || !find_replaced(check, change, entry, &replaced)) {
        return false;
    }
    uint64_t address = replaced.address;

    for (bool goes_on = true; goes_on && address < entry;) {
        const struct site site = read_site(check, address);

        goes_on = decode(check, &site, ERA_CURRENT, &insn);
        address += goes_on ? insn.length : 0;
        goes_on = goes_on && falls_through(&insn);
    }
    /*
     * Behind one int3 may be the rest of an instruction whose first byte is to come. More are
     * filler.
     */
    const bool is_behind_int3 =
        replaced.code[ERA_CURRENT][0] == INT3 && replaced.code[ERA_CURRENT][1] != INT3;

    if (address <= entry && !(is_behind_int3 && find_difference(&inside, 1))) {
        return false;
    }
    blame(check, PATCH_ENTERED_INSIDE, &replaced, find_difference(&replaced, replaced.size),
          finding);
    finding->ip = entry;
    return true;
}

/* ---- One instruction ---- */

/*
 * A byte that is still the old code's: never written, or last put back by an earlier patch's
 * removal.
 */
static bool is_left_over(const struct site *site, size_t index)
{
    const struct code_byte *byte = site->records[index];

    return !byte || (site->code[ERA_CURRENT][index] == site->code[ERA_ORIGINAL][index] &&
                     byte->written_by == byte->changed_by &&
                     byte->written_by < site->records[0]->changed_by);
}

/*
 * The opcode is the old one, and a store has gone from its operands on into the next instruction.
 */
static bool lacks_its_start(const struct site *site, size_t length)
{
    const struct code_byte *inside = find_difference(site, length);
    const struct code_byte *after = length < site->size ? site->records[length] : NULL;

    return inside && after && after->changed_by == inside->changed_by &&
           site->code[ERA_CURRENT][length] != NOP &&
           (!site->records[0] || site->records[0]->written_by < inside->changed_by);
}

/* The bytes alone cannot tell, so their writer must have been stopped just after its store. */
static bool may_be_unfinished(const struct patch_check *check, const struct site *site,
                              size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const uint64_t store = site->records[i] ? site->records[i]->changed_by : 0;

        for (unsigned cpu = 0; store != 0 && cpu < check->cpu_count; cpu++) {
            const struct patch_in_progress *writer = &check->ledger->writers[cpu];

            if (check->ledger->interrupted[cpu].patch.store == store ||
                (cpu != check->cpu && writer->store == store && writer->instructions_left != 0)) {
                return true;
            }
        }
    }
    return false;
}

/* The site may then lie where no instruction began before. */
static bool continues_a_store(const struct patch_check *check, const struct site *site)
{
    const struct code_byte *before = read_site(check, site->address - 1).records[0];

    return before && site->records[0] && before->changed_by == site->records[0]->changed_by;
}

/*
 * A new opcode may keep its operands on purpose. But it takes no more bytes, nor others' as its
 * target.
 */
static bool is_half_written(const struct patch_check *check, const struct site *site,
                            const ZydisDecodedInstruction *insn)
{
    ZydisDecodedInstruction original;

    if (!may_be_unfinished(check, site, insn->length) || continues_a_store(check, site) ||
        !decode(check, site, ERA_ORIGINAL, &original)) {
        return false;
    }
    if (!find_difference(site, 1)) {
        return lacks_its_start(site, original.length);
    }
    /* That was a patch from before the page first ran, and this is its removal. */
    if (original.meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
        original.mnemonic == ZYDIS_MNEMONIC_INT3) {
        return false;
    }
    const bool has_new_target = insn->raw.imm[0].is_relative && !original.raw.imm[0].is_relative;

    for (size_t i = has_new_target ? 1 : original.length; i < insn->length; i++) {
        if (is_left_over(site, i)) {
            return true;
        }
    }
    return false;
}

/* A bit for each byte that another CPU has changed since `cpu` last serialized. */
static unsigned unseen_changes(const struct patch_check *check, unsigned cpu,
                               const struct site *site, size_t length)
{
    unsigned mask = 0;

    for (size_t i = 0; i < length; i++) {
        const struct code_byte *byte = site->records[i];

        mask |= byte && byte->cpu != cpu && byte->changed_by > check->ledger->serialized[cpu]
                    ? 1U << i
                    : 0;
    }
    return mask;
}

/* A CPU that still sees the old bytes traps, and so serializes. */
static bool replaces_a_trap(const struct patch_check *check, const struct site *site,
                            unsigned unseen)
{
    struct site before = *site;
    ZydisDecodedInstruction insn;

    before.code[ERA_CURRENT][0] = site->code[ERA_PREVIOUS][0];
    return unseen == 1 &&
           (site->code[ERA_PREVIOUS][0] == INT3 || !decode(check, &before, ERA_CURRENT, &insn));
}

/* One store has put in a short jump, or has taken one out. */
static bool is_hotpatch(const struct site *site, unsigned unseen)
{
    const struct code_byte *const *records = site->records;

    return unseen < 1U << SHORT_JUMP_SIZE && records[0] && records[1] &&
           records[0]->written_by == records[1]->written_by &&
           (site->code[ERA_CURRENT][0] == SHORT_JUMP || site->code[ERA_PREVIOUS][0] == SHORT_JUMP);
}

static enum patch_verdict check_instruction(const struct patch_check *check,
                                            const struct site *site,
                                            const ZydisDecodedInstruction *insn,
                                            struct unsafe_patch *finding)
{
    const unsigned unseen = unseen_changes(check, check->cpu, site, insn->length);
    uint64_t *island = &check->ledger->islands[check->cpu];

    if (site->code[ERA_CURRENT][0] == INT3) {
        return PATCH_SAFE;
    }
    if (is_half_written(check, site, insn)) {
        return blame(check, PATCH_HALF_WRITTEN, site, find_difference(site, site->size), finding);
    }
    if (unseen != 0 && is_hotpatch(site, unseen)) {
        *island = site->address + insn->length + (uint64_t)insn->raw.imm[0].value.s;
    } else if (unseen != 0 && site->address != *island && !replaces_a_trap(check, site, unseen)) {
        return blame(check, PATCH_UNSERIALIZED, site, site->records[__builtin_ctz(unseen)],
                     finding);
    }
    for (unsigned cpu = 0; cpu < check->cpu_count; cpu++) {
        if (unseen_changes(check, cpu, site, insn->length) != 0) {
            return PATCH_SAFE_NOW;
        }
    }
    return PATCH_SAFE;
}

/* ---- Blocks ---- */

static enum patch_verdict check_instructions(const struct patch_check *check, uint64_t address,
                                             uint64_t end, struct unsafe_patch *finding)
{
    enum patch_verdict verdict = PATCH_SAFE;
    ZydisDecodedInstruction insn;

    for (; verdict != PATCH_UNSAFE && find_change(check, address, end) < end;
         address += insn.length) {
        const struct site site = read_site(check, address);

        if (!decode(check, &site, ERA_CURRENT, &insn) || block_serializes(&insn)) {
            break;
        }
        const enum patch_verdict own = check_instruction(check, &site, &insn, finding);

        verdict = MAX(verdict, own);
    }
    return verdict;
}

/* Returns true if any of the pages has been written to. */
static bool note_run(const struct patch_check *check, uint64_t start, uint64_t end)
{
    bool is_written = false;

    for (uint64_t address = start; address < end; address += rest_of_page(address, end)) {
        const struct spot spot = find_spot(check, address);

        if (spot.page) {
            code_page_note_run(spot.page, spot.offset, rest_of_page(address, end));
            spot.page->starts_block[spot.offset / 64] |= (uint64_t)(address == start)
                                                         << spot.offset % 64;
            is_written |= spot.page->bytes != NULL;
        }
    }
    return is_written;
}

enum patch_verdict patch_check_block(const struct patch_check *check, uint64_t address, size_t size,
                                     struct unsafe_patch *finding)
{
    if (!note_run(check, address, address + size) && address % PAGE_SIZE >= LONGEST_PATCH) {
        return PATCH_SAFE;
    }
    const uint64_t change = find_change(check, address - MIN(address, LONGEST_PATCH), address);

    if (change < address && enters_inside(check, change, address, finding)) {
        return PATCH_UNSAFE;
    }
    return check_instructions(check, address, address + size, finding);
}
