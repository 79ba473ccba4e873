#include "cores/patch/moved.h"

enum {
    PREFIX_ADDRESS_SIZE = 0x67,
    OPCODE_SYSCALL = 0x05,
    OPCODE_SHORT_BRANCH = 0x70,
    OPCODE_NEAR_BRANCH = 0x80,
    OPCODE_FAR_CALL = 0x9a,
    OPCODE_XBEGIN = 0xc7,
    OPCODE_FAR_JUMP = 0xea,
    CONDITION_MASK = 0x0f,
    NEAR_BRANCH_SIZE = 6,
};

/* How many bytes of the instruction pointer a near branch keeps, and a near call pushes. */
static size_t branch_width(enum x86_mode mode, const struct x86_insn *insn)
{
    if (mode == X86_MODE_64) {
        return sizeof(uint64_t);
    }
    return insn->operand_16 && insn->opcode != OPCODE_XBEGIN ? sizeof(uint16_t) : sizeof(uint32_t);
}

bool moved_decode(struct moved *moved, enum x86_mode mode, const uint8_t *code, size_t size,
                  uint64_t address)
{
    const struct x86_insn *insn = &moved->insn;

    /* No branch can be locked. */
    if (x86_decode(code, size, mode, &moved->insn) != X86_OK ||
        (insn->lock && insn->flow != X86_FLOW_NEXT)) {
        return false;
    }
    __builtin_memcpy(moved->code, code, insn->length);
    moved->next = address + insn->length;
    moved->target = moved->next + (uint64_t)(int64_t)insn->relative;
    if (mode == X86_MODE_32) {
        moved->target &= branch_width(mode, insn) == sizeof(uint16_t) ? UINT16_MAX : UINT32_MAX;
    }
    return true;
}

static void write_copy(struct patch_writer *writer, struct moved *moved)
{
    const struct x86_insn *insn = &moved->insn;

    /* An EIP-relative address wraps round at 4 GB, so it is in reach from anywhere. */
    if (insn->rip_relative && !insn->address_short &&
        !patch_reaches(writer, insn->length, moved->target)) {
        moved_write_with_far_operand(writer, moved);
        return;
    }
    if (insn->rip_relative) {
        const uint64_t end = writer->address + writer->size + insn->length;
        store32(moved->code + insn->displacement.offset, (uint32_t)(moved->target - end));
    }
    patch_write(writer, moved->code, insn->length);
}

/* Writes a jump to `target`, and before it a short branch with `opcode` that leads past it. */
static void write_skipped_jump(struct patch_writer *writer, uint8_t opcode, uint64_t target)
{
    uint8_t *skip = PATCH_WRITE(writer, opcode, 0);
    const size_t start = writer->size;

    patch_write_any_jump(writer, target);
    if (skip) {
        skip[1] = (uint8_t)(writer->size - start);
    }
}

static void write_branch(struct patch_writer *writer, const struct moved *moved)
{
    const uint8_t condition = moved->insn.opcode & CONDITION_MASK;
    const uint64_t end = writer->address + writer->size + NEAR_BRANCH_SIZE;

    if (patch_reaches(writer, NEAR_BRANCH_SIZE, moved->target)) {
        PATCH_WRITE(writer, 0x0f, OPCODE_NEAR_BRANCH | condition);
        patch_write_value(writer, moved->target - end, sizeof(uint32_t));
    } else { /* The lowest bit negates a condition. */
        write_skipped_jump(writer, OPCODE_SHORT_BRANCH | (condition ^ 1), moved->target);
    }
}

/*
 * These have no opposite.
 *
 *          loop  taken
 *          jmp   onward
 *   taken: jmp   target
 */
static void write_loop(struct patch_writer *writer, const struct moved *moved)
{
    const struct x86_insn *insn = &moved->insn;

    if (insn->repeat) { /* Its effect here is not defined, so it stays. */
        PATCH_WRITE(writer, insn->repeat);
    }
    if (insn->opcode == OPCODE_XBEGIN) {
        PATCH_WRITE(writer, OPCODE_XBEGIN, 0xf8, PATCH_SHORT_JUMP_SIZE, 0, 0, 0);
    } else if (insn->address_short) { /* It counts in a shorter register. */
        PATCH_WRITE(writer, PREFIX_ADDRESS_SIZE, insn->opcode, PATCH_SHORT_JUMP_SIZE);
    } else {
        PATCH_WRITE(writer, insn->opcode, PATCH_SHORT_JUMP_SIZE);
    }
    write_skipped_jump(writer, PATCH_OPCODE_SHORT_JUMP, moved->target);
}

