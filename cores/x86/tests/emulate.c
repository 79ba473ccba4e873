/* Known traps, and the promises that a comparison with a CPU cannot check. */
#include "cores/x86/tests/rig.h"

#define TOP_BIT (UINT64_C(1) << 63)
#define ONES    UINT64_MAX

enum {
    C = X86_CF,
    P = X86_PF,
    A = X86_AF,
    Z = X86_ZF,
    S = X86_SF,
    O = X86_OF,
};

struct values {
    uint64_t rax;
    uint64_t rcx;
    uint64_t rdx;
    uint32_t flags;
};

/* clang-format off */
static const struct {
    const char *text;
    const uint8_t *code;
    size_t size;
    struct values before;
    struct values after;
} computations[] = {
    {"add al, cl",     BYTES("\x00\xc8"),         {0x17f, 1, 0, 0},         {0x180, 1, 0, A | S | O}},
    {"add ah, cl",     BYTES("\x00\xcc"),         {0xff01, 1, 0, 0},        {1, 1, 0, C | P | A | Z}},
    {"adc rax, rcx",   BYTES("\x48\x11\xc8"),     {5, ONES, 0, C},          {5, ONES, 0, C | P | A}},
    {"sbb eax, eax",   BYTES("\x19\xc0"),         {ONES, 0, 0, C},          {UINT32_MAX, 0, 0, C | P | A | S}},
    {"inc ax",         BYTES("\x66\xff\xc0"),     {0x1ffff, 0, 0, 0},       {0x10000, 0, 0, P | A | Z}},
    {"neg rax",        BYTES("\x48\xf7\xd8"),     {TOP_BIT, 0, 0, 0},       {TOP_BIT, 0, 0, C | P | S | O}},
    {"and rax, -16",   BYTES("\x48\x83\xe0\xf0"), {ONES, 0, 0, C | A | O},  {ONES << 4, 0, 0, P | A | S}},
    {"xadd eax, eax",  BYTES("\x0f\xc1\xc0"),     {1, 0, 0, 0},             {2, 0, 0, 0}},
    {"shl eax, cl",    BYTES("\xd3\xe0"),         {ONES, 32, 0, Z | O},     {UINT32_MAX, 32, 0, Z | O}},
    {"sar al, cl",     BYTES("\xd2\xf8"),         {0x80, 20, 0, 0},         {0xff, 20, 0, C | P | S}},
    {"rol al, 8",      BYTES("\xc0\xc0\x08"),     {0x81, 0, 0, Z},          {0x81, 0, 0, C | Z}},
    {"rcr al, 9",      BYTES("\xc0\xd8\x09"),     {0x12, 0, 0, C},          {0x12, 0, 0, C}},
    {"shrd ax, dx, 4", BYTES("\x66\x0f\xac\xd0\x04"), {0x1238, 0, 0xc, 0},  {0xc123, 0, 0xc, C | S}},
    {"mul rcx",        BYTES("\x48\xf7\xe1"),     {ONES, ONES, 0, 0},       {1, ONES, ONES - 1, C | O}},
    {"imul rcx",       BYTES("\x48\xf7\xe9"),     {ONES, 2, 0, C | O},      {ONES - 1, 2, ONES, 0}},
    {"div rcx",        BYTES("\x48\xf7\xf1"),     {3, ONES, ONES - 1, 0},   {ONES, ONES, 2, 0}},
    {"idiv cl",        BYTES("\xf6\xf9"),         {0xfeff, 2, 0, 0},        {0xff80, 2, 0, 0}},
    {"cmove eax, ecx", BYTES("\x0f\x44\xc1"),     {ONES, 1, 0, 0},          {UINT32_MAX, 1, 0, 0}},
    {"cmpxchg ecx, edx", BYTES("\x0f\xb1\xd1"),   {TOP_BIT, 0, 7, 0},       {TOP_BIT, 7, 7, P | Z}},
    {"cmpxchg ecx, edx", BYTES("\x0f\xb1\xd1"),   {1, TOP_BIT, 7, 0},       {0, TOP_BIT, 7, 0}},
    {"bsf eax, ecx",   BYTES("\x0f\xbc\xc1"),     {ONES, 0, 0, 0},          {ONES, 0, 0, Z}},
    {"lzcnt eax, ecx", BYTES("\xf3\x0f\xbd\xc1"), {0, 1, 0, 0},             {31, 1, 0, 0}},
    {"crc32 eax, cl",  BYTES("\xf2\x0f\x38\xf0\xc1"), {0, 1, 0, 0},         {0xf26b8303, 1, 0, 0}},
    {"nop",            BYTES("\x90"),             {ONES, 0, 0, 0},          {ONES, 0, 0, 0}},
    {"cdqe",           BYTES("\x48\x98"),         {UINT32_MAX, 0, 0, 0},    {ONES, 0, 0, 0}},
    {"lahf",           BYTES("\x9f"),             {0, 0, 0, C | S | O},     {0x8300, 0, 0, C | S | O}},
};
/* clang-format on */

