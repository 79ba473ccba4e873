#include "sim/inspect/inputs.h"

#include "cores/log/event.h"
#include "sim/inspect/path.h"

enum {
    MAX_CALL_DEPTH = 64,
    MAX_STACK_WORDS = 256,
    HOME_WORDS = 4,
    ARGUMENT_BITS = (1 << INPUT_REGISTERS_X64) - 1,
    EAX_BIT = 1 << INPUT_REGISTERS_X64,
    SEEN_BIT = EAX_BIT << 1,
};

/* A set of registers has a bit for each argument register, in their order, and EAX_BIT. */
struct summary {
    unsigned read;
    unsigned maybe_read;
    struct inputs inputs;
};

struct trail {
    struct path path;
    unsigned intact; /* the registers that still hold what the caller left */
};

struct search {
    struct module *module;
    const struct function *function;
    struct code_reader reader;
    GArray *trails;
    struct summary summary;
    unsigned depth;
};

static struct summary summarize(struct module *module, const struct function *function,
                                unsigned depth);

static bool is_x86(const struct search *search)
{
    return search->module->arch == ARCH_X86;
}

static unsigned bit_of(const struct search *search, ZydisRegister name)
{
    static const unsigned bits[X86_REGISTER_COUNT + 1] = {
        [X86_RCX] = 1, [X86_RDX] = 2, [X86_R8] = 4, [X86_R9] = 8, [X86_RAX] = EAX_BIT};

    return bits[zydis_register(name)] & (is_x86(search) ? ~0U : ARGUMENT_BITS);
}

/* As in `xor ecx, ecx`, `sbb ecx, ecx`, `or ecx, -1` and `and ecx, 0`. */
static bool ignores_old_value(const struct decoded_insn *insn)
{
    const ZydisDecodedOperand *source = &insn->operands[1];
    const bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_SBB:
        return source->type == ZYDIS_OPERAND_TYPE_REGISTER &&
               insn->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               source->reg.value == insn->operands[0].reg.value;
    case ZYDIS_MNEMONIC_OR:
        return is_constant && source->imm.value.s == -1;
    case ZYDIS_MNEMONIC_AND:
        return is_constant && source->imm.value.s == 0;
    default:
        return false;
    }
}

/* Another register may point among the locals, or step through variable arguments. */
static void note_stack_read(struct search *search, const struct track *track,
                            const ZydisDecodedOperand *operand)
{
    const unsigned base = zydis_register(operand->mem.base);
    const int32_t above = track_above_memory(track, operand);
    const int32_t first = track->word * (is_x86(search) ? 1 : 1 + HOME_WORDS);
    struct inputs *inputs = &search->summary.inputs;

    if (above == FLOW_UNKNOWN) {
        inputs->may_read_more_stack |=
            base == X86_RSP && is_x86(search) && track->state.above[X86_RBP] == FLOW_UNKNOWN;
        return;
    }
    const int32_t word = (-above - first) / track->word;
    if (-above < first || word >= MAX_STACK_WORDS ||
        (base != X86_RSP && base != X86_RBP && track->state.above[base] != 0)) {
        return;
    }
    const int32_t end = -above - first + MAX(operand->size / CHAR_BIT, 1);
    const uint32_t bit = word < LOG_MAX_ARGUMENTS ? 1U << word : 0;

    inputs->stack = MAX(inputs->stack, (unsigned)((end + track->word - 1) / track->word));
    if (end - word * track->word <= (int32_t)sizeof(uint32_t)) {
        inputs->narrow_words |= bit;
    } else {
        inputs->wide_words |= bit;
    }
}

