#include "cores/patch/gateway.h"

#include "cores/patch/plan.h"
#include "cores/tests/test.h"

enum {
    IMAGE_SIZE = 0x5000,
    CODE = PE_SECTION_EXECUTE,
};

enum {
    INIT,
    PAGE,
    TEXT,
    DATA,
    SECTION_COUNT,
};

static const struct pe_optional_header header = {.image_size = IMAGE_SIZE};
static struct pe_section sections[SECTION_COUNT];
static const struct pe_image image = {
    .optional = &header, .sections = sections, .section_count = SECTION_COUNT};
static uint8_t marks[IMAGE_SIZE];

static void lay_out(uint32_t text_size)
{
    static const struct pe_section usual[SECTION_COUNT] = {
        [INIT] = {.name = "INIT", .characteristics = CODE | PE_SECTION_DISCARDABLE},
        [PAGE] = {.name = "PAGELK", .characteristics = CODE},
        [TEXT] = {.name = ".text", .characteristics = CODE},
        [DATA] = {.name = ".data"},
    };

    for (uint32_t i = 0; i < SECTION_COUNT; i++) {
        sections[i] = usual[i];
        sections[i].rva = 0x1000 * (i + 1);
        sections[i].virtual_size = i == TEXT ? text_size : 0x100;
    }
    __builtin_memset(marks, 0, sizeof(marks));
}

static void check_place(uint32_t expected, size_t section)
{
    uint32_t gateway;

    assert_true(patch_gateway_plan(&image, marks, &gateway));
    assert_int_equal(gateway, expected);
    assert_ptr_equal(patch_gateway_section(&image, gateway), &sections[section]);
}

static void slack_behind_permanent_code_comes_first(void **state)
{
    lay_out(0x1000 - PATCH_GATEWAY_SIZE);
    check_place(0x4000 - PATCH_GATEWAY_SIZE, TEXT);
    assert_null(patch_gateway_section(&image, 0x4001 - PATCH_GATEWAY_SIZE));
    assert_null(patch_gateway_section(&image, 0x4800));
}

static void slack_ends_where_a_finely_aligned_section_starts(void **state)
{
    lay_out(0x110);
    sections[DATA].rva = 0x3180;
    check_place(0x3180 - PATCH_GATEWAY_SIZE, TEXT);
}

static void free_padding_comes_next_and_then_other_sections(void **state)
{
    uint32_t gateway;

    lay_out(0x1001 - PATCH_GATEWAY_SIZE);
    __builtin_memset(marks + 0x3200, PATCH_MARK_PADDING, PATCH_GATEWAY_SIZE);
    check_place(0x3200, TEXT);

    marks[0x3205] |= PATCH_MARK_TAKEN;
    check_place(0x3000 - PATCH_GATEWAY_SIZE, PAGE);
    sections[PAGE].virtual_size = 0x1000;
    check_place(0x2000 - PATCH_GATEWAY_SIZE, INIT);
    sections[INIT].virtual_size = 0x1000;
    assert_false(patch_gateway_plan(&image, marks, &gateway));
}

static void only_permanent_code_serves_other_sections(void **state)
{
    lay_out(0x100);
    for (size_t home = INIT; home <= TEXT; home++) {
        for (size_t code = INIT; code <= TEXT; code++) {
            assert_int_equal(patch_gateway_serves(&sections[home], &sections[code]),
                             home == TEXT || home == code);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slack_behind_permanent_code_comes_first),
        cmocka_unit_test(slack_ends_where_a_finely_aligned_section_starts),
        cmocka_unit_test(free_padding_comes_next_and_then_other_sections),
        cmocka_unit_test(only_permanent_code_serves_other_sections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
