/* The patch target: functions that cores/patch has diverted, against the same ones left alone. */
#include <inttypes.h>

#include "sim/fuzz/fuzz.h"
#include "sim/fuzz/patch/generate.h"
#include "sim/fuzz/patch/judge.h"

/* What a moved instruction is. Those from KIND_OPERAND on are RIP-relative. */
enum kind {
    KIND_PLAIN,
    KIND_JUMP,
    KIND_BRANCH,
    KIND_LOOP,
    KIND_CALL,
    KIND_INDIRECT_JUMP,
    KIND_INDIRECT_CALL,
    KIND_RETURN,
    KIND_OPERAND,
    KIND_VECTOR_OPERAND,
    KIND_STACK_OPERAND,
    KIND_JUMP_OPERAND,
    KIND_CALL_OPERAND,
    KIND_COUNT,
};

static const char *const kind_names[KIND_COUNT] = {
    [KIND_PLAIN] = "plain instruction",
    [KIND_JUMP] = "jump",
    [KIND_BRANCH] = "branch",
    [KIND_LOOP] = "loop",
    [KIND_CALL] = "call",
    [KIND_INDIRECT_JUMP] = "indirect jump",
    [KIND_INDIRECT_CALL] = "indirect call",
    [KIND_RETURN] = "return",
    [KIND_OPERAND] = "RIP-relative operand",
    [KIND_VECTOR_OPERAND] = "RIP-relative VEX or EVEX",
    [KIND_STACK_OPERAND] = "RIP-relative push or pop",
    [KIND_JUMP_OPERAND] = "RIP-relative jump",
    [KIND_CALL_OPERAND] = "RIP-relative call",
};

enum shape {
    SHAPE_DIRECT,
    SHAPE_OWN_PADDING,
    SHAPE_OTHER_PADDING,
    SHAPE_COUNT,
};

static const char *const shape_names[SHAPE_COUNT] = {
    [SHAPE_DIRECT] = "direct patch",
    [SHAPE_OWN_PADDING] = "hotpatch",
    [SHAPE_OTHER_PADDING] = "hotpatch, other padding",
};

struct patch_fuzzer {
    enum architecture arch;
    struct judge *judge;
    struct generator generator;

    /* Of the last case. */
    struct subject focus;
    struct function function;
    enum patch_status status;
    enum verdict verdict;

    struct coverage_form *kinds[KIND_COUNT][2]; /* near, and far */
    struct coverage_form *shapes[SHAPE_COUNT][2];
    uint64_t refusals[PATCH_STATUS_COUNT];
    uint64_t compared;
    uint64_t open;
};

static void *patch_open(enum architecture arch, struct coverage *coverage, GError **error)
{
    struct judge *judge = judge_open(arch, error);

    if (!judge) {
        return NULL;
    }
    struct patch_fuzzer *self = g_new0(struct patch_fuzzer, 1);

    self->arch = arch;
    self->judge = judge;
    subject_init(&self->generator.subject, arch, x86_native_features());
    subject_init(&self->focus, arch, x86_native_features());
    for (int is_far = false; is_far <= (arch == ARCH_X64); is_far++) {
        const char *prefix = is_far ? "far " : "";

        for (size_t i = 0; i < (arch == ARCH_X64 ? KIND_COUNT : KIND_OPERAND); i++) {
            self->kinds[i][is_far] = coverage_form(coverage, "%s%s", prefix, kind_names[i]);
        }
        for (size_t i = 0; i < SHAPE_COUNT; i++) {
            self->shapes[i][is_far] = coverage_form(coverage, "%s%s", prefix, shape_names[i]);
        }
    }
    return self;
}

static void patch_close(void *context)
{
    struct patch_fuzzer *self = context;

    judge_close(self->judge);
    g_free(self);
}

static void patch_generate(void *context, uint64_t seed, uint64_t index, void *item)
{
    struct patch_fuzzer *self = context;

    patch_case_generate(&self->generator, random_for(seed, index), item);
}

/* ---- Checking ---- */

static enum kind kind_of(const ZydisDecodedInstruction *insn)
{
    const bool is_direct = insn->raw.imm[0].is_relative;
    const bool has_operand = !is_direct && (insn->attributes & ZYDIS_ATTRIB_IS_RELATIVE) &&
                             insn->machine_mode == ZYDIS_MACHINE_MODE_LONG_64;
    const enum kind indirect_jump = has_operand ? KIND_JUMP_OPERAND : KIND_INDIRECT_JUMP;
    const enum kind indirect_call = has_operand ? KIND_CALL_OPERAND : KIND_INDIRECT_CALL;