/* Writes a jump through memory that the stack pointer addressed, before `pushed` more bytes. */
static void write_jump_through_stack(struct patch_writer *writer, struct moved *moved,
                                     size_t pushed)
{
    const struct x86_insn *insn = &moved->insn;
    const int64_t displacement = x86_field_value(moved->code, insn->displacement) + (int64_t)pushed;
    const size_t head = insn->modrm.offset + insn->modrm.size;
    struct modrm modrm = moved_modrm(moved);

    if (displacement > INT32_MAX || head + sizeof(uint32_t) > X86_MAX_LENGTH) {
        patch_fail(writer, PATCH_IMMOVABLE);
    }
    modrm.mod = MOD_DISPLACEMENT_32;
    moved->code[insn->modrm.offset] = modrm_byte(modrm);
    patch_write(writer, moved->code, head);
    patch_write_value(writer, (uint64_t)displacement, sizeof(uint32_t));
}

/* Jumps to where the stack pointer was, before one more word. */
static void write_jump_to_stack(struct patch_writer *writer, const struct moved *moved)
{
    if (moved->insn.operand_16) {
        patch_fail(writer, PATCH_IMMOVABLE);
    }
    PATCH_WRITE(writer, 0x50); /* push rax */
    if (writer->mode == X86_MODE_64) {
        PATCH_WRITE(writer, 0x48, 0x8d, 0x44, 0x24, 16); /* lea rax, [rsp + 16] */
        PATCH_WRITE(writer, 0x48, 0x87, 0x04, 0x24);     /* xchg rax, [rsp] */
    } else {
        PATCH_WRITE(writer, 0x8d, 0x44, 0x24, 8); /* lea eax, [esp + 8] */
        PATCH_WRITE(writer, 0x87, 0x04, 0x24);    /* xchg eax, [esp] */
    }
    PATCH_WRITE(writer, OPCODE_RETURN);
}

/*
 * The rest of an indirect call, once `pushed` bytes are on the stack. If the operand faults, an
 * unwinder finds the return address on top, as it would in the callee.
 */
static void write_call_as_jump(struct patch_writer *writer, struct moved *moved, unsigned operation,
                               size_t pushed)
{
    const bool is_register = moved_modrm(moved).mod == MOD_REGISTER;
    const bool has_sib = moved->insn.modrm.size > 1;

    moved_set_reg(moved, operation);
    if (moved_base(moved) == X86_RSP && is_register) {
        write_jump_to_stack(writer, moved);
    } else if (moved_base(moved) == X86_RSP && has_sib) {
        write_jump_through_stack(writer, moved, pushed);
    } else {
        write_copy(writer, moved);
    }
}

static bool is_far_call(const struct moved *moved)
{
    return x86_has_opcode(&moved->insn, X86_MAP_PRIMARY, OPCODE_FAR_CALL) ||
           moved_is_group_5(moved, GROUP_5_FAR_CALL);
}

/* On x64, Intel's and AMD's CPUs push different things for the same bytes. */
static void write_far_call(struct patch_writer *writer, struct moved *moved)
{
    if (writer->mode == X86_MODE_64 || moved->insn.operand_16) {
        patch_fail(writer, PATCH_IMMOVABLE);
    }
    patch_write_push(writer, 0, sizeof(uint32_t));
    PATCH_WRITE(writer, 0x8c, 0x0c, 0x24); /* mov [esp], cs */
    patch_write_push(writer, moved->next, sizeof(uint32_t));
    if (moved->insn.opcode == OPCODE_FAR_CALL) {
        moved->code[moved->insn.immediate.offset - 1] = OPCODE_FAR_JUMP;
        write_copy(writer, moved);
    } else {
        write_call_as_jump(writer, moved, GROUP_5_FAR_JUMP, 2 * sizeof(uint32_t));
    }
}

