#include "sim/inspect/flow.h"

#include <Zydis/Zydis.h>
#include <glib.h>

enum {
    MAX_FUNCTION_SIZE = 0x10000,
    MAX_FRAME_SIZE = 1 << 24,
    WORD = 8,
    INT3 = 0xcc,
};

struct path {
    uint32_t rva;
    struct flow_state state;
    int64_t last_eax; /* the frame size that is passed to __chkstk */
};

struct follower {
    const struct pe_image *image;
    uint32_t start;
    uint32_t limit;
    uint32_t query;
    flow_boundary *is_foreign;
    const void *context;

    ZydisDecoder decoder;
    GArray *paths;
    GHashTable *seen;
    struct flow flow;
    bool is_code;
    bool leaves;
    bool calls_with_frame;
    bool found_query;
};

struct instruction {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static int32_t plus(int32_t distance, int64_t amount)
{
    return distance == FLOW_UNKNOWN || amount > MAX_FRAME_SIZE || amount < -MAX_FRAME_SIZE ||
                   ABS(distance + amount) > MAX_FRAME_SIZE
               ? FLOW_UNKNOWN
               : (int32_t)(distance + amount);
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister wanted)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
               wanted;
}

static int32_t distance_from(const struct flow_state *state, ZydisRegister base)
{
    if (base == ZYDIS_REGISTER_RSP) {
        return state->above_rsp;
    }
    return base == ZYDIS_REGISTER_RBP ? state->above_rbp : FLOW_UNKNOWN;
}

/* How far the return address lies above the value that an instruction gives its first operand. */
static int32_t new_distance(const struct path *path, const struct instruction *insn)
{
    const ZydisDecodedOperand *source = &insn->operands[1];
    const int32_t old = distance_from(&path->state, insn->operands[0].reg.value);

    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return source->type == ZYDIS_OPERAND_TYPE_REGISTER
                   ? distance_from(&path->state, source->reg.value)
                   : FLOW_UNKNOWN;
    case ZYDIS_MNEMONIC_LEA:
        return source->mem.index == ZYDIS_REGISTER_NONE
                   ? plus(distance_from(&path->state, source->mem.base), -source->mem.disp.value)
                   : FLOW_UNKNOWN;
    case ZYDIS_MNEMONIC_ADD:
        return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? plus(old, -source->imm.value.s)
                                                            : FLOW_UNKNOWN;
    case ZYDIS_MNEMONIC_SUB:
        if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            return plus(old, source->imm.value.s);
        }
        return is_register(source, ZYDIS_REGISTER_RAX) ? plus(old, path->last_eax) : FLOW_UNKNOWN;
    default:
        return FLOW_UNKNOWN;
    }
}

static void track_write(struct path *path, const struct instruction *insn)
{
    const ZydisDecodedOperand *first = &insn->operands[0];

    if (is_register(first, ZYDIS_REGISTER_RSP)) {
        path->state.above_rsp = new_distance(path, insn);
    } else if (is_register(first, ZYDIS_REGISTER_RBP)) {
        path->state.above_rbp = new_distance(path, insn);
    } else if (is_register(first, ZYDIS_REGISTER_RAX)) {
        const bool is_constant = insn->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
                                 insn->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        path->last_eax = is_constant ? insn->operands[1].imm.value.s : INT64_MAX;
    }
}

static void track_stack(struct path *path, const struct instruction *insn)
{
    struct flow_state *state = &path->state;
    const bool names_rbp = is_register(&insn->operands[0], ZYDIS_REGISTER_RBP);

    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        state->above_rsp = plus(state->above_rsp, WORD);
        if (names_rbp && state->above_saved_rbp == FLOW_UNKNOWN) {
            state->above_saved_rbp = state->above_rsp;
        }
        break;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        state->above_rsp = plus(state->above_rsp, -WORD);
        if (names_rbp) {
            state->above_rbp = state->above_saved_rbp = FLOW_UNKNOWN;
        }
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        *state = (struct flow_state){plus(state->above_rbp, -WORD), FLOW_UNKNOWN, FLOW_UNKNOWN};
        break;
    default:
        if (insn->info.operand_count_visible != 0 &&
            (insn->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
            track_write(path, insn);
        }
        break;
    }
}

static bool is_own(const struct follower *follower, uint64_t rva)
{
    return rva == follower->start || (rva > follower->start && rva < follower->limit &&
                                      !follower->is_foreign(follower->context, (uint32_t)rva));
}

