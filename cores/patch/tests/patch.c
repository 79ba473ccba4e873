/* Planning. */
#include "cores/patch/plan.h"
#include "cores/tests/test.h"

enum {
    SIZE = 512,
    START = 256,
};

static _Alignas(uint64_t) uint8_t image[SIZE];
static uint8_t marks[SIZE];
static struct patch_site site;
static enum x86_mode mode;

/* One function among other code, with `before` and `after` bytes of padding. */
static void lay_out(size_t before, const uint8_t *code, size_t size, size_t after)
{
    __builtin_memset(image, 0xcc, sizeof(image));
    __builtin_memset(marks, 0, sizeof(marks));
    __builtin_memcpy(image + START, code, size);
    __builtin_memset(marks + START - before, PATCH_MARK_PADDING, before);
    __builtin_memset(marks + START + size, PATCH_MARK_PADDING, after);
    marks[START] = PATCH_MARK_TARGET;
    mode = X86_MODE_64;
}

static enum patch_status plan(bool may_be_running)
{
    return patch_plan(
        &(struct patch_planner){mode, image, marks, SIZE, may_be_running, false, false}, START,
        &site);
}

#define GCC_PROLOGUE BYTES("\x55\x48\x89\xe5\x48\x83\xec\x20\xc3")

static void own_padding_gives_a_hotpatch(void **state)
{
    struct patch patch;

    lay_out(5, BYTES("\x48\x83\xec\x28\x90\xc3"), 0);
    assert_int_equal(plan(true), PATCH_OK);
    assert_true(site.is_hotpatch && site.displaced == 4);
    assert_int_equal(patch_prepare(mode, &site, image + START, 0x1000, 0x2000, &patch), PATCH_OK);
    patch_apply(&patch, image + START);
    assert_memory_equal(image + START - 5, "\xe9\x00\x10\x00\x00\xeb\xf9\xec\x28", 9);
    assert_int_equal(patch_prepare(mode, &site, image + START, 0x1000, 0x2000, &patch),
                     PATCH_CODE_DIFFERS);
}

static void several_instructions_move_only_in_code_that_is_not_running(void **state)
{
    lay_out(0, GCC_PROLOGUE, 0);
    assert_int_equal(plan(true), PATCH_SHORT_FIRST_INSTRUCTION);
    assert_int_equal(plan(false), PATCH_OK);
    assert_true(!site.is_hotpatch && site.displaced == 8);
}

static void a_branch_target_is_never_overwritten(void **state)
{
    lay_out(0, GCC_PROLOGUE, 0);
    marks[START + 4] = PATCH_MARK_TARGET;
    assert_int_equal(plan(false), PATCH_NO_PADDING);

    __builtin_memset(marks + START + 100, PATCH_MARK_PADDING, 5);
    assert_int_equal(plan(false), PATCH_OK);
    assert_true(site.is_hotpatch && site.displaced == 4 && site.island == 98);

    lay_out(16, GCC_PROLOGUE, 16);
    marks[START + 1] = PATCH_MARK_TARGET;
    assert_int_equal(plan(false), PATCH_BRANCH_INTO_PATCH);
}

static void a_short_function_may_use_the_padding_behind_it_once(void **state)
{
    lay_out(0, BYTES("\xc3"), 0);
    assert_int_equal(plan(true), PATCH_NO_ROOM);
    lay_out(0, BYTES("\xc3"), 4);
    assert_int_equal(plan(true), PATCH_OK);
    assert_int_equal(site.displaced, 5);
    assert_int_equal(plan(true), PATCH_NO_ROOM);
}

struct planning_case {
    const uint8_t *code;
    size_t size;
    enum patch_status status;
};

static void what_cannot_move_is_refused_with_its_reason(void **state)
{
    static const struct planning_case cases[] = {
        {BYTES("\xcc\x90"), PATCH_STARTS_WITH_TRAP},
        {BYTES("\xcd\x29"), PATCH_STARTS_WITH_TRAP},
        {BYTES("\xf1\x90"), PATCH_STARTS_WITH_TRAP},
        {BYTES("\x0f\x0b"), PATCH_STARTS_WITH_TRAP},
        {BYTES("\x0f\xb9\xc0"), PATCH_STARTS_WITH_TRAP},
        {BYTES("\x0f\xff\xc0"), PATCH_STARTS_WITH_TRAP},
        {BYTES("\x06\x06"), PATCH_UNDECODABLE},
        {BYTES("\xf0\xeb\x10"), PATCH_UNDECODABLE},       /* lock jmp */
        {BYTES("\xff\x18"), PATCH_IMMOVABLE},             /* call far [rax] */
        {BYTES("\x66\x70\x10"), PATCH_IMMOVABLE},         /* jo, in 16 bits on AMD */
        {BYTES("\x66\xff\x10"), PATCH_IMMOVABLE},         /* call [rax], likewise */
        {BYTES("\xeb\xff\xc0"), PATCH_BRANCH_INTO_PATCH}, /* into its own second byte */
        {BYTES("\x53\xff\x31"), PATCH_CANNOT_UNWIND},     /* push rbx; push [rcx] */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        lay_out(8, cases[i].code, cases[i].size, 8);
        assert_int_equal(plan(false), cases[i].status);
    }
}

#define SUB_RSP "\x48\x83\xec\x28"

