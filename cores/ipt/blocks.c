#include "cores/ipt/blocks.h"

#include "cores/x86/decode.h"

enum {
    OPCODE_XBEGIN = 0xc7,
    OPCODE_INTO = 0xce,
    OPCODE_GROUP_7 = 0x01,
    OPCODE_SET_CR = 0x22,
};

static uint32_t *bucket_of(struct ipt_blocks *blocks, uint64_t address)
{
    return &blocks->buckets[(address ^ address >> IPT_BLOCK_BITS) % COUNT_OF(blocks->buckets)];
}

uint32_t ipt_blocks_find(struct ipt_blocks *blocks, uint64_t address, enum ipt_mode mode)
{
    uint32_t *bucket = bucket_of(blocks, address);

    for (uint32_t index = *bucket; index != IPT_NO_BLOCK; index = blocks->all[index].chain) {
        if (blocks->all[index].address == address && blocks->all[index].mode == mode) {
            return index;
        }
    }
    blocks->all[++blocks->newest] =
        (struct ipt_block){.address = address, .chain = *bucket, .mode = (uint8_t)mode};
    *bucket = blocks->newest;
    return *bucket;
}

void ipt_blocks_clear(struct ipt_blocks *blocks)
{
    for (; blocks->newest != IPT_NO_BLOCK; blocks->newest--) {
        *bucket_of(blocks, blocks->all[blocks->newest].address) = IPT_NO_BLOCK;
    }
}

/* To the trace, these are far transfers. */
static bool leaves_by_group_7(const uint8_t *code, const struct x86_insn *insn)
{
    switch (x86_has_opcode(insn, X86_MAP_0F, OPCODE_GROUP_7) ? code[insn->modrm.offset] : 0) {
    case 0xc1 ... 0xc3: /* vmcall, vmlaunch, vmresume */
        return true;
    case 0xca: /* erets, eretu */
    case 0xec: /* uiret */
        return insn->repeat != 0;
    default:
        return false;
    }
}

static enum ipt_exit exit_of(const uint8_t *code, const struct x86_insn *insn)
{
    switch (insn->flow) {
    case X86_FLOW_NEXT:
        if (x86_has_opcode(insn, X86_MAP_0F, OPCODE_SET_CR) && !(insn->rex & X86_REX_R) &&
            (code[insn->modrm.offset] >> 3 & 7) == 3) {
            return IPT_EXIT_SET_CR3;
        }
        return leaves_by_group_7(code, insn) ? IPT_EXIT_INDIRECT : IPT_EXIT_ONWARD;
    case X86_FLOW_JUMP:
        return IPT_EXIT_JUMP;
    case X86_FLOW_BRANCH:
    case X86_FLOW_LOOP:
        return insn->opcode == OPCODE_XBEGIN ? IPT_EXIT_ONWARD : IPT_EXIT_CONDITION;
    case X86_FLOW_CALL: /* One that only fetches its own address is not on the CPU's stack. */
        return insn->relative == 0 ? IPT_EXIT_JUMP : IPT_EXIT_CALL;
    case X86_FLOW_CALL_INDIRECT:
        return IPT_EXIT_INDIRECT_CALL;
    case X86_FLOW_RETURN:
        return IPT_EXIT_RETURN;
    case X86_FLOW_TRAP: /* ud2 and its like always fault, and then a FUP stops before them. */
        if (insn->map == X86_MAP_0F) {
            return IPT_EXIT_BAD_CODE;
        }
        return insn->opcode == OPCODE_INTO ? IPT_EXIT_ONWARD : IPT_EXIT_INDIRECT;
    default:
        return IPT_EXIT_INDIRECT;
    }
}

static uint32_t find_beside(struct ipt_blocks *blocks, const struct ipt_block *block,
                            uint64_t address)
{
    return ipt_blocks_find(blocks, block->mode == IPT_MODE_64 ? address : (uint32_t)address,
                           block->mode);
}

static void link(struct ipt_blocks *blocks, struct ipt_block *block, const struct x86_insn *last)
{
    const enum ipt_exit exit = block->exit;
    const uint64_t end = ipt_block_address(block, block->count);

    if (exit == IPT_EXIT_CALL || exit == IPT_EXIT_CONDITION || exit == IPT_EXIT_INDIRECT_CALL) {
        block->next = find_beside(blocks, block, end);
    }
    if (exit == IPT_EXIT_ONWARD || exit == IPT_EXIT_SET_CR3) {
        block->target = find_beside(blocks, block, end);
    } else if (exit == IPT_EXIT_JUMP || exit == IPT_EXIT_CALL || exit == IPT_EXIT_CONDITION) {
        const uint64_t target = end + (uint64_t)(int64_t)last->relative;
        const bool is_short = block->mode == IPT_MODE_32 && last->operand_16;

        block->target = find_beside(blocks, block, is_short ? (uint16_t)target : target);
    }
}

/* What cannot be decoded gets a block of its own, so that the code before it still runs. */
void ipt_blocks_decode(struct ipt_blocks *blocks, struct ipt_block *block, ipt_code_reader *read,
                       void *context)
{
    uint8_t code[IPT_BLOCK_INSTRUCTIONS * X86_MAX_LENGTH];
    const size_t size = read(context, block->address, code, sizeof(code));
    const enum x86_mode mode = block->mode == IPT_MODE_64 ? X86_MODE_64 : X86_MODE_32;
    enum ipt_exit exit = block->mode == IPT_MODE_16 ? IPT_EXIT_16_BIT : IPT_EXIT_ONWARD;
    struct x86_insn insn = {0};

    if (size >= IPT_UNKNOWN_BRANCH_SIZE && load32(code) == load32(IPT_UNKNOWN_BRANCH) &&
        load32(code + 1) == load32(&IPT_UNKNOWN_BRANCH[1])) {
        block->exit = IPT_EXIT_UNKNOWN;
        block->lengths = IPT_UNKNOWN_BRANCH_SIZE;
        block->count = 1;
        return;
    }
    for (size_t offset = 0; exit == IPT_EXIT_ONWARD && block->count < IPT_BLOCK_INSTRUCTIONS;) {
        const enum x86_status status = x86_decode(code + offset, size - offset, mode, &insn);

        if (status == X86_OK) {
            exit = exit_of(code + offset, &insn);
        } else {
            exit = status == X86_TRUNCATED ? IPT_EXIT_NO_CODE : IPT_EXIT_BAD_CODE;
        }
        if (exit < IPT_EXIT_NO_CODE) {
            block->lengths |= (uint64_t)insn.length << IPT_LENGTH_BITS * block->count++;
            offset += insn.length;
        }
    }
    block->exit = (uint8_t)(exit >= IPT_EXIT_NO_CODE && block->count != 0 ? IPT_EXIT_ONWARD : exit);
    link(blocks, block, &insn);
}

uint64_t ipt_block_address(const struct ipt_block *block, unsigned index)
{
    uint64_t address = block->address;

    while (index-- > 0) {
        address += ipt_block_length(block, index);
    }
    return address;
}

unsigned ipt_block_index(const struct ipt_block *block, uint64_t address)
{
    uint64_t place = block->address;
    unsigned index = 0;

    while (index < block->count && place != address) {
        place += ipt_block_length(block, index++);
    }
    return index;
}