static void results_and_flags_are_exact(void **state)
{
    for (size_t i = 0; i < COUNT_OF(computations); i++) {
        const struct values *before = &computations[i].before;
        const struct values *after = &computations[i].after;
        uint64_t *registers = reset();

        registers[X86_RAX] = before->rax;
        registers[X86_RCX] = before->rcx;
        registers[X86_RDX] = before->rdx;
        rig.cpu.flags = before->flags;
        assert_int_equal(step(X86_MODE_64, computations[i].code, computations[i].size), X86_DONE);

        const bool is_right = registers[X86_RAX] == after->rax &&
                              registers[X86_RCX] == after->rcx &&
                              registers[X86_RDX] == after->rdx && rig.cpu.flags == after->flags;
        assert_string_equal(is_right ? "right" : computations[i].text, "right");
    }
}

static void every_condition_meets_every_flag_value(void **state)
{
    for (uint32_t flags = 0; flags <= X86_STATUS_FLAGS; flags++) {
        const bool c = flags & C;
        const bool p = flags & P;
        const bool z = flags & Z;
        const bool s = flags & S;
        const bool o = flags & O;
        const bool taken[16] = {o, !o, c, !c, z,      !z,     c || z,      !c && !z,
                                s, !s, p, !p, s != o, s == o, z || s != o, !z && s == o};

        for (uint8_t condition = 0; condition < 16 && !(flags & ~(uint32_t)X86_STATUS_FLAGS);
             condition++) {
            const uint8_t code[] = {0x70 + condition, 0xf0};
            rig.cpu.flags = flags;
            assert_int_equal(step(X86_MODE_64, code, sizeof(code)), X86_DONE);
            assert_int_equal(rig.cpu.ip, CODE + 2 - (taken[condition] ? 16 : 0));
        }
    }
}

static void calls_push_the_address_after_them(void **state)
{
    uint64_t *registers = reset();

    registers[X86_RAX] = 0x5000;
    registers[X86_R11] = 0x6000;
    RUN_64("\xff\xd0"); /* call rax */
    assert_int_equal(rig.cpu.ip, 0x5000);
    assert_int_equal(load64(at(STACK - 8)), CODE + 2);
    RUN_64("\x41\xff\xd3"); /* call r11 */
    assert_int_equal(rig.cpu.ip, 0x6000);
    assert_int_equal(load64(at(STACK - 16)), CODE + 3);
    RUN_32("\xe8\x00\x01\x00\x00");
    assert_int_equal(rig.cpu.ip, CODE + 5 + 0x100);
    RUN_32("\xc2\x00\x80"); /* ret 0x8000 */
    assert_int_equal(rig.cpu.ip, CODE + 5);
    assert_int_equal(registers[X86_RSP], STACK - 16 + 0x8000);
}

static void displacements_are_relative_only_on_x64(void **state)
{
    uint64_t *registers = reset();

    store64(at(DATA), 0x7000);
    RUN_64("\xff\x25\xfa\xcf\xff\xff"); /* jmp [rip - 0x3006] */
    assert_int_equal(rig.cpu.ip, 0x7000);
    RUN_64("\x48\xff\x25\xf9\xcf\xff\xff");
    assert_int_equal(rig.cpu.ip, 0x7000);
    RUN_64("\xff\x15\xfa\xcf\xff\xff");
    assert_int_equal(rig.cpu.ip, 0x7000);
    RUN_32("\xff\x15\x00\x10\x00\x00"); /* call [0x1000] */
    assert_int_equal(rig.cpu.ip, 0x7000);
    RUN_64("\x48\x8d\x05\xf9\xcf\xff\xff"); /* lea rax, [rip - 0x3007] */
    assert_int_equal(registers[X86_RAX], DATA);
    assert_int_equal(rig.access_count, 0);
}