    switch (insn->meta.category) {
    case ZYDIS_CATEGORY_UNCOND_BR:
        return is_direct ? KIND_JUMP : indirect_jump;
    case ZYDIS_CATEGORY_CALL:
        return is_direct ? KIND_CALL : indirect_call;
    case ZYDIS_CATEGORY_COND_BR:
        return insn->opcode >= 0xe0 ? KIND_LOOP : KIND_BRANCH;
    case ZYDIS_CATEGORY_RET:
        return KIND_RETURN;
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
        return has_operand ? KIND_STACK_OPERAND : KIND_PLAIN;
    default:
        if (!has_operand) {
            return KIND_PLAIN;
        }
        return insn->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ? KIND_OPERAND
                                                                   : KIND_VECTOR_OPERAND;
    }
}

static void count(struct coverage_form *form, bool is_fault)
{
    form->cases++;
    form->faults += is_fault;
}

static void count_compared(struct patch_fuzzer *self, const struct patch_case *item)
{
    const struct function *function = &self->function;
    const struct patch_site *site = &function->site;
    const uint64_t address = function_address(function);
    const bool is_fault = judge_saw_fault(self->judge);
    const enum shape hotpatch = patch_far_return_address(site, address) == address
                                    ? SHAPE_OWN_PADDING
                                    : SHAPE_OTHER_PADDING;

    self->compared++;
    count(self->shapes[site->is_hotpatch ? hotpatch : SHAPE_DIRECT][function->is_far], is_fault);
    if (item->focus.state.ip - address < site->displaced) {
        count(self->kinds[kind_of(&self->focus.insn)][function->is_far], is_fault);
    }
}

static const char *build(struct patch_fuzzer *self, const struct patch_case *item)
{
    subject_set(&self->focus, &item->focus.code);
    return function_build(&self->function, &self->focus, item);
}

static bool patch_check(void *context, const void *item, size_t count, size_t *passed,
                        GError **error)
{
    struct patch_fuzzer *self = context;
    bool is_planned = false;

    *passed = count;
    if (build(self, item)) {
        return true; /* Only shrinking makes such a case. */
    }
    self->status = function_patch(&self->function, item, &is_planned);
    if (self->status != PATCH_OK) {
        /* The planner does not know the distance. All else that it accepts has to work. */
        const bool is_excused = !is_planned || self->status == PATCH_OUT_OF_REACH;

        self->refusals[self->status]++;
        self->verdict = is_excused ? VERDICT_OPEN : VERDICT_DIFFERENT;
    } else if (!judge_run(self->judge, &self->function, &self->focus, item, &self->verdict,
                          error)) {
        return false;
    } else if (self->verdict == VERDICT_OPEN) {
        self->open++;
    } else {
        count_compared(self, item);
    }
    *passed = self->verdict == VERDICT_DIFFERENT ? 0 : count;
    return true;
}

static bool patch_simplify(void *context, void *item, unsigned step)
{
    const struct patch_fuzzer *self = context;

    return patch_case_simplify(self->arch, item, step);
}

/* ---- Showing ---- */

static void patch_print(void *context, const void *item, FILE *out)
{
    const struct patch_fuzzer *self = context;

    function_print(&self->function, self->status == PATCH_OK, out);
    if (self->status != PATCH_OK) {
        fprintf(out, "\n%s: %s\n",
                self->verdict == VERDICT_DIFFERENT ? "! Planned, and then refused" : "  Refused",
                patch_status_text(self->status));
    } else if (self->verdict == VERDICT_OPEN) {
        fputs("\n  Not compared: two runs without the patch do not end alike.\n", out);
    } else {
        fputc('\n', out);
        judge_print(self->judge, &self->function, item, out);
    }
}

static void patch_encode(void *context, const void *item, GString *text)
{
    const struct patch_fuzzer *self = context;

    patch_case_encode(&self->focus, item, text);
}

static bool patch_parse(void *context, const char *text, void *item, GError **error)
{
    struct patch_fuzzer *self = context;

    if (!patch_case_parse(self->arch, text, item, error)) {
        return false;
    }
    const char *obstacle = build(self, item);

    return !obstacle || refuse(error, "the case cannot be compared: %s", obstacle);
}

static void patch_summarize(void *context, FILE *out)
{
    const struct patch_fuzzer *self = context;

    fprintf(out, "  patched and compared: %" PRIu64 "\n", self->compared);
    fprintf(out, "  not compared, since two unpatched runs differ: %" PRIu64 "\n", self->open);
    for (enum patch_status status = 0; status < PATCH_STATUS_COUNT; status++) {
        if (self->refusals[status]) {
            fprintf(out, "  refused, since %s: %" PRIu64 "\n", patch_status_text(status),
                    self->refusals[status]);
        }
    }
}

const struct fuzz_target fuzz_patch = {
    .name = "patch",
    .case_size = sizeof(struct patch_case),
    .batch_size = 1,
    .default_cases = 100000,
    .open = patch_open,
    .close = patch_close,
    .generate = patch_generate,
    .check = patch_check,
    .simplify = patch_simplify,
    .print = patch_print,
    .encode = patch_encode,
    .parse = patch_parse,
    .summarize = patch_summarize,
};