static void leave(struct follower *follower, const struct path *path)
{
    follower->leaves = true;
    follower->flow.is_balanced &= path->state.above_rsp == 0;
}

/* With no frame set up, a jump may be a tail call. Only a short one with no padding after it is
 * not. */
static void follow_branch(struct follower *follower, const struct path *path,
                          const struct instruction *insn)
{
    const bool is_jump = insn->info.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
    const uint64_t target = path->rva + (uint64_t)insn->info.raw.imm[0].value.s;

    if (!insn->info.raw.imm[0].is_relative) {
        follower->flow.jumps_through_pointer |= path->state.above_rsp == 0;
        return;
    }
    const bool looks_like_tail_call =
        is_jump && path->state.above_rsp == 0 && target >= follower->start + follower->flow.size &&
        (insn->info.raw.imm[0].size > WORD ||
         (path->rva < follower->limit && follower->image->data[path->rva] == INT3));
    if (is_own(follower, target) && !looks_like_tail_call) {
        struct path branch = *path;

        branch.rva = (uint32_t)target;
        g_array_append_val(follower->paths, branch);
    } else {
        leave(follower, path);
    }
}

/* Returns false at the end of the path. */
static bool follow_instruction(struct follower *follower, struct path *path)
{
    const uint8_t *code = follower->image->data + path->rva;
    struct instruction insn;

    /* Zeros decode, but no compiler writes `add [rax], al`. */
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&follower->decoder, code, follower->limit - path->rva,
                                             &insn.info, insn.operands)) ||
        (insn.info.length == 2 && load16(code) == 0)) {
        follower->is_code = false;
        return false;
    }
    path->rva += insn.info.length;
    follower->flow.size = MAX(follower->flow.size, path->rva - follower->start);

    switch (insn.info.meta.category) {
    case ZYDIS_CATEGORY_RET:
        follower->flow.has_ret |= insn.info.mnemonic == ZYDIS_MNEMONIC_RET;
        follower->flow.has_iret |= insn.info.mnemonic == ZYDIS_MNEMONIC_IRETQ;
        leave(follower, path);
        return false;
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_COND_BR:
        follow_branch(follower, path, &insn);
        return insn.info.meta.category == ZYDIS_CATEGORY_COND_BR;
    case ZYDIS_CATEGORY_CALL:
        follower->calls_with_frame |= path->state.above_rsp % (2 * WORD) == WORD;
        return true;
    default:
        track_stack(path, &insn);
        follower->flow.is_balanced &=
            path->state.above_rsp >= 0 || path->state.above_rsp == FLOW_UNKNOWN;
        /* An int3 before more code is a breakpoint. Before another, it is padding. */
        return insn.info.mnemonic != ZYDIS_MNEMONIC_UD2 &&
               (*code != INT3 || (path->rva < follower->limit && code[1] != INT3));
    }
}

static void follow_path(struct follower *follower, struct path path)
{
    do {
        /* The cases of a switch are not reached. They have the deepest frame that is. */
        if (!follower->found_query && (path.rva == follower->query ||
                                       path.state.above_rsp > follower->flow.at_query.above_rsp)) {
            follower->flow.at_query = path.state;
            follower->found_query = path.rva == follower->query;
        }
    } while (is_own(follower, path.rva) &&
             g_hash_table_add(follower->seen, GUINT_TO_POINTER(path.rva)) &&
             follow_instruction(follower, &path));
}

struct flow flow_follow(const struct pe_image *image, uint32_t start, uint32_t query,
                        flow_boundary *is_foreign, const void *context)
{
    const struct pe_section *section = pe_image_section(image, start);
    const struct path first = {start, {0, FLOW_UNKNOWN, FLOW_UNKNOWN}, INT64_MAX};
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(struct path));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct follower follower = {
        .image = image,
        .start = start,
        .limit = MIN(section->rva + pe_section_size(section), start + MAX_FUNCTION_SIZE),
        .query = query,
        .is_foreign = is_foreign,
        .context = context,
        .paths = paths,
        .seen = seen,
        .flow = {.is_balanced = true, .at_query = first.state},
        .is_code = true,
    };

    ZydisDecoderInit(&follower.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    g_array_append_val(paths, first);
    for (size_t i = 0; i < paths->len && follower.is_code; i++) {
        follow_path(&follower, g_array_index(paths, struct path, i));
    }
    follower.flow.is_balanced &=
        follower.leaves || follower.flow.jumps_through_pointer || follower.calls_with_frame;
    if (!follower.is_code) {
        follower.flow.size = 0;
    }
    return follower.flow;
}