static void addresses_have_their_size_and_segment(void **state)
{
    uint64_t *registers = reset();

    registers[X86_RCX] = ONES;
    RUN_64("\x67\x48\x8d\x81\x00\x00\x01\x00"); /* lea rax, [ecx + 0x10000] */
    assert_int_equal(registers[X86_RAX], 0xffff);
    assert_int_equal(FAULT_64("\x67\xa0\x24\x28\x83\xfa"), X86_VECTOR_PF);
    assert_int_equal(rig.fault.address, 0xfa832824);

    registers = reset();
    registers[X86_RBP] = 0x1ffff;
    registers[X86_RSI] = DATA;
    RUN_32("\x67\x8a\x42\x03"); /* mov al, [bp + si + 3] */
    assert_int_equal(rig.last_access.address, DATA + 2);
    assert_int_equal(rig.last_access.segment, X86_SS);

    store64(at(GS_BASE + 8), 42);
    RUN_64("\x65\x48\x8b\x04\x25\x08\0\0\0"); /* mov rax, gs:[8] */
    assert_int_equal(registers[X86_RAX], 42);

    registers[X86_RAX] = UINT32_MAX;
    RUN_64("\x0f\xab\x46\x08"); /* bts [rsi + 8], eax */
    assert_int_equal(load32(at(DATA + 4)), 0x80000000);

    store64(at(STACK), 43);
    RUN_64("\x8f\x04\x24"); /* pop [rsp] */
    assert_int_equal(load64(at(STACK + 8)), 43);
}

static void an_operand_is_accessed_once_at_its_width(void **state)
{
    reset()[X86_RBX] = DATA;
    RUN_64("\x48\x0f\xb7\x03"); /* movzx rax, word [rbx] */
    assert_true(rig.access_count == 1 && rig.last_access.size == 2);
    RUN_64("\x88\x03"); /* mov [rbx], al */
    assert_true(rig.access_count == 1 && rig.last_access.size == 1);
    RUN_64("\x01\x03"); /* add [rbx], eax */
    assert_true(rig.access_count == 2 && rig.last_access.size == 4);
    RUN_64("\xf0\x48\x0f\xc7\x0b"); /* lock cmpxchg16b [rbx] */
    assert_true(rig.access_count == 1 && rig.last_access.size == 16);
    RUN_64("\x0f\x18\x08"); /* prefetcht0 [rax] */
    assert_int_equal(rig.access_count, 0);
}

static void locked_instructions_lose_no_update(void **state)
{
    uint64_t *registers = reset();

    registers[X86_RBX] = DATA;
    rig.cpu.flags = C;
    rig.races = 2;
    RUN_64("\xf0\x83\x13\x10"); /* lock adc dword [rbx], 0x10 */
    assert_int_equal(*at(DATA), 0x13);
    rig.races = 1;
    RUN_64("\x87\x03"); /* xchg [rbx], eax */
    assert_int_equal(registers[X86_RAX], 0x14);
    assert_int_equal(*at(DATA), 0);
}

static void faults_change_nothing(void **state)
{
    uint64_t *registers = reset();

    registers[X86_RBX] = READ_ONLY;
    assert_int_equal(FAULT_64("\x83\x2b\x01"), X86_VECTOR_PF); /* sub dword [rbx], 1 */
    assert_true(rig.fault.address == READ_ONLY && rig.fault.access == X86_ACCESS_WRITE);
    assert_int_equal(FAULT_64("\x8f\x03"), X86_VECTOR_PF);         /* pop [rbx] */
    assert_int_equal(FAULT_64("\x0f\x44\x08"), X86_VECTOR_PF);     /* cmove ecx, [rax] */
    assert_int_equal(FAULT_64("\xf7\x30"), X86_VECTOR_PF);         /* div dword [rax] */
    assert_int_equal(FAULT_64("\xf7\x33"), X86_VECTOR_DE);         /* div dword [rbx] */
    assert_int_equal(FAULT_32("\x2e\x89\x04\x24"), X86_VECTOR_GP); /* mov cs:[esp], eax */
    rig.cpu.xmm[0][0] = 1;
    assert_int_equal(FAULT_64("\x0f\x28\x43\x08"), X86_VECTOR_GP); /* movaps xmm0, [rbx + 8] */

    registers[X86_RAX] = registers[X86_RBP] = TOP_BIT;
    registers[X86_RCX] = registers[X86_RDX] = ONES;
    assert_int_equal(FAULT_64("\x48\xf7\xf9"), X86_VECTOR_DE); /* idiv rcx */
    assert_int_equal(FAULT_64("\x8b\x00"), X86_VECTOR_GP);     /* mov eax, [rax] */
    assert_int_equal(FAULT_64("\xc9"), X86_VECTOR_SS);         /* leave */
    assert_int_equal(FAULT_64("\xff\xd0"), X86_VECTOR_GP);     /* call rax */
}

