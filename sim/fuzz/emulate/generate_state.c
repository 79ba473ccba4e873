/* States: edge values in all that an instruction reads, and its memory operands aimed. */
#include "sim/fuzz/emulate/generate.h"

#define FIRST_NON_CANONICAL (1ULL << 47)

enum {
    ATTEMPTS = 16, /* at a state without an obstacle */
    NEAR = 24,     /* bytes on either side of a boundary */
};

/* Values that are often the same as the last, or next to it, so that comparisons come out close. */
struct values {
    struct random random;
    uint64_t last;
};

static uint64_t next_value(struct values *values)
{
    static const uint64_t steps[] = {0, 0, 1, UINT64_MAX};
    struct random *random = &values->random;

    values->last =
        random_one_in(random, 4) ? values->last + RANDOM_PICK(random, steps) : random_edge(random);
    return values->last;
}

uint64_t generate_address(enum architecture arch, struct random *random, unsigned size)
{
    static const uint64_t boundaries[] = {
        WORLD_DATA, WORLD_CONSTANTS,     WORLD_CONSTANTS,      WORLD_DATA_END,
        0,          FIRST_NON_CANONICAL, -FIRST_NON_CANONICAL,
    };
    const unsigned choice = random_below(random, 64);
    uint64_t address = WORLD_DATA + random_below(random, SANDBOX_PAGE_SIZE);

    if (choice < 5) {
        const uint64_t boundary = RANDOM_PICK(random, boundaries);

        address = boundary - NEAR + random_below(random, 2 * (size_t)NEAR);
    } else if (choice == 5) {
        address += SANDBOX_PAGE_SIZE;
    } else if (choice == 6) {
        address = random_edge(random);
    }
    /* Most of the instructions that have 16 bytes for an operand fault unless it is aligned. */
    const bool is_aligned = !random_one_in(random, size == X86_XMM_SIZE ? 8 : 2);

    return world_wrap(arch, is_aligned ? address - address % size : address);
}

/* An address is linear in each register. The bits above the address size stay as they are. */
static void aim(const struct subject *subject, const struct subject_access *access, uint64_t target,
                struct sandbox_state *state)
{
    const uint8_t number = access->base != SUBJECT_NO_REGISTER ? access->base : access->index;

    if (number == SUBJECT_NO_REGISTER) {
        return;
    }
    const uint64_t factor =
        (number == access->base) + (number == access->index ? access->scale : 0U);

    state->general[number] &= ~access->mask;
    state->general[number] |=
        ((target - subject_address(subject, access, state)) & access->mask) / factor;
}

/* A string instruction gets a run of one value, so that repe and repne both have work to do. */
static void fill(const struct subject *subject, const struct subject_access *access,
                 struct values *values, const struct sandbox_state *state,
                 struct sandbox_store *store)
{
    const bool is_string = subject->insn.meta.category == ZYDIS_CATEGORY_STRINGOP;
    const unsigned step = MIN(access->size, sizeof(uint64_t));
    const unsigned size = is_string ? SANDBOX_STORE_SIZE : access->size;
    const uint64_t address = subject_address(subject, access, state) -
                             (is_string && (state->flags & X86_DF) ? size - step : 0);

    if (!world_allows(address, true)) {
        return;
    }
    store->address = address;
    store->size = MIN(size, WORLD_CONSTANTS - address);
    for (unsigned at = 0; at < store->size; at += step) {
        const bool is_same = is_string && !random_one_in(&values->random, 6);
        const uint64_t value = is_same ? state->general[X86_RAX] : next_value(values);

        memcpy(store->bytes + at, &value, MIN(step, store->size - at));
    }
}

/* Sets rdx:rax, or ax for an operand of one byte, from halves of `bits` bits. */
static void set_pair(struct sandbox_state *state, unsigned bits, unsigned __int128 value)
{
    const size_t size = bits / 8;

    memcpy(&state->general[X86_RAX], &value, MAX(size, 2));
    if (size > 1) {
        memcpy(&state->general[X86_RDX], (const uint8_t *)&value + size, size);
    }
}

/* Random dividends nearly always overflow. This one gives a quotient at an edge. */
static void choose_dividend(const struct subject *subject, struct values *values,
                            struct emulate_case *item)
{
    const ZydisDecodedOperand *operand = &subject->operands[0];
    const bool is_signed = subject->insn.mnemonic == ZYDIS_MNEMONIC_IDIV;
    const unsigned spare = 64U - operand->size;
    uint64_t factors[] = {next_value(values), load64(item->stores[0].bytes)};
    unsigned __int128 product = 1;

    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        const ZydisRegister name = operand->reg.value;
        const bool is_high = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;

