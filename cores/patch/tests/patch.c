/* Planning and moving. cores/probe's tests run the results. */
#include "cores/patch/plan.h"
#include "cores/tests/test.h"

enum {
    SIZE = 512,
    START = 256,
};

static uint8_t image[SIZE];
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
    return patch_plan(&(struct patch_planner){mode, image, marks, SIZE, may_be_running}, START,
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

static void what_cannot_move_is_refused_with_its_reason(void **state)
{
    static const struct {
        const uint8_t *code;
        size_t size;
        enum patch_status status;
    } cases[] = {
        {BYTES("\xcc\x90"), PATCH_STARTS_WITH_TRAP},  {BYTES("\xcd\x29"), PATCH_STARTS_WITH_TRAP},
        {BYTES("\xf1\x90"), PATCH_STARTS_WITH_TRAP},  {BYTES("\x0f\x0b"), PATCH_STARTS_WITH_TRAP},
        {BYTES("\xe3\x10"), PATCH_IMMOVABLE},         /* jrcxz */
        {BYTES("\xff\x54\x24\x08"), PATCH_IMMOVABLE}, /* call [rsp + 8] */
        {BYTES("\x06\x06"), PATCH_UNDECODABLE},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        lay_out(8, cases[i].code, cases[i].size, 8);
        assert_int_equal(plan(false), cases[i].status);
    }
}

static void targets_beyond_two_gigabytes_are_out_of_reach(void **state)
{
    uint8_t moved[PATCH_MAX_MOVED];
    struct patch_writer near = {X86_MODE_64, moved, sizeof(moved), 0, 0x7fff0000, PATCH_OK};
    struct patch_writer far = {X86_MODE_64, moved, sizeof(moved), 0, 0x80002000, PATCH_OK};

    patch_move(&near, BYTES("\x48\x8d\x05\x10\0\0\0"), 0x1000);
    assert_int_equal(near.status, PATCH_OK);
    assert_int_equal(0x7fff0007 + (int32_t)load32(moved + 3), 0x1017);
    patch_move(&far, BYTES("\x48\x8d\x05\x10\0\0\0"), 0x1000);
    assert_int_equal(far.status, PATCH_OUT_OF_REACH);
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

static void x86_code_moves_by_its_own_rules(void **state)
{
    static const struct {
        const uint8_t *code;
        size_t size;
        const uint8_t *moved; /* from 0x1000 to 0xf0001000 */
        size_t moved_size;
    } cases[] = {
        /* inc eax, which is no prefix; then the jump back */
        {BYTES("\x40"), BYTES("\x40\xe9\xfb\xff\xff\x0f")},
        /* call [0x2000], which is absolute */
        {BYTES("\xff\x15\x00\x20\0\0"), BYTES("\x68\x06\x10\0\0\xff\x25\x00\x20\0\0")},
        /* call to the next instruction, to learn its address */
        {BYTES("\xe8\0\0\0\0"), BYTES("\x68\x05\x10\0\0\xe9\xfb\xff\xff\x0f")},
        /* jmp rel16 */
        {BYTES("\x66\xe9\x10\x00"), BYTES("")},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t moved[PATCH_MAX_MOVED];
        struct patch_writer writer = {X86_MODE_32, moved, sizeof(moved), 0, 0xf0001000, PATCH_OK};

        patch_move(&writer, cases[i].code, cases[i].size, 0x1000);
        assert_int_equal(writer.status, cases[i].moved_size ? PATCH_OK : PATCH_IMMOVABLE);
        assert_int_equal(writer.size, cases[i].moved_size);
        assert_memory_equal(moved, cases[i].moved, writer.size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_padding_gives_a_hotpatch),
        cmocka_unit_test(several_instructions_move_only_in_code_that_is_not_running),
        cmocka_unit_test(a_branch_target_is_never_overwritten),
        cmocka_unit_test(a_short_function_may_use_the_padding_behind_it_once),
        cmocka_unit_test(what_cannot_move_is_refused_with_its_reason),
        cmocka_unit_test(targets_beyond_two_gigabytes_are_out_of_reach),
        cmocka_unit_test(an_x86_hotpatch_displaces_only_its_no_op),
        cmocka_unit_test(x86_code_moves_by_its_own_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
