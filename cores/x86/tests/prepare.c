#include "cores/x86/emulate.h"

#include "cores/tests/test.h"

static enum x86_refusal check(enum x86_mode mode, const uint8_t *code, size_t size)
{
    struct x86_prepared prepared;

    return x86_prepare(code, size, mode, &prepared);
}

#define CHECK_32(code) check(X86_MODE_32, BYTES(code))
#define CHECK_64(code) check(X86_MODE_64, BYTES(code))

static const char *form_of(const uint8_t *code, size_t size)
{
    struct x86_prepared prepared;

    assert_int_equal(x86_prepare(code, size, X86_MODE_64, &prepared), X86_ACCEPTED);
    return prepared.form->name;
}

static void traps_are_refused(void **state)
{
    for (enum x86_mode mode = X86_MODE_32; mode <= X86_MODE_64; mode++) {
        assert_int_equal(check(mode, BYTES("\xcc")), X86_REFUSED_TRAP);
        assert_int_equal(check(mode, BYTES("\xcd\x2e")), X86_REFUSED_TRAP);
        assert_int_equal(check(mode, BYTES("\xf1")), X86_REFUSED_TRAP);
        assert_int_equal(check(mode, BYTES("\x0f\x0b")), X86_REFUSED_TRAP);
        assert_int_equal(check(mode, BYTES("\x0f\xb9\xc0")), X86_REFUSED_TRAP);
        assert_int_equal(check(mode, BYTES("\x0f\xff\xc0")), X86_REFUSED_TRAP);
    }
}

static void each_refusal_has_its_reason(void **state)
{
    assert_int_equal(CHECK_64("\x48\x8b"), X86_REFUSED_TRUNCATED);
    assert_int_equal(CHECK_64("\xf0\x01\xc0"), X86_REFUSED_INVALID); /* lock add eax, eax */
    assert_int_equal(CHECK_64("\xf0\x39\x00"), X86_REFUSED_INVALID); /* lock cmp [rax], eax */
    assert_int_equal(CHECK_64("\x8d\xc0"), X86_REFUSED_INVALID);     /* lea eax, eax */
    assert_int_equal(CHECK_64("\xc7\xf9\0\0\0\0"), X86_REFUSED_INVALID);
    assert_int_equal(CHECK_64("\xc7\xf8\0\0\0\0"), X86_REFUSED_SYSTEM); /* xbegin */
    assert_int_equal(CHECK_64("\x48\xcf"), X86_REFUSED_FAR);            /* iretq */
    assert_int_equal(CHECK_64("\x0f\x01\xf8"), X86_REFUSED_SYSTEM);     /* swapgs */
    assert_int_equal(CHECK_64("\xfa"), X86_REFUSED_SYSTEM);             /* cli */
    assert_int_equal(CHECK_32("\x1e"), X86_REFUSED_SEGMENT);            /* push ds */
    assert_int_equal(CHECK_32("\xd9\xee"), X86_REFUSED_X87);            /* fldz */
    assert_int_equal(CHECK_32("\x60"), X86_REFUSED_RARE);               /* pushad */
    assert_int_equal(CHECK_64("\xf2\x0f\x58\xc1"), X86_REFUSED_VECTOR); /* addsd */
    assert_int_equal(CHECK_64("\x0f\x6f\xc1"), X86_REFUSED_VECTOR);     /* movq mm0, mm1 */
    assert_int_equal(CHECK_64("\xc5\xf8\x28\xc1"), X86_REFUSED_AVX);    /* vmovaps */
    assert_int_equal(CHECK_64("\x65\x0f\x28\x00"), X86_REFUSED_SEGMENT_ALIGNMENT);
    for (enum x86_refusal refusal = X86_ACCEPTED; refusal < X86_REFUSAL_COUNT; refusal++) {
        assert_non_null(x86_refusal_text(refusal));
    }
}

