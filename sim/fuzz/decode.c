/* The decode target: cores/x86's decoder against Zydis. */
#include <inttypes.h>

#include "sim/fuzz/any_code.h"
#include "sim/fuzz/decode_facts.h"
#include "sim/fuzz/fuzz.h"

enum {
    UNDEFINED_ONE_IN = 16 /* the share of cases that need not be instructions */
};

/* An instruction that changes the flow counts under that, and not under its map. */
static const char *const flow_names[] = {
    [X86_FLOW_NEXT] = "next",
    [X86_FLOW_JUMP] = "jump",
    [X86_FLOW_BRANCH] = "branch",
    [X86_FLOW_LOOP] = "loop",
    [X86_FLOW_CALL] = "call",
    [X86_FLOW_JUMP_INDIRECT] = "indirect jump",
    [X86_FLOW_CALL_INDIRECT] = "indirect call",
    [X86_FLOW_RETURN] = "return",
    [X86_FLOW_FAR] = "far transfer",
    [X86_FLOW_TRAP] = "trap",
};

struct decode {
    enum architecture arch;
    ZydisDecoder zydis;
    uint8_t *scratch;
    struct decode_facts ours, theirs; /* of the last case */
    /* Without a memory operand, and with one. */
    struct coverage_form *by_space[CODE_SPACE_COUNT][2];
    struct coverage_form *by_flow[COUNT_OF(flow_names)];
    struct coverage_form *too_long;
    uint64_t undefined;
    bool has_seen[ZYDIS_MNEMONIC_MAX_VALUE + 1];
};

static void *decode_open(enum architecture arch, struct coverage *coverage, GError **error)
{
    struct decode *self = g_new0(struct decode, 1);

    self->arch = arch;
    self->scratch = g_malloc(X86_MAX_LENGTH);
    zydis_init(&self->zydis, arch);
    for (size_t i = 0; i < CODE_SPACE_COUNT; i++) {
        self->by_space[i][false] = coverage_form(coverage, "%s", code_spaces[i].name);
        self->by_space[i][true] = coverage_form(coverage, "%s with memory", code_spaces[i].name);
    }
    for (size_t i = X86_FLOW_NEXT + 1; i < COUNT_OF(flow_names); i++) {
        self->by_flow[i] = coverage_form(coverage, "%s", flow_names[i]);
    }
    self->too_long = coverage_form(coverage, "too long");
    return self;
}

static void decode_close(void *context)
{
    struct decode *self = context;

    g_free(self->scratch);
    g_free(self);
}

static void decode_generate(void *context, uint64_t seed, uint64_t index, void *item)
{
    const struct decode *self = context;
    struct random random = random_for(seed, index);
    struct code *code = item;

    *code = random_one_in(&random, UNDEFINED_ONE_IN)
                ? code_generate_shape(self->arch, &random)
                : code_generate_defined(self->arch, &self->zydis, &random);
}

/* ---- Checking ---- */

static bool differs(const struct decode *self, enum decode_fact fact)
{
    return self->theirs.values[fact] != FACT_UNKNOWN &&
           self->theirs.values[fact] != self->ours.values[fact];
}

static void count_instruction(struct decode *self, const ZydisDecodedInstruction *insn)
{
    const int64_t *facts = self->theirs.values;
    const bool has_memory = facts[FACT_MODRM_SIZE] != 0 && insn->raw.modrm.mod != 3;

    self->has_seen[insn->mnemonic] = true;
    if (facts[FACT_FLOW] != X86_FLOW_NEXT) {
        self->by_flow[facts[FACT_FLOW]]->cases++;
        return;
    }
    for (size_t i = 0; i < CODE_SPACE_COUNT; i++) {
        if (code_spaces[i].encoding == insn->encoding && code_spaces[i].map == facts[FACT_MAP]) {
            self->by_space[i][has_memory]->cases++;
        }
    }
}

