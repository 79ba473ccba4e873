/* The decoder against Zydis, on every instruction that Zydis finds in seeded random bytes. */
#include <Zydis/Zydis.h>
#include <stdio.h>

#include "cores/tests/test.h"
#include "cores/x86/decode.h"

enum {
    CASE_COUNT = 1000000
};

/* Random bytes alone would rarely reach the escapes, or stack up prefixes. */
static void generate(uint64_t *random, uint8_t code[X86_MAX_LENGTH])
{
    static const uint8_t leads[] = {0x66, 0x67, 0xf2, 0xf3, 0x48, 0x41, 0x0f,
                                    0x0f, 0x38, 0x3a, 0xc4, 0xc5, 0x62, 0x8f};

    for (size_t i = 0; i < X86_MAX_LENGTH; i++) {
        code[i] = (uint8_t)test_random(random);
    }
    for (size_t i = test_random(random) % 4; i > 0; i--) {
        code[i - 1] = leads[test_random(random) % sizeof(leads)];
    }
}

static bool agrees(const struct x86_insn *ours, const ZydisDecodedInstruction *theirs)
{
    const bool is_branch = theirs->raw.imm[0].is_relative;

    return ours->length == theirs->length && x86_is_relative_branch(ours) == is_branch &&
           (is_branch || ours->rip_relative) == !!(theirs->attributes & ZYDIS_ATTRIB_IS_RELATIVE) &&
           (!is_branch || ours->relative == theirs->raw.imm[0].value.s) &&
           (!ours->rip_relative || (ours->relative == theirs->raw.disp.value &&
                                    ours->displacement.offset == theirs->raw.disp.offset));
}

static void compare(enum x86_mode mode, ZydisMachineMode machine, ZydisStackWidth width)
{
    uint64_t random = 1;
    size_t compared = 0;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, machine, width);
    for (size_t i = 0; i < CASE_COUNT; i++) {
        uint8_t code[X86_MAX_LENGTH];
        ZydisDecodedInstruction theirs;
        struct x86_insn ours;

        generate(&random, code);
        /* Zydis also knows the Xeon Phi's own encodings. */
        if (!ZYAN_SUCCESS(
                ZydisDecoderDecodeInstruction(&decoder, NULL, code, sizeof(code), &theirs)) ||
            theirs.meta.isa_ext == ZYDIS_ISA_EXT_KNC || theirs.meta.isa_ext == ZYDIS_ISA_EXT_KNCE ||
            theirs.meta.isa_ext == ZYDIS_ISA_EXT_KNCV) {
            continue;
        }
        compared++;
        if (x86_decode(code, sizeof(code), mode, &ours) != X86_OK || !agrees(&ours, &theirs)) {
            for (size_t j = 0; j < theirs.length; j++) {
                print_error("%02x ", code[j]);
            }
            fail_msg("%s: length %u", ZydisMnemonicGetString(theirs.mnemonic), ours.length);
        }
    }
    assert_true(compared > CASE_COUNT / 2);
}

static void agrees_on_x64(void **state)
{
    compare(X86_MODE_64, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

static void agrees_on_x86(void **state)
{
    compare(X86_MODE_32, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_on_x64),
                                       cmocka_unit_test(agrees_on_x86)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