static void repeats_go_one_iteration_at_a_time(void **state)
{
    uint64_t *registers = reset();

    registers[X86_RAX] = 7;
    registers[X86_RCX] = 2;
    registers[X86_RDI] = READ_ONLY - 4;
    assert_int_equal(step(X86_MODE_64, BYTES("\xf3\xab")), X86_AGAIN); /* rep stosd */
    assert_true(rig.cpu.ip == CODE && registers[X86_RCX] == 1 && *at(READ_ONLY - 4) == 7);
    assert_int_equal(FAULT_64("\xf3\xab"), X86_VECTOR_PF);

    registers[X86_RCX] = 9;
    rig.cpu.flags = X86_DF;
    assert_int_equal(step(X86_MODE_32, BYTES("\xf2\xaf")), X86_AGAIN); /* repne scasd */
    RUN_32("\xf2\xaf");
    assert_true(registers[X86_RCX] == 7 && registers[X86_RDI] == READ_ONLY - 8);

    registers[X86_RCX] = 0;
    RUN_64("\xf3\xa4"); /* rep movsb */
    assert_int_equal(rig.access_count, 0);
}

static void an_old_cpu_has_its_old_ways(void **state)
{
    uint64_t *registers = reset();

    rig.cpu.features = 0;
    registers[X86_RCX] = 2;
    RUN_64("\xf3\x0f\xbd\xc1"); /* lzcnt eax, ecx, as bsr */
    assert_int_equal(registers[X86_RAX], 1);
    assert_int_equal(FAULT_64("\xf3\x0f\xb8\xc1"), X86_VECTOR_UD); /* popcnt */
    assert_int_equal(FAULT_64("\x9f"), X86_VECTOR_UD);             /* lahf */
    RUN_32("\x9f");
}

static void scalar_moves_keep_or_clear_the_rest(void **state)
{
    reset()[X86_RBX] = DATA;
    __builtin_memcpy(at(DATA), "0123456789abcdef", X86_XMM_SIZE);
    RUN_64("\x44\x0f\x28\x3b");     /* movaps xmm15, [rbx] */
    RUN_64("\xf3\x44\x0f\x10\xf8"); /* movss xmm15, xmm0 */
    assert_memory_equal(rig.cpu.xmm[15], "\0\0\0\000456789abcdef", X86_XMM_SIZE);
    RUN_64("\xf2\x44\x0f\x10\x3b"); /* movsd xmm15, [rbx] */
    assert_memory_equal(rig.cpu.xmm[15], "01234567\0\0\0\0\0\0\0\0", X86_XMM_SIZE);
    RUN_64("\x66\x45\x0f\x60\xff"); /* punpcklbw xmm15, xmm15 */
    assert_memory_equal(rig.cpu.xmm[15], "0011223344556677", X86_XMM_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_and_flags_are_exact),
        cmocka_unit_test(every_condition_meets_every_flag_value),
        cmocka_unit_test(calls_push_the_address_after_them),
        cmocka_unit_test(displacements_are_relative_only_on_x64),
        cmocka_unit_test(addresses_have_their_size_and_segment),
        cmocka_unit_test(an_operand_is_accessed_once_at_its_width),
        cmocka_unit_test(locked_instructions_lose_no_update),
        cmocka_unit_test(faults_change_nothing),
        cmocka_unit_test(repeats_go_one_iteration_at_a_time),
        cmocka_unit_test(an_old_cpu_has_its_old_ways),
        cmocka_unit_test(scalar_moves_keep_or_clear_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