static bool agrees(struct decode *self, const struct code *code)
{
    ZydisDecodedInstruction insn;

    facts_from_decoder(code, arch_mode(self->arch), self->scratch, &self->ours);
    if (facts_from_zydis(code, &self->zydis, &insn, &self->theirs)) {
        count_instruction(self, &insn);
    } else if (self->theirs.values[FACT_STATUS] == X86_INVALID) {
        self->too_long->cases++;
    } else {
        self->undefined++;
    }
    for (enum decode_fact fact = 0; fact < FACT_COUNT; fact++) {
        if (differs(self, fact)) {
            return false;
        }
    }
    return true;
}

static bool decode_check(void *context, const void *items, size_t count, size_t *passed,
                         GError **error)
{
    const struct code *codes = items;

    for (*passed = 0; *passed < count && agrees(context, &codes[*passed]);) {
        ++*passed;
    }
    return true;
}

static bool decode_simplify(void *context, void *item, unsigned step)
{
    if (step < CODE_SIMPLIFICATIONS) {
        code_simplify(item, step);
    }
    return step < CODE_SIMPLIFICATIONS;
}

/* ---- Showing ---- */

static char *fact_text(enum decode_fact fact, int64_t value)
{
    static const char *const statuses[] = {"ok", "truncated", "invalid"};
    static const char *const segments[] = {"es", "cs", "ss", "ds", "fs", "gs", "none"};

    if (value == FACT_UNKNOWN) {
        return g_strdup("-");
    }
    switch (fact) {
    case FACT_STATUS:
    case FACT_STATUS_WHEN_ALONE:
    case FACT_STATUS_WHEN_CUT:
        return g_strdup(statuses[value]);
    case FACT_SEGMENT:
        return g_strdup(segments[value]);
    case FACT_FLOW:
        return g_strdup(flow_names[value]);
    case FACT_OPCODE:
    case FACT_REX:
    case FACT_REPEAT:
        return g_strdup_printf("%#" PRIx64, value);
    default:
        return g_strdup_printf("%" PRId64, value);
    }
}

/* As far as either decoder read, and all that is not zero. */
static size_t shown_size(const struct decode *self, const struct code *code)
{
    const int64_t longest = MAX(self->ours.values[FACT_LENGTH], self->theirs.values[FACT_LENGTH]);
    size_t size = X86_MAX_LENGTH;

    while (size > (size_t)MAX(longest, 1) && code->bytes[size - 1] == 0) {
        size--;
    }
    return size;
}

static void decode_print(void *context, const void *item, FILE *out)
{
#define FACT_NAME(id, name) name,
    static const char *const names[FACT_COUNT] = {DECODE_FACTS(FACT_NAME)};
    const struct decode *self = context;
    g_autofree char *description = code_describe(item, shown_size(self, item), self->arch, 0);

    fprintf(out, "  %s\n\n  %-30s %-14s %s\n", description, "", "decoder", "Zydis");
    for (enum decode_fact fact = 0; fact < FACT_COUNT; fact++) {
        g_autofree char *ours = fact_text(fact, self->ours.values[fact]);
        g_autofree char *theirs = fact_text(fact, self->theirs.values[fact]);

        fprintf(out, "%c %-30s %-14s %s\n", differs(self, fact) ? '!' : ' ', names[fact], ours,
                theirs);
    }
}

static void decode_encode(void *context, const void *item, GString *text)
{
    code_append_hex(text, item, shown_size(context, item), "");
}

static bool decode_parse(void *context, const char *text, void *item, GError **error)
{
    return code_parse_hex(text, item, sizeof(struct code), error) != 0;
}

static void decode_summarize(void *context, FILE *out)
{
    const struct decode *self = context;
    unsigned mnemonics = 0;

    for (size_t i = 0; i < COUNT_OF(self->has_seen); i++) {
        mnemonics += self->has_seen[i];
    }
    fprintf(out, "  mnemonics: %u\n", mnemonics);
    fprintf(out, "  undefined encodings, which only have to be survived: %" PRIu64 "\n",
            self->undefined);
}

const struct fuzz_target fuzz_decode = {
    .name = "decode",
    .case_size = sizeof(struct code),
    .batch_size = 1024,
    .default_cases = 1000000,
    .open = decode_open,
    .close = decode_close,
    .generate = decode_generate,
    .check = decode_check,
    .simplify = decode_simplify,
    .print = decode_print,
    .encode = decode_encode,
    .parse = decode_parse,
    .summarize = decode_summarize,
};