/* Compilers push eax or ecx only to make room, and a variadic x64 function stores all four. */
static bool may_be_idle(const struct search *search, const struct track *track,
                        const struct decoded_insn *insn)
{
    const ZydisDecodedOperand *first = &insn->operands[0];

    if (insn->info.mnemonic == ZYDIS_MNEMONIC_PUSH && first->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        return zydis_register(first->reg.value) <= X86_RCX;
    }
    const int32_t above = track_above_memory(track, first);
    return !is_x86(search) && insn->info.mnemonic == ZYDIS_MNEMONIC_MOV && above < 0 &&
           above >= -HOME_WORDS * track->word;
}

static void note_operands(struct search *search, struct trail *trail,
                          const struct decoded_insn *insn)
{
    unsigned read = 0;
    unsigned written = 0;

    for (size_t i = 0; i < insn->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        const bool is_read = operand->actions & ZYDIS_OPERAND_ACTION_READ;

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            const unsigned bit = bit_of(search, operand->reg.value);

            read |= is_read && !ignores_old_value(insn) ? bit : 0;
            written |= operand->actions & ZYDIS_OPERAND_ACTION_WRITE ? bit : 0;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            read |= bit_of(search, operand->mem.base) | bit_of(search, operand->mem.index);
            if (is_read) {
                note_stack_read(search, &trail->path.track, operand);
            }
        }
    }
    search->summary.maybe_read |= read & trail->intact;
    search->summary.read |=
        may_be_idle(search, &trail->path.track, insn) ? 0 : read & trail->intact;
    trail->intact &= ~written;
}

static const struct function *owner_of(const struct search *search, uint32_t rva)
{
    return function_table_find(module_functions(search->module), &search->module->pe, rva);
}

/* The trail calls or jumps to other code, which reads what is still intact. */
static void hand_over(struct search *search, const struct trail *trail,
                      const struct decoded_insn *insn)
{
    const uint32_t target = target_of(&trail->path, insn);
    const struct function *callee = is_direct(insn) ? owner_of(search, target) : NULL;
    const bool is_jump = insn->info.meta.category != ZYDIS_CATEGORY_CALL;
    struct summary *own = &search->summary;

    if (!callee || callee->rva != target || search->depth >= MAX_CALL_DEPTH) {
        own->maybe_read |= trail->intact;
        own->inputs.may_read_more_stack |= is_jump;
        return;
    }
    if (!is_jump && trail->intact == 0) {
        return;
    }
    const struct summary other = summarize(search->module, callee, search->depth + 1);

    own->read |= other.read & trail->intact;
    own->maybe_read |= other.maybe_read & trail->intact;
    if (is_jump && trail->path.track.state.above[X86_RSP] == 0) {
        own->inputs.stack = MAX(own->inputs.stack, other.inputs.stack);
        own->inputs.narrow_words |= other.inputs.narrow_words;
        own->inputs.wide_words |= other.inputs.wide_words;
    }
    own->inputs.may_read_more_stack |= is_jump && other.inputs.may_read_more_stack;
}

/* True for x64's call to __chkstk, which `sub rsp, rax` follows. */
static bool is_stack_probe(const struct search *search, struct path path)
{
    struct decoded_insn next;

    return path_decode(&search->reader, &path, &next) && next.info.mnemonic == ZYDIS_MNEMONIC_SUB &&
           next.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           next.operands[1].reg.value == ZYDIS_REGISTER_RAX &&
           next.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           next.operands[0].reg.value == ZYDIS_REGISTER_RSP;
}

/* The helpers that build a function's frame leave its arguments alone. */
static void follow_call(struct search *search, struct trail *trail, const struct decoded_insn *insn)
{
    const unsigned habits = path_call(&search->reader, &trail->path, insn);

    if (!(habits & (FLOW_SETS_CALLERS_FRAME | FLOW_MOVES_CALLERS_STACK)) &&
        !is_stack_probe(search, trail->path)) {
        hand_over(search, trail, insn);
        trail->intact = 0;
    }
}

