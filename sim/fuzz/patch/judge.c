#include "sim/fuzz/patch/judge.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "sim/machine/cpu.h"

/* Unmapped, so a return to one of the caller's words ends in a fault that tells which it was. */
#define FIRST_RETURN_ADDRESS 0x10000

enum {
    LOOP_COUNT = 3,
    LAUNCHER_SIZE = 8, /* before the image */
};

enum pass {
    PASS_PATCHED = SIDE_EMULATOR,
    PASS_PLAIN = SIDE_HOST,
    PASS_DISTURBED = SIDE_UNICORN, /* plain, with other bytes wherever a patch may write */
    PASS_COUNT,
};

struct judge {
    enum architecture arch;
    struct sandbox *sandbox;
    struct world_memory *memory;
    struct trial trial;
    uint8_t fresh_stack[SANDBOX_PAGE_SIZE];
    uint8_t stacks[PASS_COUNT][SANDBOX_PAGE_SIZE]; /* after each pass */
};

struct judge *judge_open(enum architecture arch, GError **error)
{
    static const char *const names[] = {[PASS_PATCHED] = "patched", [PASS_PLAIN] = "unpatched"};
    struct sandbox_region regions[SANDBOX_MAX_REGIONS];
    size_t count = world_regions(arch, regions);

    regions[count++] =
        (struct sandbox_region){CASE_STACK, SANDBOX_PAGE_SIZE, PROT_READ | PROT_WRITE, false};
    struct sandbox *sandbox = sandbox_open(arch, regions, count, error);
    if (!sandbox) {
        return NULL;
    }
    struct judge *judge = g_new0(struct judge, 1);

    judge->arch = arch;
    judge->sandbox = sandbox;
    judge->memory = world_memory_new();
    judge->trial.names = names;
    judge->trial.leeway = (struct leeway){.flags = RFLAGS_RF, .half_register = SUBJECT_NO_REGISTER};
    world_fill(sandbox, judge->memory);
    for (unsigned area = 0; area < WORLD_CODE_AREAS; area++) {
        memset(sandbox_memory(sandbox, world_code_area(arch, area)), OPCODE_INT3, WORLD_CODE_SIZE);
    }
    for (size_t at = 0; at < SANDBOX_PAGE_SIZE; at += arch_pointer_size(arch)) {
        store32(judge->fresh_stack + at, (uint32_t)(FIRST_RETURN_ADDRESS + at));
    }
    judge->fresh_stack[CASE_LOOP_COUNTER - CASE_STACK] = LOOP_COUNT;
    return judge;
}

void judge_close(struct judge *judge)
{
    sandbox_close(judge->sandbox);
    g_aligned_free(judge->memory);
    g_free(judge);
}

/* ---- Running ---- */

/* The sandbox does not set the vector registers' upper parts. Returns where the run starts. */
static uint64_t launch(const struct judge *judge, const struct function *function,
                       const struct subject *focus)
{
    const uint64_t address = function->image_address - LAUNCHER_SIZE;
    struct patch_writer writer = {
        .mode = arch_mode(judge->arch),
        .bytes = sandbox_memory(judge->sandbox, address),
        .capacity = LAUNCHER_SIZE,
        .address = address,
    };

    if (focus->insn.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY) {
        PATCH_WRITE(&writer, 0xc5, 0xf8, 0x77); /* vzeroupper */
    }
    patch_write_jump(&writer, function_address(function));
    return address;
}

static bool run_pass(struct judge *judge, enum pass pass, const struct function *function,
                     const struct function_code *code, GError **error)
{
    uint8_t *image = sandbox_memory(judge->sandbox, function->image_address);
    uint8_t *stub = sandbox_memory(judge->sandbox, function->stub_address);
    uint8_t *stack = sandbox_memory(judge->sandbox, CASE_STACK);

    memcpy(image, code->image, sizeof(code->image));
    memcpy(stub, code->stub, sizeof(code->stub));
    memcpy(stack, judge->fresh_stack, SANDBOX_PAGE_SIZE);
    for (size_t at = 0; pass == PASS_DISTURBED && at < function->stack_pointer - CASE_STACK; at++) {
        stack[at] = (uint8_t)~stack[at];
    }
    if (!sandbox_execute(judge->sandbox, 1, error)) {
        return false;
    }
    judge->trial.results[pass] = sandbox_runs(judge->sandbox)->result;
    memcpy(judge->stacks[pass], stack, SANDBOX_PAGE_SIZE);
    memset(image, OPCODE_INT3, sizeof(code->image));
    memset(stub, OPCODE_INT3, sizeof(code->stub));
    return true;
}

/* ---- Comparing ---- */

/* The patched pass's `size` bytes at its stack pointer, or NULL if they are not in the stack. */
static const uint8_t *top_of_stack(const struct judge *judge, size_t size)
{
    const uint64_t offset = judge->trial.results[PASS_PATCHED].after.general[X86_RSP] - CASE_STACK;

    return range_fits(offset, size, SANDBOX_PAGE_SIZE) ? judge->stacks[PASS_PATCHED] + offset
                                                       : NULL;
}

