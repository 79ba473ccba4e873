/* What the mover writes, byte for byte. `ntsim fuzz patch` runs the results. */
#include "cores/patch/move.h"

#include "cores/tests/test.h"

enum {
    ORIGIN = 0x11000,
    NEAR = 0x12000,
};

#define FAR UINT64_C(0x500000000)

struct moving_case {
    const uint8_t *code;
    size_t size;
    const uint8_t *moved; /* how it starts */
    size_t moved_size;
};

static uint8_t moved[PATCH_MAX_MOVED];

static struct patch_writer move(enum x86_mode mode, uint64_t address, const uint8_t *code,
                                size_t size)
{
    struct patch_writer writer = {mode, moved, sizeof(moved), 0, address, PATCH_OK, 0x77};

    patch_move(&writer, code, size, ORIGIN);
    return writer;
}

static void check(enum x86_mode mode, uint64_t address, const struct moving_case *cases,
                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct patch_writer writer = move(mode, address, cases[i].code, cases[i].size);

        assert_int_equal(writer.status, PATCH_OK);
        assert_true(writer.size >= cases[i].moved_size);
        assert_memory_equal(moved, cases[i].moved, cases[i].moved_size);
    }
}

/* Pushes ORIGIN plus one byte. */
#define PUSH_32(low) "\x68" low "\x10\x01\0"
#define PUSH_64(low) PUSH_32(low) "\xc7\x44\x24\x04\0\0\0\0"

static void x64_code_moves_nearby(void **state)
{
    static const struct moving_case cases[] = {
        /* jnz backwards; then the jump back */
        {BYTES("\x75\xf0"), BYTES("\x0f\x85\xec\xef\xff\xff\xe9\xf7\xef\xff\xff")},
        /* jmp to itself, which passes the patch again */
        {BYTES("\xeb\xfe"), BYTES("\xe9\xfb\xef\xff\xff")},
        /* call rax; call r11; call rel32 */
        {BYTES("\xff\xd0"), BYTES(PUSH_64("\x02") "\xff\xe0")},
        {BYTES("\x41\xff\xd3"), BYTES(PUSH_64("\x03") "\x41\xff\xe3")},
        {BYTES("\xe8\x00\x20\0\0"), BYTES(PUSH_64("\x05") "\xe9\xf3\x0f\0\0")},
        /* call [rsp + 8]; call [r12] */
        {BYTES("\xff\x54\x24\x08"), BYTES(PUSH_64("\x04") "\xff\xa4\x24\x10\0\0\0")},
        {BYTES("\x41\xff\x14\x24"), BYTES(PUSH_64("\x04") "\x41\xff\x24\x24")},
        /* call [rip]; jmp [rip], with and without REX.W; lea rax, [rip] */
        {BYTES("\xff\x15\x00\x20\0\0"), BYTES(PUSH_64("\x06") "\xff\x25\xf3\x0f\0\0")},
        {BYTES("\xff\x25\x00\x20\0\0"), BYTES("\xff\x25\x00\x10\0\0")},
        {BYTES("\x48\xff\x25\x00\x20\0\0"), BYTES("\x48\xff\x25\x00\x10\0\0")},
        {BYTES("\x48\x8d\x05\x00\x20\0\0"), BYTES("\x48\x8d\x05\x00\x10\0\0\xe9")},
        /* lea eax, [ecx + 0x10000] and mov al, [0xfa832824], whose 67 changes their lengths */
        {BYTES("\x67\x8d\x81\0\0\x01\0"), BYTES("\x67\x8d\x81\0\0\x01\0\xe9")},
        {BYTES("\x67\xa0\x24\x28\x83\xfa"), BYTES("\x67\xa0\x24\x28\x83\xfa\xe9")},
        /* jecxz; xbegin; and C7 F9, which is no xbegin */
        {BYTES("\x67\xe3\x10"), BYTES("\x67\xe3\x02\xeb\x05\xe9\x09\xf0\xff\xff\xe9")},
        {BYTES("\xc7\xf8\x10\0\0\0"), BYTES("\xc7\xf8\x02\0\0\0\xeb\x05\xe9\x09\xf0\xff\xff\xe9")},
        {BYTES("\xc7\xf9\x10\0\0\0"), BYTES("\xc7\xf9\x10\0\0\0\xe9")},
        /* syscall */
        {BYTES("\x0f\x05"), BYTES("\x0f\x05\x48\xb9\x02\x10\x01\0\0\0\0\0\xe9")},
    };

    check(X86_MODE_64, NEAR, cases, COUNT_OF(cases));
}