static void what_differs_between_cpus_is_refused(void **state)
{
    assert_int_equal(CHECK_64("\x66\xeb\x00"), X86_REFUSED_MODEL);
    assert_int_equal(CHECK_32("\x66\xeb\x00"), X86_ACCEPTED);
    assert_int_equal(CHECK_64("\x66\x66\x48\xe8\0\0\0\0"), X86_ACCEPTED); /* REX.W overrules 66 */
    assert_int_equal(CHECK_64("\x66\x63\x00"), X86_REFUSED_MODEL);        /* movsxd ax, [rax] */
    assert_int_equal(CHECK_64("\x66\x48\x0f\x38\xf1\x06"), X86_REFUSED_MODEL); /* movbe */
    assert_int_equal(CHECK_64("\x67\xf3\xa4"), X86_REFUSED_MODEL);         /* rep movsb with ecx */
    assert_int_equal(CHECK_64("\x66\x0f\xc8"), X86_REFUSED_UNDEFINED);     /* bswap ax */
    assert_int_equal(CHECK_64("\x66\x0f\xa5\xd8"), X86_REFUSED_UNDEFINED); /* shld ax, bx, cl */
    assert_int_equal(CHECK_64("\x66\x0f\xa4\xd8\x11"), X86_REFUSED_UNDEFINED);
    assert_int_equal(CHECK_64("\x66\x0f\xa4\xd8\x0f"), X86_ACCEPTED);
    assert_int_equal(CHECK_64("\xf3\x01\xc0"), X86_REFUSED_UNDEFINED); /* rep add */
}

static void prefixes_choose_the_form(void **state)
{
    assert_string_equal(form_of(BYTES("\x90")), "nop");
    assert_string_equal(form_of(BYTES("\xf3\x90")), "pause");
    assert_string_equal(form_of(BYTES("\x49\x90")), "xchg r, acc");
    assert_string_equal(form_of(BYTES("\xf3\xc3")), "ret");
    assert_string_equal(form_of(BYTES("\xf3\x0f\x1e\xfa")), "endbr");
    assert_string_equal(form_of(BYTES("\x66\xf3\x0f\xbc\xc0")), "tzcnt r, r/m");
    assert_string_equal(form_of(BYTES("\x66\x0f\xbc\xc0")), "bsf r, r/m");
    assert_string_equal(form_of(BYTES("\x66\x0f\x10\xc0")), "movupd xmm, xmm/m128");
    assert_string_equal(form_of(BYTES("\xf2\x0f\x10\x00")), "movsd xmm, m64");
}

static void no_row_of_the_table_hides_another(void **state)
{
    for (const struct x86_form *form = x86_forms; form < x86_forms + x86_form_count; form++) {
        uint8_t code[X86_MAX_LENGTH] = {form->prefix};
        size_t length = form->prefix != 0;
        struct x86_prepared prepared;

        if (form->map != X86_MAP_PRIMARY) {
            code[length++] = 0x0f;
        }
        if (form->map == X86_MAP_0F38) {
            code[length++] = 0x38;
        }
        code[length++] = form->opcode + form->opcode_count - 1;
        code[length] =
            (uint8_t)((form->traits & X86_ONLY_REGISTER ? 0xc0 : 0) | (form->digit & 7) << 3);

        const enum x86_mode mode = form->traits & X86_ONLY_32 ? X86_MODE_32 : X86_MODE_64;
        assert_int_equal(x86_prepare(code, sizeof(code), mode, &prepared), X86_ACCEPTED);
        assert_string_equal(prepared.form->name, form->name);
        assert_ptr_equal(prepared.form, form);
        assert_int_equal(prepared.insn.modrm.size != 0, (form->traits & X86_MODRM) != 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(traps_are_refused),
        cmocka_unit_test(each_refusal_has_its_reason),
        cmocka_unit_test(what_differs_between_cpus_is_refused),
        cmocka_unit_test(prefixes_choose_the_form),
        cmocka_unit_test(no_row_of_the_table_hides_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
