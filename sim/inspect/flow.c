#include "sim/inspect/flow.h"

#include "sim/inspect/path.h"

enum {
    MAX_CASES = 1024,
    INT3 = 0xcc,
    VECTOR_FAST_FAIL = 0x29,
    UNBALANCED_HABITS = FLOW_SETS_CALLERS_FRAME | FLOW_MOVES_CALLERS_STACK | FLOW_IS_NO_START,
};

struct follower {
    struct code_reader reader;
    GArray *paths;
    GHashTable *seen;

    uint32_t start;
    uint32_t limit;
    uint32_t query;
    flow_boundary *is_foreign;
    const void *context;

    struct flow flow;
    bool is_code;
    bool leaves;
    bool calls;
    bool calls_with_frame;
    bool found_query;
};

static bool is_x86(const struct follower *follower)
{
    return pe_image_mode(follower->reader.image) == X86_MODE_32;
}

static bool is_own(const struct follower *follower, uint64_t rva)
{
    return rva == follower->start || (rva > follower->start && rva < follower->limit &&
                                      !follower->is_foreign(follower->context, (uint32_t)rva));
}

/* An x86 call through a pointer may pop anything, so the code after it is trusted. */
static bool may_be_at_entry(const struct follower *follower, const struct track *track)
{
    const int32_t above = track->state.above[X86_RSP];

    return above == 0 || (above == FLOW_UNKNOWN && track->is_unsure && is_x86(follower));
}

static void leave(struct follower *follower, const struct track *track, unsigned popped)
{
    follower->leaves = true;
    follower->flow.is_balanced &= may_be_at_entry(follower, track);
    follower->flow.popped = MAX(follower->flow.popped, popped);
    follower->flow.habits |= is_x86(follower) ? track->habits : 0;
}

/* On x86 the jump may lead to a helper, or back into the function that this is a piece of. */
static void leave_by_jump(struct follower *follower, struct track track, uint32_t target)
{
    unsigned popped = 0;

    if (is_x86(follower) && !track.is_unsure && track.state.above[X86_RSP] == 0) {
        path_glance(&follower->reader, target, &track, &popped);
    }
    leave(follower, &track, popped);
}

/* Returns false unless the instruction is x86's `jmp [table + 4 * index]`, and has cases here. */
static bool follow_switch(struct follower *follower, const struct path *path,
                          const ZydisDecodedOperand *operand)
{
    if (!is_x86(follower) || operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        operand->mem.base != ZYDIS_REGISTER_NONE || operand->mem.scale != sizeof(uint32_t)) {
        return false;
    }
    const uint64_t base = follower->reader.image->preferred_base;
    const uint64_t table = (uint32_t)operand->mem.disp.value - base;
    uint64_t address;
    size_t count = 0;

    for (; count <= MIN(path->last_compared, MAX_CASES) && follower->paths->len < FLOW_MAX_SIZE &&
           pe_image_pointer(follower->reader.image, table + count * sizeof(uint32_t), &address) &&
           is_own(follower, address - base);
         count++) {
        path_fork(follower->paths, path, (uint32_t)(address - base));
    }
    return count != 0;
}

/* With no frame set up, a jump may be a tail call, unless it is short and no padding follows. */
static void follow_branch(struct follower *follower, const struct path *path,
                          const struct decoded_insn *insn)
{
    const bool is_jump = insn->info.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
    const uint32_t target = target_of(path, insn);

    if (!is_direct(insn)) {
        if (!follow_switch(follower, path, &insn->operands[0])) {
            follower->flow.jumps_through_pointer |= may_be_at_entry(follower, &path->track);
            follower->flow.habits |= is_x86(follower) ? path->track.habits : 0;
        }
        return;
    }
    const bool looks_like_tail_call =
        is_jump && path->track.state.above[X86_RSP] == 0 &&
        target >= follower->start + follower->flow.size &&
        (insn->info.raw.imm[0].size > CHAR_BIT ||
         (path->rva < follower->limit && follower->reader.image->data[path->rva] == INT3));
    if (is_own(follower, target) && !looks_like_tail_call) {
        path_fork(follower->paths, path, target);
    } else {
        leave_by_jump(follower, path->track, target);
    }
}

static void follow_call(struct follower *follower, struct path *path,
                        const struct decoded_insn *insn)
{
    const struct flow_state *state = &path->track.state;
    const int32_t word = path->track.word;

    follower->calls = true;
    if (is_x86(follower)) {
        follower->calls_with_frame |=
            !path->track.is_unsure && path->track.habits == 0 &&
            (state->above[X86_RBP] != FLOW_UNKNOWN || state->above[X86_RSP] > 0);
        follower->flow.is_balanced &=
            !is_direct(insn) || path->track.is_unsure ||
            pe_image_is_code(follower->reader.image, target_of(path, insn));
    } else {
        follower->calls_with_frame |= state->above[X86_RSP] % (2 * word) == word;
    }
    path_call(&follower->reader, path, insn);
}