/* There is no padding, so a short jump is no way out. */
static void behind_a_change_of_the_stack_only_what_can_unwind_moves(void **state)
{
    static const struct planning_case cases[] = {
        {BYTES(SUB_RSP "\x8b\x04\x0c"), PATCH_NO_PADDING},       /* mov eax, [rsp + rcx] */
        {BYTES(SUB_RSP "\x48\x89\x21"), PATCH_NO_PADDING},       /* mov [rcx], rsp */
        {BYTES(SUB_RSP "\xff\x31"), PATCH_NO_PADDING},           /* push [rcx] */
        {BYTES(SUB_RSP "\xff\x21"), PATCH_NO_PADDING},           /* jmp [rcx] */
        {BYTES("\x53\x8b\x01\x56\x57"), PATCH_NO_PADDING},       /* a load among pushes */
        {BYTES(SUB_RSP "\x8b\x01"), PATCH_OK},                   /* mov eax, [rcx] */
        {BYTES(SUB_RSP "\x83\x21\x01"), PATCH_OK},               /* and dword [rcx], 1 */
        {BYTES(SUB_RSP "\xf7\xf1"), PATCH_OK},                   /* div ecx */
        {BYTES(SUB_RSP "\x8d\x41\x01"), PATCH_OK},               /* lea eax, [rcx + 1] */
        {BYTES(SUB_RSP "\x89\x4c\x24\x30"), PATCH_OK},           /* mov [rsp + 48], ecx */
        {BYTES(SUB_RSP "\x8b\x05\0\1\0\0"), PATCH_OK},           /* mov eax, [rip + 256] */
        {BYTES(SUB_RSP "\x65\x8b\x04\x25\x88\1\0\0"), PATCH_OK}, /* mov eax, gs:[0x188] */
        {BYTES(SUB_RSP "\xff\x51\x08"), PATCH_OK},               /* call [rcx + 8] */
        {BYTES("\x55\x48\x89\xe5\x89\x4d\x10"), PATCH_OK},       /* into a new frame */
        {BYTES("\x48\x8b\xc4\x8b\x01"), PATCH_OK},               /* mov rax, rsp; mov eax, [rcx] */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        lay_out(0, cases[i].code, cases[i].size, 0);
        assert_int_equal(plan(false), cases[i].status);
    }
    lay_out(0, cases[0].code, cases[0].size, PATCH_JUMP_SIZE);
    assert_int_equal(plan(false), PATCH_OK);
    assert_true(site.is_hotpatch && site.displaced == 4);
}

static void nothing_that_may_fault_moves_away_from_its_handler(void **state)
{
    const struct patch_planner planner = {X86_MODE_64, image, marks, SIZE, false, true, false};

    lay_out(8, BYTES("\x8b\x01\xc3"), 8); /* mov eax, [rcx] */
    assert_int_equal(patch_plan(&planner, START, &site), PATCH_CANNOT_UNWIND);
    lay_out(8, BYTES("\x48\x89\x5c\x24\x08\xc3"), 8); /* mov [rsp + 8], rbx */
    assert_int_equal(patch_plan(&planner, START, &site), PATCH_OK);
}

static void what_cannot_run_far_away_is_refused_only_there(void **state)
{
    const struct patch_planner planner = {X86_MODE_64, image, marks, SIZE, false, false, true};

    lay_out(8, BYTES("\x66\xff\x35\0\1\0\0"), 8); /* push word [rip + 256] */
    assert_int_equal(patch_plan(&planner, START, &site), PATCH_OUT_OF_REACH);
    assert_int_equal(plan(false), PATCH_OK);
}

static void a_far_patch_calls_its_gateway(void **state)
{
    const uint64_t address = 0xfffff80000001000;
    struct patch patch;

    lay_out(5, BYTES(SUB_RSP "\xc3"), 0);
    assert_int_equal(plan(true), PATCH_OK);
    assert_int_equal(
        patch_prepare(mode, &site, image + START, address, address + 0x80000000, &patch),
        PATCH_OUT_OF_REACH);
    assert_int_equal(patch_prepare_far(&site, image + START, address, address + 0xff2, &patch),
                     PATCH_OK);
    patch_apply(&patch, image + START);
    assert_memory_equal(image + START - 5, "\xe8\xf2\x0f\x00\x00\xeb\xf9\xec\x28", 9);
    assert_int_equal(patch_far_return_address(&site, address), address);
}

static void an_x86_hotpatch_displaces_only_its_no_op(void **state)
{
    struct patch patch;

    lay_out(5, BYTES("\x8b\xff\x55\x8b\xec\x5d\xc2\x08\x00"), 0);
    mode = X86_MODE_32;
    assert_int_equal(plan(true), PATCH_OK);
    assert_true(site.is_hotpatch && site.displaced == 2);
    assert_int_equal(patch_prepare(mode, &site, image + START, 0x1000, 0xf0001000, &patch),
                     PATCH_OK);
    patch_apply(&patch, image + START);
    assert_memory_equal(image + START - 5, "\xe9\x00\x00\x00\xf0\xeb\xf9\x55", 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_padding_gives_a_hotpatch),
        cmocka_unit_test(several_instructions_move_only_in_code_that_is_not_running),
        cmocka_unit_test(a_branch_target_is_never_overwritten),
        cmocka_unit_test(a_short_function_may_use_the_padding_behind_it_once),
        cmocka_unit_test(what_cannot_move_is_refused_with_its_reason),
        cmocka_unit_test(behind_a_change_of_the_stack_only_what_can_unwind_moves),
        cmocka_unit_test(nothing_that_may_fault_moves_away_from_its_handler),
        cmocka_unit_test(what_cannot_run_far_away_is_refused_only_there),
        cmocka_unit_test(a_far_patch_calls_its_gateway),
        cmocka_unit_test(an_x86_hotpatch_displaces_only_its_no_op),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