static void write_far_transfer(struct patch_writer *writer, struct moved *moved)
{
    if (is_far_call(moved)) {
        write_far_call(writer, moved);
        return;
    }
    write_copy(writer, moved);

    /* It comes back with its return address in rcx. */
    if (writer->mode == X86_MODE_64 && x86_has_opcode(&moved->insn, X86_MAP_0F, OPCODE_SYSCALL)) {
        patch_write_load(writer, X86_RCX, moved->next);
    }
}

/* On x64, Intel's CPUs ignore a near branch's operand size prefix, and AMD's obey it. */
static bool depends_on_vendor(enum x86_mode mode, const struct x86_insn *insn)
{
    return mode == X86_MODE_64 && insn->operand_16 &&
           (x86_is_relative_branch(insn) || insn->flow == X86_FLOW_CALL_INDIRECT);
}

static void move_one(struct patch_writer *writer, struct moved *moved)
{
    const size_t width = branch_width(writer->mode, &moved->insn);

    if (depends_on_vendor(writer->mode, &moved->insn)) {
        patch_fail(writer, PATCH_IMMOVABLE);
    }
    switch (moved->insn.flow) {
    case X86_FLOW_NEXT:
    case X86_FLOW_JUMP_INDIRECT:
    case X86_FLOW_RETURN:
        write_copy(writer, moved);
        break;
    case X86_FLOW_JUMP:
        patch_write_any_jump(writer, moved->target);
        break;
    case X86_FLOW_BRANCH:
        write_branch(writer, moved);
        break;
    case X86_FLOW_LOOP:
        write_loop(writer, moved);
        break;
    case X86_FLOW_CALL:
        patch_write_push(writer, moved->next, width);
        patch_write_any_jump(writer, moved->target);
        break;
    case X86_FLOW_CALL_INDIRECT:
        patch_write_push(writer, moved->next, width);
        write_call_as_jump(writer, moved, GROUP_5_JUMP, width);
        break;
    case X86_FLOW_FAR:
        write_far_transfer(writer, moved);
        break;
    case X86_FLOW_TRAP:
        patch_fail(writer, PATCH_STARTS_WITH_TRAP);
        break;
    }
}

/* Should it fault, an unwinder returns to the function, and goes on by the function's own data. */
static void move_as_callee(struct patch_writer *writer, struct moved *moved)
{
    patch_write_push(writer, moved->next, sizeof(uint64_t));
    write_copy(writer, moved);
    PATCH_WRITE(writer, 0x48, 0x8d, 0x64, 0x24, sizeof(uint64_t)); /* lea rsp, [rsp + 8] */
}

size_t patch_moved_origin(struct patch_writer *writer, const uint8_t *code, size_t size,
                          uint64_t address, size_t moved_offset)
{
    const bool ends_as_callee =
        writer->mode == X86_MODE_64 && moved_unwinding(code, size, false) == UNWINDS_AS_CALLEE;
    struct moved moved;

    for (size_t offset = 0; offset < size; offset += moved.insn.length) {
        if (!moved_decode(&moved, writer->mode, code + offset, size - offset, address + offset)) {
            patch_fail(writer, PATCH_UNDECODABLE);
            return offset;
        }
        /* A branch to the very start passes the patch again, as any other would. */
        const bool branches_inside = x86_is_relative_branch(&moved.insn) &&
                                     moved.target != address && moved.target - address < size;
        const bool calls = x86_is_call(&moved.insn) || is_far_call(&moved);

        if (branches_inside || (calls && moved.next != address + size)) {
            patch_fail(writer, PATCH_BRANCH_INTO_PATCH);
        }
        if (ends_as_callee && moved.next == address + size) {
            move_as_callee(writer, &moved);
        } else {
            move_one(writer, &moved);
        }
        if (calls || patch_ends_flow(&moved.insn) || writer->size > moved_offset) {
            return offset;
        }
    }
    patch_write_any_jump(writer, address + size);
    return size;
}

void patch_move(struct patch_writer *writer, const uint8_t *code, size_t size, uint64_t address)
{
    patch_moved_origin(writer, code, size, address, SIZE_MAX);
}