/* Jumps to ORIGIN plus one byte. */
#define LONG_JUMP(low) "\xff\x25\0\0\0\0" low "\x10\x01\0\0\0\0\0"

static void x64_code_moves_far(void **state)
{
    static const struct moving_case cases[] = {
        /* jle; loop; call */
        {BYTES("\x7e\x10"), BYTES("\x7f\x0e" LONG_JUMP("\x12") LONG_JUMP("\x02"))},
        {BYTES("\xe2\x10"), BYTES("\xe2\x02\xeb\x0e" LONG_JUMP("\x12") LONG_JUMP("\x02"))},
        {BYTES("\xe8\x10\0\0\0"), BYTES(PUSH_64("\x05") LONG_JUMP("\x15"))},
        /* mov eax, [eip + 0x2000] */
        {BYTES("\x67\x8b\x05\x00\x20\0\0"), BYTES("\x67\x8b\x05\x00\x30\x01\0" LONG_JUMP("\x07"))},
        /* lea rsi, [rip + 16], with a REX.B that means nothing */
        {BYTES("\x49\x8d\x35\x10\0\0\0"),
         BYTES("\x54\x53\x56\x57\x48\xbf\x77\0\0\0\0\0\0\0\x57\x48\xbf\x17\x10\x01\0\0\0\0\0"
               "\x48\x8d\x37\x48\x8b\x7c\x24\x08\x48\x8d\x64\x24\x28" LONG_JUMP("\x07"))},
    };

    check(X86_MODE_64, FAR, cases, COUNT_OF(cases));
}

static void the_longest_site_takes_all_the_room(void **state)
{
    /* loop; loop; imul rsp, [rip], 1 */
    const struct patch_writer writer = move(
        X86_MODE_64, FAR, BYTES("\xe2\x70\xe2\x70\x2e\x2e\x2e\x2e\x48\x69\x25\0\0\0\0\x01\0\0\0"));

    assert_int_equal(writer.status, PATCH_OK);
    assert_int_equal(writer.size, PATCH_MAX_MOVED);
}

static void a_few_operands_cannot_be_far(void **state)
{
    static const struct {
        const uint8_t *code;
        size_t size;
    } cases[] = {
        {BYTES("\xff\x2d\0\0\0\0")},             /* jmp far [rip] */
        {BYTES("\x66\xff\x35\0\0\0\0")},         /* push word [rip] */
        {BYTES("\xc4\xe2\xd8\xf2\x05\0\0\0\0")}, /* andn rax, rsp, [rip] */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(move(X86_MODE_64, NEAR, cases[i].code, cases[i].size).status, PATCH_OK);
        assert_int_equal(move(X86_MODE_64, FAR, cases[i].code, cases[i].size).status,
                         PATCH_OUT_OF_REACH);
    }
}

static void x86_code_moves_by_its_own_rules(void **state)
{
    static const struct moving_case cases[] = {
        /* inc eax, which is no prefix */
        {BYTES("\x40"), BYTES("\x40\xe9\xfb\xff\xff\x0f")},
        /* call [0x2000], which is absolute; call [si], which has esp's number */
        {BYTES("\xff\x15\x00\x20\0\0"), BYTES(PUSH_32("\x06") "\xff\x25\x00\x20\0\0")},
        {BYTES("\x67\xff\x14"), BYTES(PUSH_32("\x03") "\x67\xff\x24")},
        /* call to the next instruction, to learn its address */
        {BYTES("\xe8\0\0\0\0"), BYTES(PUSH_32("\x05") "\xe9\xfb\xff\xff\x0f")},
        /* jmp rel16 and call rel16, which keep 16 bits of the target */
        {BYTES("\x66\xe9\x10\x00"), BYTES("\xe9\x0f\x00\xff\x0f")},
        {BYTES("\x66\xe8\x10\x00"), BYTES("\x66\x68\x04\x10\xe9\x0b\x00\xff\x0f")},
        /* call 8:0x2000 */
        {BYTES("\x9a\x00\x20\0\0\x08\0"),
         BYTES("\x68\0\0\0\0\x8c\x0c\x24" PUSH_32("\x07") "\xea\x00\x20\0\0\x08\0")},
    };

    check(X86_MODE_32, 0xf0011000, cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x64_code_moves_nearby),
        cmocka_unit_test(x64_code_moves_far),
        cmocka_unit_test(the_longest_site_takes_all_the_room),
        cmocka_unit_test(a_few_operands_cannot_be_far),
        cmocka_unit_test(x86_code_moves_by_its_own_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