        factors[1] = item->state.general[zydis_register(name)] >> (is_high ? 8 : 0);
    }
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        const uint64_t top = factors[i] << spare;

        product *= is_signed ? (unsigned __int128)((int64_t)top >> spare) : top >> spare;
    }
    set_pair(&item->state, operand->size, product + random_below(&values->random, 5) - 2);
}

/* What chance would seldom bring about. */
static void relate_operands(const struct subject *subject, struct values *values,
                            struct emulate_case *item)
{
    unsigned __int128 pair = 0;

    switch (subject->insn.mnemonic) {
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
        choose_dividend(subject, values, item);
        break;
    case ZYDIS_MNEMONIC_CMPXCHG8B:
    case ZYDIS_MNEMONIC_CMPXCHG16B:
        memcpy(&pair, item->stores[0].bytes, sizeof(pair));
        pair ^= (unsigned __int128)random_one_in(&values->random, 2)
                << 4 * subject->accesses[0].size;
        set_pair(&item->state, 4U * subject->accesses[0].size, pair);
        break;
    default:
        break;
    }
}

static void fill_register(enum architecture arch, ZydisRegister name, struct values *values,
                          struct sandbox_state *state)
{
    const uint8_t number = zydis_register(name);

    if (number != SUBJECT_NO_REGISTER) {
        state->general[number] = world_wrap(arch, next_value(values));
    } else if (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_XMM15) {
        state->xmm[name - ZYDIS_REGISTER_XMM0][0] = next_value(values);
        state->xmm[name - ZYDIS_REGISTER_XMM0][1] = next_value(values);
    }
}

static void make_state(const struct generator *generator, struct values *values,
                       struct emulate_case *item)
{
    const struct subject *subject = &generator->subject;
    struct random *random = &values->random;
    struct sandbox_state *state = &item->state;

    *item = (struct emulate_case){.state = generator->state, .code = subject->code};
    state->flags = (random_next(random) & CASE_FREE_FLAGS) | CASE_FIXED_FLAGS;
    for (size_t i = 0; i < subject->insn.operand_count; i++) {
        const ZydisDecodedOperand *operand = &subject->operands[i];

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            fill_register(subject->arch, operand->reg.value, values, state);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            fill_register(subject->arch, operand->mem.base, values, state);
            fill_register(subject->arch, operand->mem.index, values, state);
        }
    }
    if (subject->is_repeated && !random_one_in(random, 64)) {
        state->general[X86_RCX] &= ~subject->accesses[0].mask;
        state->general[X86_RCX] |= random_below(random, random_one_in(random, 8) ? 80 : 6);
    }
    for (size_t i = 0; i < subject->access_count; i++) {
        const struct subject_access *access = &subject->accesses[i];

        aim(subject, access, generate_address(subject->arch, random, access->size), state);
    }
    for (size_t i = 0; i < subject->access_count; i++) {
        fill(subject, &subject->accesses[i], values, state, &item->stores[i]);
    }
    if (random_one_in(random, 2)) {
        relate_operands(subject, values, item);
    }
}

bool generate_state(const struct generator *generator, struct random random,
                    struct emulate_case *item)
{
    struct values values = {.random = random};

    for (unsigned i = 0; i < ATTEMPTS; i++) {
        make_state(generator, &values, item);
        if (!subject_obstacle(&generator->subject, &item->state)) {
            return true;
        }
    }
    return false;
}

void generate_registers(enum architecture arch, struct random *random, struct sandbox_state *state)
{
    for (unsigned i = 0; i < arch_register_count(arch); i++) {
        state->general[i] = world_wrap(arch, random_next(random));
        random_fill(random, (uint8_t *)state->xmm[i], sizeof(state->xmm[i]));
    }
}

static void start_group(struct generator *generator, uint64_t seed, uint64_t group)
{
    const enum architecture arch = generator->subject.arch;
    struct random random = random_for(~seed, group);
    struct sandbox_state *state = &generator->state;

    generator->has_instruction = true;
    generator->seed = seed;
    generator->group = group;
    generate_registers(arch, &random, state);
    do {
        /* Half are in the first area, from which a RIP-relative operand reaches the data. */
        state->ip = world_code_area(
            arch, random_one_in(&random, 2) ? 0 : random_below(&random, WORLD_CODE_AREAS));
        state->ip += random_below(&random, WORLD_CODE_SIZE - SANDBOX_STORE_SIZE);
        generate_instruction(&generator->subject, &random, state->ip);
    } while (!generate_state(generator, random, &generator->spare));
}

void generate_case(struct generator *generator, uint64_t seed, uint64_t index,
                   struct emulate_case *item)
{
    const uint64_t group = index / GENERATE_STATES;

    if (!generator->has_instruction || generator->seed != seed || generator->group != group) {
        start_group(generator, seed, group);
    }
    if (!generate_state(generator, random_for(seed, index), item)) {
        *item = generator->spare;
    }
}