/* Does to a fault in the stub what cores/patch/move.h says that an unwinder can. */
static void leave_stub(struct judge *judge, const struct function *function,
                       const struct subject *focus, uint64_t focus_address)
{
    const struct sandbox_result *plain = &judge->trial.results[PASS_PLAIN];
    struct sandbox_state *state = &judge->trial.results[PASS_PATCHED].after;
    const uint64_t return_address = focus_address + focus->length;
    const uint8_t *top = top_of_stack(judge, sizeof(struct patch_far_frame));

    if (state->ip - function->stub_address >= FUNCTION_STUB_SIZE ||
        plain->after.ip - function_address(function) >= function->site.displaced) {
        return;
    }
    state->ip = plain->after.ip;
    if (top && load64(top) == FUNCTION_MARKER) {
        struct patch_far_frame frame;

        memcpy(&frame, top, sizeof(frame));
        state->general[X86_RBX] = frame.rbx;
        state->general[X86_RSI] = frame.rsi;
        state->general[X86_RDI] = frame.rdi;
        state->general[X86_RSP] += sizeof(frame);
    }
    /* A return address may have been pushed. A bad target may fault with itself on the stack. */
    const size_t size = focus->insn.operand_width == 16 ? sizeof(uint16_t) : sizeof(uint32_t);
    top = top_of_stack(judge, size);
    if ((focus->is_stepped && plain->vector == VECTOR_GP) ||
        (top && memcmp(top, &return_address, size) == 0)) {
        state->general[X86_RSP] = plain->after.general[X86_RSP];
    }
}

/* A byte counts if it is still in use, and does not come from below the first stack pointer. */
static bool stack_byte_differs(const struct judge *judge, const struct function *function,
                               size_t at)
{
    const uint64_t last = judge->trial.results[PASS_PLAIN].after.general[X86_RSP] - CASE_STACK;
    const uint64_t top = last <= SANDBOX_PAGE_SIZE ? last : function->stack_pointer - CASE_STACK;
    const uint8_t plain = judge->stacks[PASS_PLAIN][at];

    return at >= top && plain != judge->stacks[PASS_PATCHED][at] &&
           plain == judge->stacks[PASS_DISTURBED][at];
}

/* SANDBOX_PAGE_SIZE if there is none. */
static size_t first_stack_difference(const struct judge *judge, const struct function *function)
{
    size_t at = 0;

    while (at < SANDBOX_PAGE_SIZE && !stack_byte_differs(judge, function, at)) {
        at++;
    }
    return at;
}

/* It passes if the function has itself written to the witness. */
static bool stub_has_run(const struct judge *judge, const struct function *function)
{
    const uint64_t expected = patch_far_return_address(&function->site, function_address(function));
    const size_t size = arch_pointer_size(judge->arch);
    const size_t at = FUNCTION_WITNESS - CASE_STACK;

    return memcmp(judge->stacks[PASS_PATCHED] + at, &expected, size) == 0 ||
           memcmp(judge->stacks[PASS_PLAIN] + at, judge->fresh_stack + at, size) != 0 ||
           memchr(judge->stacks[PASS_DISTURBED] + at, 0, size);
}

static enum verdict decide(const struct judge *judge, const struct function *function)
{
    const struct trial *trial = &judge->trial;
    const struct sandbox_result *plain = &trial->results[PASS_PLAIN];

    if (plain->ending > SANDBOX_EXCEPTION ||
        plain->after.ip == function->image_address - LAUNCHER_SIZE ||
        !compare_results(&trial->leeway, &trial->results[PASS_DISTURBED], plain)) {
        return VERDICT_OPEN;
    }
    return compare_results(&trial->leeway, &trial->results[PASS_PATCHED], plain) &&
                   first_stack_difference(judge, function) == SANDBOX_PAGE_SIZE &&
                   stub_has_run(judge, function)
               ? VERDICT_SAME
               : VERDICT_DIFFERENT;
}

bool judge_run(struct judge *judge, const struct function *function, const struct subject *focus,
               const struct patch_case *item, enum verdict *verdict, GError **error)
{
    struct sandbox_run *run = sandbox_runs(judge->sandbox);
    struct function_code disturbed;

    *run = (struct sandbox_run){
        .before = item->focus.state,
        .fs_base = WORLD_FS_BASE,
        .gs_base = WORLD_GS_BASE,
    };
    run->before.ip = launch(judge, function, focus);
    run->before.general[X86_RSP] = function->stack_pointer;
    memcpy(run->stores, item->focus.stores, sizeof(item->focus.stores));
    function_with_other_filler(function, &disturbed);
    if (!run_pass(judge, PASS_PLAIN, function, &function->plain, error) ||
        !run_pass(judge, PASS_PATCHED, function, &function->patched, error) ||
        !run_pass(judge, PASS_DISTURBED, function, &disturbed, error)) {
        return false;
    }
    memset(sandbox_memory(judge->sandbox, run->before.ip), OPCODE_INT3, LAUNCHER_SIZE);
    leave_stub(judge, function, focus, item->focus.state.ip);
    *verdict = decide(judge, function);
    return true;
}

bool judge_saw_fault(const struct judge *judge)
{
    return judge->trial.results[PASS_PLAIN].ending == SANDBOX_EXCEPTION;
}

void judge_print(const struct judge *judge, const struct function *function,
                 const struct patch_case *item, FILE *out)
{
    const size_t at = first_stack_difference(judge, function) & -sizeof(uint64_t);
    struct emulate_case before = item->focus;

    before.state.ip = function_address(function);
    before.state.general[X86_RSP] = function->stack_pointer;
    report_trial(judge->arch, &before, &judge->trial, judge->memory, out);
    if (at < SANDBOX_PAGE_SIZE) {
        fprintf(out, "! [%llx] %-20" PRIx64 " %-20" PRIx64 " %" PRIx64 "\n", CASE_STACK + at,
                load64(judge->fresh_stack + at), load64(judge->stacks[PASS_PATCHED] + at),
                load64(judge->stacks[PASS_PLAIN] + at));
    }
    if (!stub_has_run(judge, function)) {
        fputs("! The stub has not run, or got the wrong return address.\n", out);
    }
}
