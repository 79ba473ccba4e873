/*
 * What other CPUs may do is no finding, and what none does is one. The host's part is played by the
 * emulator's own result, altered, so these hold on any host.
 */

#include "sim/fuzz/emulate/compare.h"
#include "sim/fuzz/emulate/generate.h"
#include "sim/fuzz/emulate/model.h"
#include "sim/machine/cpu.h"
#include "sim/tests/test.h"

#define ALL_FEATURES UINT32_MAX

static struct subject subject;
static struct emulate_case item;
static struct sandbox_result ours;
static struct sandbox_result host;
static uint64_t iterations;

static void run(enum architecture arch, const char *text)
{
    struct world_memory *memory = world_memory_new();

    item = (struct emulate_case){0};
    assert_true(case_parse(arch, text, &item, NULL));
    subject_init(&subject, arch, ALL_FEATURES);
    subject_set(&subject, &item.code);
    iterations = model_run(&subject, ALL_FEATURES, memory, &item, &ours);
    host = ours;
    g_aligned_free(memory);
}

static bool agrees(void)
{
    const struct leeway leeway = leeway_of(&subject, &item, iterations, &host);

    return compare_results(&leeway, &ours, &host);
}

static bool flag_is_open(const char *text, uint64_t flag)
{
    run(ARCH_X64, text);
    host.after.flags ^= flag;
    return agrees();
}

static bool may_fault(enum architecture arch, const char *text, uint32_t vector, uint64_t address)
{
    run(arch, text);
    host.vector = vector;
    host.address = address;
    return agrees();
}

static void undefined_flags_follow_the_count(void **state)
{
    assert_false(flag_is_open("d3e0,rcx=20", X86_AF)); /* shl eax, cl */
    assert_true(flag_is_open("d3e0,rcx=1", X86_AF));
    assert_false(flag_is_open("d3e0,rcx=1", X86_OF));
    assert_true(flag_is_open("d3e0,rcx=2", X86_OF));
    assert_false(flag_is_open("d2e0,rcx=7", X86_CF)); /* shl al, cl */
    assert_true(flag_is_open("d2e0,rcx=8", X86_CF));
    assert_false(flag_is_open("d3c0,rcx=2", X86_AF)); /* rol eax, cl */
    assert_false(flag_is_open("19d8", X86_AF));       /* sbb eax, ebx */
    assert_true(flag_is_open("f7e3", X86_ZF));        /* mul ebx */
    assert_false(flag_is_open("f723", X86_ZF));       /* mul dword [rbx], which faults */
}

/* A CPU that happens to leave an undefined flag alone would hide an error in either list. */
static void both_lists_of_undefined_flags_agree(void **state)
{
    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        struct generator generator = {0};

        subject_init(&generator.subject, arch, ALL_FEATURES);
        for (uint64_t index = 0; index < 1000000; index += GENERATE_STATES / 2) {
            struct x86_cpu cpu = {.features = ALL_FEATURES};

            generate_case(&generator, 0, index, &item);
            memcpy(cpu.registers, item.state.general, sizeof(cpu.registers));

            const uint32_t claimed = x86_undefined_flags(&generator.subject.prepared, &cpu);
            const uint32_t listed = subject_undefined_flags(&generator.subject, &item.state);
            if (claimed != listed) {
                fail_msg("%s: %x, not %x", generator.subject.prepared.form->name, claimed, listed);
            }
        }
    }
}

static void faults_are_exact_where_cpus_agree(void **state)
{
    assert_false(may_fault(ARCH_X64, "8b03,rbx=1000", VECTOR_GP, 0));
    assert_false(may_fault(ARCH_X64, "8b03,rbx=1000", VECTOR_PF, 0x1001));
    assert_false(may_fault(ARCH_X64, "8b03,rbx=70001ffe", VECTOR_PF, 0x70001ffe));
    assert_false(may_fault(ARCH_X64, "8b03,rbx=8000000000000000", VECTOR_SS, 0));

    run(ARCH_X64, "8903,rbx=1000");
    host.error_code ^= PAGE_FAULT_WRITE;
    assert_false(agrees());
}

static void faults_are_open_where_they_differ(void **state)
{
    /* 57-bit addresses, LASS, a 4 GB limit, and which string cmps reads first */
    assert_true(may_fault(ARCH_X64, "8b03,rbx=800000000000", VECTOR_PF, 0x800000000000));
    assert_true(may_fault(ARCH_X64, "8b03,rbx=ffff900000000000", VECTOR_GP, 0));
    assert_true(may_fault(ARCH_X86, "8b03,ebx=fffffffe", VECTOR_GP, 0));
    assert_true(may_fault(ARCH_X86, "a6,esi=1000,edi=2000", VECTOR_PF, 0x2000));
}

static void strings_may_stop_short_but_not_run_on(void **state)
{
    run(ARCH_X64, "f3aa,rdi=70000f00,rcx=200"); /* rep stosb */
    host.after.general[X86_RCX] += 64;
    host.after.general[X86_RDI] -= 64;
    assert_true(agrees());
    host.after.general[X86_RCX] = ours.after.general[X86_RCX];
    assert_false(agrees());
}

static void bit_scans_may_clear_an_upper_half(void **state)
{
    run(ARCH_X64, "0fbcc3,rax=500000007"); /* bsf eax, ebx */
    host.after.general[X86_RAX] = 7;
    assert_true(agrees());
    host.after.general[X86_RAX] = 0;
    assert_false(agrees());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(undefined_flags_follow_the_count),
        cmocka_unit_test(both_lists_of_undefined_flags_agree),
        cmocka_unit_test(faults_are_exact_where_cpus_agree),
        cmocka_unit_test(faults_are_open_where_they_differ),
        cmocka_unit_test(strings_may_stop_short_but_not_run_on),
        cmocka_unit_test(bit_scans_may_clear_an_upper_half),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
