/* Which code is the rest of an epilogue, and what it does. */
#include "cores/pe/epilogue.h"

#include "cores/tests/test.h"

enum {
    CODE = 0x100,
    FRAGMENT = 0x120, /* follows it, and is chained to it */
    OTHER = 0x140,
    LEAF = 0x160,
    INFO = 0x180,
    FRAGMENT_INFO = 0x190,
    TABLE = 0x1c0,
    SIZE = 0x200,
    INT3 = 0xcc,
};

static const struct pe_function functions[] = {
    {CODE, FRAGMENT, INFO}, {FRAGMENT, OTHER, FRAGMENT_INFO}, {OTHER, LEAF, INFO}};

static bool read_at(uint32_t rva, const uint8_t *code, size_t size, struct pe_epilogue *epilogue)
{
    static uint8_t bytes[SIZE];
    static const struct pe_optional_header header = {.image_size = SIZE};
    static const struct pe_directory directories[] = {
        [PE_DIRECTORY_EXCEPTION] = {TABLE, sizeof(functions)}};
    static const struct pe_image image = {
        .data = bytes,
        .size = SIZE,
        .layout = PE_LAYOUT_MAPPED,
        .optional = &header,
        .directories = directories,
        .directory_count = COUNT_OF(directories),
    };

    __builtin_memset(bytes + CODE, INT3, INFO - CODE);
    __builtin_memcpy(bytes + rva, code, size);
    store32(bytes + INFO, 1);
    store32(bytes + FRAGMENT_INFO, 1 | PE_UNWIND_CHAINED << 3);
    __builtin_memcpy(bytes + FRAGMENT_INFO + sizeof(uint32_t), functions, sizeof(functions[0]));
    __builtin_memcpy(bytes + TABLE, functions, sizeof(functions));
    return pe_epilogue_at(&image, pe_function_at(&image, rva), rva, epilogue);
}

static void every_form_is_read(void **state)
{
    static const struct {
        const uint8_t *code;
        size_t size;
        struct pe_epilogue expected;
    } forms[] = {
        {BYTES("\x48\x83\xc4\x28\x5b\x41\x5c\xc3"), {X86_RSP, 0x28, 2, {X86_RBX, X86_R12}, 0}},
        {BYTES("\x48\x81\xc4\x00\x00\x20\x00\xf3\xc3"), {X86_RSP, 0x200000, 0, {0}, 0}},
        {BYTES("\x48\x8d\x65\xf0\x5d\xc3"), {X86_RBP, -16, 1, {X86_RBP}, 0}},
        {BYTES("\x49\x8d\x64\x24\x08\xf2\xc3"), {X86_R12, 8, 0, {0}, 0}}, /* bnd ret */
        {BYTES("\x48\x8d\x23\xc2\x00\x80"), {X86_RBX, 0, 0, {0}, 0x8000}},
        {BYTES("\x5e\xeb\x01\xcc\x5f\xc3"), {X86_RSP, 0, 2, {X86_RSI, X86_RDI}, 0}},
        {BYTES("\xeb\x3e"), {X86_RSP, 0, 0, {0}, 0}},                 /* jmp OTHER */
        {BYTES("\xe9\x5b\x00\x00\x00"), {X86_RSP, 0, 0, {0}, 0}},     /* jmp LEAF */
        {BYTES("\xff\x25\x00\x00\x00\x00"), {X86_RSP, 0, 0, {0}, 0}}, /* jmp [rip] */
        {BYTES("\xff\x20"), {X86_RSP, 0, 0, {0}, 0}},                 /* jmp [rax] */
        {BYTES("\x49\xff\xe3"), {X86_RSP, 0, 0, {0}, 0}},             /* rex.w jmp r11 */
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const struct pe_epilogue *expected = &forms[i].expected;
        struct pe_epilogue epilogue;

        assert_true(read_at(CODE, forms[i].code, forms[i].size, &epilogue));
        assert_int_equal(epilogue.base, expected->base);
        assert_int_equal(epilogue.displacement, expected->displacement);
        assert_int_equal(epilogue.pop_count, expected->pop_count);
        assert_memory_equal(epilogue.pops, expected->pops, expected->pop_count);
        assert_int_equal(epilogue.argument_bytes, expected->argument_bytes);
    }
}

static void near_misses_are_not_epilogues(void **state)
{
    static const struct {
        const uint8_t *code;
        size_t size;
    } misses[] = {
        {BYTES("\xff\xe0")},                         /* jmp rax */
        {BYTES("\xff\x24\xc1")},                     /* jmp [rcx + 8 * rax] */
        {BYTES("\xff\x60\x08")},                     /* jmp [rax + 8] */
        {BYTES("\xeb\x1e")},                         /* jmp FRAGMENT */
        {BYTES("\x5b\xeb\xfe")},                     /* an endless loop */
        {BYTES("\x66\x5b\xc3")},                     /* pop bx */
        {BYTES("\x5b\x48\x83\xc4\x08\xc3")},         /* add after pop */
        {BYTES("\x49\x83\xc4\x08\xc3")},             /* add r12, 8 */
        {BYTES("\x48\x8d\x25\x00\x00\x00\x00\xc3")}, /* lea rsp, [rip] */
        {BYTES("\x49\x8d\x24\x04\xc3")},             /* lea rsp, [r12 + rax] */
        {BYTES("\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\x5b\xc3")},
    };
    struct pe_epilogue epilogue;

    for (size_t i = 0; i < COUNT_OF(misses); i++) {
        assert_false(read_at(CODE, misses[i].code, misses[i].size, &epilogue));
    }
}

static void an_epilogue_may_go_on_in_the_next_entry(void **state)
{
    struct pe_epilogue epilogue;

    assert_true(read_at(FRAGMENT - 1, BYTES("\x5b\xc3"), &epilogue));
    assert_false(read_at(LEAF - 1, BYTES("\x5b\xc3"), &epilogue));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_is_read),
        cmocka_unit_test(near_misses_are_not_epilogues),
        cmocka_unit_test(an_epilogue_may_go_on_in_the_next_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
