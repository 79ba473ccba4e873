#include "cores/patch/move.h"

enum {
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    MODRM_REG_MASK = 0x38,
    MODRM_REG_JUMP = 4 << 3,
    REX_B = 1,
};

static void fail(struct patch_writer *writer, enum patch_status status)
{
    if (writer->status == PATCH_OK) {
        writer->status = status;
    }
}

/* Returns where the bytes went, or NULL after a failure. */
static uint8_t *append(struct patch_writer *writer, const uint8_t *bytes, size_t size)
{
    if (!range_fits(writer->size, size, writer->capacity)) {
        fail(writer, PATCH_NO_ROOM);
    }
    if (writer->status != PATCH_OK) {
        return NULL;
    }
    uint8_t *place = writer->bytes + writer->size;
    __builtin_memcpy(place, bytes, size);
    writer->size += size;
    return place;
}

/* Points a 32-bit field of the instruction that was appended last at `target`. */
static void aim(struct patch_writer *writer, uint8_t *field, uint64_t target)
{
    const int64_t distance = (int64_t)(target - (writer->address + writer->size));

    if (writer->mode == X86_MODE_64 && distance != (int32_t)distance) {
        fail(writer, PATCH_OUT_OF_REACH);
    }
    store32(field, (uint32_t)distance);
}

/* `branch` ends in a rel32. */
static void write_branch(struct patch_writer *writer, const uint8_t *branch, size_t size,
                         uint64_t target)
{
    uint8_t *copy = append(writer, branch, size);

    if (copy) {
        aim(writer, copy + size - sizeof(uint32_t), target);
    }
}

void patch_write_jump(struct patch_writer *writer, uint64_t target)
{
    static const uint8_t jump[PATCH_JUMP_SIZE] = {OPCODE_JUMP};
    write_branch(writer, jump, sizeof(jump), target);
}

void patch_write_call(struct patch_writer *writer, uint64_t target)
{
    static const uint8_t call[PATCH_JUMP_SIZE] = {OPCODE_CALL};
    write_branch(writer, call, sizeof(call), target);
}

/* Pushes an address without touching a register or a flag. */
static void write_push(struct patch_writer *writer, uint64_t value)
{
    uint8_t push_low[] = {0x68, 0, 0, 0, 0};                   /* push imm32 */
    uint8_t set_high[] = {0xc7, 0x44, 0x24, 0x04, 0, 0, 0, 0}; /* mov dword [rsp + 4], imm32 */

    store32(push_low + sizeof(push_low) - sizeof(uint32_t), (uint32_t)value);
    store32(set_high + sizeof(set_high) - sizeof(uint32_t), (uint32_t)(value >> 32));
    append(writer, push_low, sizeof(push_low));
    if (writer->mode == X86_MODE_64) {
        append(writer, set_high, sizeof(set_high));
    }
}

static bool operand_uses_rsp(const uint8_t *code, const struct x86_insn *insn)
{
    const uint8_t base = code[insn->modrm.offset + insn->modrm.size - 1] & 7;
    return base == X86_RSP && !(insn->rex & REX_B);
}

static uint8_t *write_copy(struct patch_writer *writer, const uint8_t *code,
                           const struct x86_insn *insn, uint64_t target)
{
    if (insn->rip_relative && insn->address_short) {
        fail(writer, PATCH_IMMOVABLE);
    }
    uint8_t *copy = append(writer, code, insn->length);
    if (copy && insn->rip_relative) {
        aim(writer, copy + insn->displacement.offset, target);
    }
    return copy;
}

static void write_indirect_call(struct patch_writer *writer, const uint8_t *code,
                                const struct x86_insn *insn, uint64_t next, uint64_t target)
{
    if (operand_uses_rsp(code, insn)) {
        fail(writer, PATCH_IMMOVABLE);
    }
    write_push(writer, next);

    uint8_t *copy = write_copy(writer, code, insn, target);
    if (copy) {
        uint8_t *modrm = copy + insn->modrm.offset;
        *modrm = (uint8_t)((*modrm & ~MODRM_REG_MASK) | MODRM_REG_JUMP);
    }
}

static void move_one(struct patch_writer *writer, const uint8_t *code, const struct x86_insn *insn,
                     uint64_t next, uint64_t target)
{
    /* In 32-bit code, a branch with a 66 prefix cuts the instruction pointer to 16 bits. */
    if (writer->mode == X86_MODE_32 && insn->operand_16 && insn->flow != X86_FLOW_NEXT) {
        fail(writer, PATCH_IMMOVABLE);
    }
    switch (insn->flow) {
    case X86_FLOW_NEXT:
    case X86_FLOW_JUMP_INDIRECT:
    case X86_FLOW_RETURN:
        write_copy(writer, code, insn, target);
        break;
    case X86_FLOW_JUMP:
        patch_write_jump(writer, target);
        break;
    case X86_FLOW_BRANCH: {
        const uint8_t near_branch[6] = {0x0f, (uint8_t)(0x80 | (insn->opcode & 0xf))};
        write_branch(writer, near_branch, sizeof(near_branch), target);
        break;
    }
    case X86_FLOW_CALL:
        write_push(writer, next);
        patch_write_jump(writer, target);
        break;
    case X86_FLOW_CALL_INDIRECT:
        write_indirect_call(writer, code, insn, next, target);
        break;
    case X86_FLOW_TRAP:
        fail(writer, PATCH_STARTS_WITH_TRAP);
        break;
    case X86_FLOW_LOOP:
    case X86_FLOW_FAR:
        fail(writer, PATCH_IMMOVABLE);
        break;
    }
}

void patch_move(struct patch_writer *writer, const uint8_t *code, size_t size, uint64_t address)
{
    for (size_t offset = 0; offset < size;) {
        struct x86_insn insn;

        if (x86_decode(code + offset, size - offset, writer->mode, &insn) != X86_OK) {
            fail(writer, PATCH_UNDECODABLE);
            return;
        }
        const uint64_t next = address + offset + insn.length;
        const uint64_t target = next + (uint64_t)(int64_t)insn.relative;
        const bool branches_inside =
            x86_is_relative_branch(&insn) && target != address && target - address < size;
        const bool returns_inside = x86_is_call(&insn) && next != address + size;

        if (branches_inside || returns_inside) {
            fail(writer, PATCH_BRANCH_INTO_PATCH);
        }
        move_one(writer, code + offset, &insn, next, target);
        if (patch_ends_flow(&insn) || x86_is_call(&insn)) {
            return;
        }
        offset += insn.length;
    }
    patch_write_jump(writer, address + size);
}