static void follow_branch(struct search *search, const struct trail *trail,
                          const struct decoded_insn *insn)
{
    struct trail branch = *trail;

    branch.path.rva = target_of(&trail->path, insn);
    if (is_direct(insn) && owner_of(search, branch.path.rva) == search->function) {
        g_array_append_val(search->trails, branch);
    } else {
        hand_over(search, trail, insn);
    }
}

/* Returns false at the end of the trail. */
static bool follow_instruction(struct search *search, struct trail *trail)
{
    struct inputs *inputs = &search->summary.inputs;
    struct decoded_insn insn;

    if (!path_decode(&search->reader, &trail->path, &insn)) {
        search->summary.maybe_read |= trail->intact;
        return false;
    }
    if (insn.info.mnemonic != ZYDIS_MNEMONIC_NOP) {
        note_operands(search, trail, &insn);
    }
    switch (insn.info.meta.category) {
    case ZYDIS_CATEGORY_RET:
        inputs->stack =
            MAX(inputs->stack, is_x86(search) ? popped_by(&insn) / (unsigned)sizeof(uint32_t) : 0);
        return false;
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_COND_BR:
        follow_branch(search, trail, &insn);
        return insn.info.meta.category == ZYDIS_CATEGORY_COND_BR;
    case ZYDIS_CATEGORY_CALL:
        follow_call(search, trail, &insn);
        return true;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        search->summary.maybe_read |= insn.info.mnemonic != ZYDIS_MNEMONIC_INT3 ? trail->intact : 0;
        return true;
    default:
        track_instruction(&trail->path.track, &insn);
        return insn.info.mnemonic != ZYDIS_MNEMONIC_UD2;
    }
}

/* An instruction is looked at again whenever a trail brings it another intact register. */
static bool is_news(GHashTable *seen, const struct trail *trail)
{
    void *key = GUINT_TO_POINTER(trail->path.rva);
    const unsigned before = GPOINTER_TO_UINT(g_hash_table_lookup(seen, key));
    const unsigned after = before | trail->intact | SEEN_BIT;

    g_hash_table_insert(seen, key, GUINT_TO_POINTER(after));
    return after != before;
}

static struct summary summarize(struct module *module, const struct function *function,
                                unsigned depth)
{
    GHashTable *summaries = module_functions(module)->input_summaries;
    struct summary *kept = g_hash_table_lookup(summaries, function);

    if (kept) {
        return *kept;
    }
    /* Until it is complete it is empty, since recursion reads nothing new. */
    kept = g_new0(struct summary, 1);
    g_hash_table_insert(summaries, (void *)function, kept);

    g_autoptr(GArray) trails = g_array_new(FALSE, FALSE, sizeof(struct trail));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct search search = {
        .module = module, .function = function, .trails = trails, .depth = depth};
    const struct trail first = {
        {.rva = function->rva, .track = track_start(module->pe.pointer_size)},
        is_x86(&search) ? EAX_BIT | ((1U << INPUT_REGISTERS_X86) - 1) : ARGUMENT_BITS,
    };

    code_reader_init(&search.reader, &module->pe);
    g_array_append_val(trails, first);
    for (size_t i = 0; i < trails->len; i++) {
        struct trail trail = g_array_index(trails, struct trail, i);

        while (owner_of(&search, trail.path.rva) == function && is_news(seen, &trail) &&
               follow_instruction(&search, &trail)) {
        }
    }
    *kept = search.summary;
    return *kept;
}

static unsigned count_up_to_last(unsigned registers)
{
    return registers & ARGUMENT_BITS ? g_bit_storage(registers & ARGUMENT_BITS) : 0;
}

struct inputs function_inputs(struct module *module, const struct function *function)
{
    const struct summary summary = summarize(module, function, 0);
    struct inputs inputs = summary.inputs;

    inputs.registers = count_up_to_last(summary.read);
    inputs.most_registers = count_up_to_last(summary.maybe_read);
    inputs.reads_eax = summary.read & EAX_BIT;
    return inputs;
}
