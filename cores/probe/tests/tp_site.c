/* Where tracepoints can go, in an image of one section. */
#include "cores/probe/tp_site.h"

#include "cores/tests/test.h"

enum {
    START = 8
};

/* sub rsp, 0x28; ud2; and the start of a call */
static const uint8_t bytes[] = "........\x48\x83\xec\x28\x0f\x0b\xe8\x00";

static struct patch_site site;

static const char *plan(struct pe_section section, uint32_t offset)
{
    static const struct pe_optional_header optional = {.headers_size = START};
    const struct pe_image image = {
        .data = bytes,
        .size = sizeof(bytes) - 1,
        .layout = PE_LAYOUT_FILE,
        .pointer_size = sizeof(uint64_t),
        .optional = &optional,
        .sections = &section,
        .section_count = 1,
    };

    section.rva = 0x1000;
    section.virtual_size = 0x100;
    section.file_offset = START;
    section.file_size = sizeof(bytes) - 1 - START;
    return tp_plan(&image, section.rva + offset, &site) ?: "accepted";
}

#define SECTION(text, flags) ((struct pe_section){.name = {text}, .characteristics = (flags)})
#define CODE(text)           SECTION(text, PE_SECTION_EXECUTE)

static void a_site_is_one_instruction(void **state)
{
    assert_string_equal(plan(CODE(".text"), 0), "accepted");
    assert_int_equal(site.function, 0x1000);
    assert_int_equal(site.displaced, 4);
    assert_int_equal(site.checksum, patch_checksum(X86_MODE_64, bytes + START, 4));
}

static void some_sections_take_none(void **state)
{
    static const char init[] = "it is INIT code, which is discarded once its module has started";

    assert_string_equal(plan(CODE("INIT"), 0), init);
    assert_string_equal(plan(SECTION(".text", PE_SECTION_EXECUTE | PE_SECTION_DISCARDABLE), 0),
                        init);
    assert_string_equal(plan(CODE(".trap"), 0), "it is in the trap entry section");
    assert_string_equal(plan(CODE("KVASCODE"), 0), "it is in the trap entry section");
    assert_string_equal(plan(SECTION(".data", 0), 0), "it is not in an executable section");
    assert_string_equal(plan(CODE("INITKDBG"), 0), "accepted");
    assert_string_equal(plan(CODE("PAGE"), 0), "accepted");
}

static void the_instruction_must_be_whole_and_emulated(void **state)
{
    assert_string_equal(plan(CODE(".text"), 4), x86_refusal_text(X86_REFUSED_TRAP));
    assert_string_equal(plan(CODE(".text"), 6), x86_refusal_text(X86_REFUSED_TRUNCATED));
    assert_string_equal(plan(CODE(".text"), 8), "the file holds no code for it");
    assert_string_equal(plan(CODE(".text"), 0x100), "it is not in an executable section");
}

int main(void)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_site_is_one_instruction),
        cmocka_unit_test(some_sections_take_none),
        cmocka_unit_test(the_instruction_must_be_whole_and_emulated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