/* Code that is not reached, such as an __except block, has the deepest frame that is. */
static void consider_for_query(struct follower *follower, const struct path *path, uint32_t first)
{
    const struct flow_state *state = &path->track.state;
    const struct flow_state *best = &follower->flow.at_query;
    const bool has_frame = state->above[X86_RBP] != FLOW_UNKNOWN;
    const bool is_deeper = has_frame == (best->above[X86_RBP] != FLOW_UNKNOWN)
                               ? state->above[X86_RSP] > best->above[X86_RSP]
                               : has_frame;

    if (!follower->found_query) {
        follower->found_query = follower->query - first < path->rva - first;
        follower->flow.at_query = follower->found_query || is_deeper ? *state : *best;
    }
}

/* An int3 before more code is a breakpoint. Before another, it is padding. */
static bool ends_code(const struct follower *follower, const struct path *path,
                      const struct decoded_insn *insn)
{
    return insn->info.mnemonic == ZYDIS_MNEMONIC_UD2 ||
           (insn->info.mnemonic == ZYDIS_MNEMONIC_INT &&
            insn->info.raw.imm[0].value.u == VECTOR_FAST_FAIL) ||
           (insn->info.mnemonic == ZYDIS_MNEMONIC_INT3 &&
            (path->rva >= follower->limit || follower->reader.image->data[path->rva] == INT3));
}

/* Returns false at the end of the path. */
static bool follow_instruction(struct follower *follower, struct path *path)
{
    const uint32_t first = path->rva;
    struct decoded_insn insn;

    if (!path_decode(&follower->reader, path, &insn)) {
        /* What follows a call that does not return may be data. */
        follower->is_code &= is_x86(follower) && path->track.is_unsure;
        return false;
    }
    follower->flow.size = MAX(follower->flow.size, path->rva - follower->start);
    consider_for_query(follower, path, first);

    switch (insn.info.meta.category) {
    case ZYDIS_CATEGORY_RET:
        follower->flow.has_ret |= insn.info.mnemonic == ZYDIS_MNEMONIC_RET;
        follower->flow.has_iret |= insn.info.mnemonic != ZYDIS_MNEMONIC_RET;
        leave(follower, &path->track, popped_by(&insn));
        return false;
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_COND_BR:
        follow_branch(follower, path, &insn);
        return insn.info.meta.category == ZYDIS_CATEGORY_COND_BR;
    case ZYDIS_CATEGORY_CALL:
        follow_call(follower, path, &insn);
        return true;
    default:
        if (insn.info.mnemonic == ZYDIS_MNEMONIC_CMP) {
            path->last_compared =
                insn.info.raw.imm[0].size ? insn.info.raw.imm[0].value.u : MAX_CASES;
        }
        track_instruction(&path->track, &insn);
        follower->flow.is_balanced &= path->track.state.above[X86_RSP] >= 0 ||
                                      path->track.state.above[X86_RSP] == FLOW_UNKNOWN;
        return !ends_code(follower, path, &insn);
    }
}

static void follow_path(struct follower *follower, struct path path)
{
    while (is_own(follower, path.rva) &&
           g_hash_table_add(follower->seen, GUINT_TO_POINTER(path.rva)) &&
           follow_instruction(follower, &path)) {
    }
}

struct flow flow_follow(const struct pe_image *image, uint32_t start, uint32_t query,
                        flow_boundary *is_foreign, const void *context)
{
    const struct pe_section *section = pe_image_section(image, start);
    const struct path first = {start, track_start(image->pointer_size), MAX_CASES};
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(struct path));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct follower follower = {
        .start = start,
        .limit = MIN(section->rva + pe_section_size(section), start + FLOW_MAX_SIZE),
        .query = query,
        .is_foreign = is_foreign,
        .context = context,
        .paths = paths,
        .seen = seen,
        .flow = {.is_balanced = true, .at_query = first.track.state},
        .is_code = true,
    };

    code_reader_init(&follower.reader, image);
    g_array_append_val(paths, first);
    for (size_t i = 0; i < paths->len && follower.is_code; i++) {
        follow_path(&follower, g_array_index(paths, struct path, i));
    }
    follower.flow.is_balanced &=
        (follower.leaves || follower.flow.jumps_through_pointer || follower.calls_with_frame) &&
        (follower.flow.habits & UNBALANCED_HABITS) == 0;
    if (follower.calls) {
        follower.flow.habits &= ~(unsigned)FLOW_LOOKS_AT_HANDLERS;
    }
    if (!follower.is_code) {
        follower.flow.size = 0;
    }
    return follower.flow;
}
