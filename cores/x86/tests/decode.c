#include "cores/x86/decode.h"

#include "cores/tests/test.h"

static struct x86_insn decode_all(enum x86_mode mode, const uint8_t *code, size_t size)
{
    struct x86_insn insn;

    assert_int_equal(x86_decode(code, size, mode, &insn), X86_OK);
    assert_int_equal(insn.length, size);
    for (size_t shorter = 0; shorter < size; shorter++) {
        struct x86_insn cut;
        assert_int_equal(x86_decode(code, shorter, mode, &cut), X86_TRUNCATED);
    }
    return insn;
}

static void size_prefixes_change_lengths(void **state)
{
    decode_all(X86_MODE_64, BYTES("\x67\x8d\x81\x00\x00\x01\x00"));
    decode_all(X86_MODE_64, BYTES("\x67\xa0\x24\x28\x83\xfa"));
    decode_all(X86_MODE_64, BYTES("\xa0\x01\x02\x03\x04\x05\x06\x07\x08"));
    decode_all(X86_MODE_64, BYTES("\x48\xb8\x01\x02\x03\x04\x05\x06\x07\x08"));
    decode_all(X86_MODE_64, BYTES("\x48\x66\xb8\x01\x02")); /* REX before a prefix is void */
    decode_all(X86_MODE_32, BYTES("\x67\x8b\x06\x34\x12"));
}

static void operands_are_rip_relative_only_on_x64(void **state)
{
    assert_true(decode_all(X86_MODE_64, BYTES("\xff\x15\xf0\xff\xff\xff")).rip_relative);
    assert_false(decode_all(X86_MODE_32, BYTES("\xff\x15\xf0\xff\xff\xff")).rip_relative);
    assert_false(decode_all(X86_MODE_64, BYTES("\x8b\x04\x25\x00\x10\x00\x00")).rip_relative);
    assert_int_equal(decode_all(X86_MODE_64, BYTES("\xc7\x05\x10\0\0\0\x01\0\0\0")).relative, 0x10);
}

static void branches_have_their_flow_and_sign(void **state)
{
    assert_int_equal(decode_all(X86_MODE_64, BYTES("\x75\xf0")).relative, -16);
    assert_int_equal(decode_all(X86_MODE_64, BYTES("\x48\xff\x25\0\0\0\0")).flow,
                     X86_FLOW_JUMP_INDIRECT);
    assert_int_equal(decode_all(X86_MODE_64, BYTES("\x41\xff\xd3")).flow, X86_FLOW_CALL_INDIRECT);
    assert_int_equal(decode_all(X86_MODE_64, BYTES("\xc7\xf8\0\0\0\0")).flow, X86_FLOW_LOOP);
    assert_int_equal(decode_all(X86_MODE_64, BYTES("\xc7\xf9\0\0\0\0")).flow, X86_FLOW_NEXT);
    assert_int_equal(decode_all(X86_MODE_64, BYTES("\x0f\xb9\xc0")).flow, X86_FLOW_TRAP);
}

static void vector_prefixes_have_their_lengths(void **state)
{
    decode_all(X86_MODE_64, BYTES("\xc5\xf8\x77"));                         /* vzeroupper */
    decode_all(X86_MODE_64, BYTES("\xc5\xf9\x70\xc1\x1b"));                 /* vpshufd */
    decode_all(X86_MODE_64, BYTES("\xc4\xe3\x7d\x18\x40\x10\x01"));         /* vinsertf128 */
    decode_all(X86_MODE_64, BYTES("\x62\xf1\x7c\x48\x10\x44\x24\x01"));     /* vmovups zmm0 */
    decode_all(X86_MODE_64, BYTES("\x8f\xea\x78\x10\xc0\x01\x02\x03\x04")); /* XOP's bextr */
    assert_true(decode_all(X86_MODE_32, BYTES("\xc5\xf8\x77")).vector);
    assert_false(decode_all(X86_MODE_32, BYTES("\xc5\x38")).vector); /* lds */
    assert_false(decode_all(X86_MODE_32, BYTES("\x62\x00")).vector); /* bound */
}

static void only_fs_and_gs_override_on_x64(void **state)
{
    assert_int_equal(decode_all(X86_MODE_64, BYTES("\x65\x3e\x8b\x00")).segment, X86_GS);
    assert_int_equal(decode_all(X86_MODE_32, BYTES("\x65\x3e\x8b\x00")).segment, X86_DS);
    assert_int_equal(decode_all(X86_MODE_64, BYTES("\x36\x8b\x00")).segment, X86_NO_SEGMENT);
}

static void undefined_and_overlong_encodings_are_invalid(void **state)
{
    struct x86_insn insn;

    assert_int_equal(x86_decode(BYTES("\x06"), X86_MODE_64, &insn), X86_INVALID);
    assert_int_equal(x86_decode(BYTES("\x06"), X86_MODE_32, &insn), X86_OK);
    assert_int_equal(x86_decode(BYTES("fffffffffffffff\x90"), X86_MODE_64, &insn), X86_INVALID);
    decode_all(X86_MODE_64, BYTES("ffffffffffffff\x90"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(size_prefixes_change_lengths),
        cmocka_unit_test(operands_are_rip_relative_only_on_x64),
        cmocka_unit_test(branches_have_their_flow_and_sign),
        cmocka_unit_test(vector_prefixes_have_their_lengths),
        cmocka_unit_test(only_fs_and_gs_override_on_x64),
        cmocka_unit_test(undefined_and_overlong_encodings_are_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
