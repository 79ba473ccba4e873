/* The sandbox runs code in the right mode, reports how it ended, and survives what it does. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/fuzz/sandbox/sandbox.h"
#include "sim/tests/test.h"

enum {
    CODE = 0x100000,
    DATA = 0x200000,
    SLOT_SIZE = 64,
};

static const struct sandbox_region regions[] = {
    {CODE, SANDBOX_PAGE_SIZE, PROT_READ | PROT_EXEC, false},
    {DATA, SANDBOX_PAGE_SIZE, PROT_READ | PROT_WRITE, true},
};

static struct sandbox *sandbox;
static enum architecture arch;

static void open_sandbox(enum architecture wanted)
{
    g_autoptr(GError) error = NULL;

    arch = wanted;
    sandbox = sandbox_open(arch, regions, COUNT_OF(regions), &error);
    if (g_error_matches(error, SANDBOX_UNSUPPORTED, 0)) {
        print_message("%s\n", error->message);
        g_clear_error(&error);
        skip();
    }
    assert_non_null(sandbox);
}

static int close_sandbox(void **state)
{
    g_clear_pointer(&sandbox, sandbox_close);
    return 0;
}

/* Run number `index` is this code and then the exit, with rbx at the data. */
static struct sandbox_run *prepare(size_t index, const uint8_t *code, size_t size)
{
    struct sandbox_run *run = &sandbox_runs(sandbox)[index];
    const uint64_t ip = CODE + index * SLOT_SIZE;

    *run = (struct sandbox_run){.before = {.general[X86_RBX] = DATA, .ip = ip}};
    memcpy(sandbox_memory(sandbox, ip), code, size);
    sandbox_write_exit(arch, sandbox_memory(sandbox, ip + size));
    return run;
}

static const struct sandbox_result *execute(const struct sandbox_run *last)
{
    assert_true(sandbox_execute(sandbox, (size_t)(last - sandbox_runs(sandbox)) + 1, NULL));
    return &last->result;
}

static void runs_in_its_mode(void **state)
{
    open_sandbox(*(enum architecture *)*state);

    /* inc rax on x64; dec eax, inc eax on x86. Then stc, and movaps xmm0, xmm7. */
    struct sandbox_run *run = prepare(0, BYTES("\x48\xff\xc0\xf9\x0f\x28\xc7"));
    run->before.general[X86_RAX] = UINT32_MAX;
    run->before.xmm[7][1] = 77;

    const struct sandbox_result *result = execute(run);
    assert_int_equal(result->ending, SANDBOX_EXITED);
    assert_int_equal(result->after.general[X86_RAX], UINT32_MAX + (uint64_t)(arch == ARCH_X64));
    assert_int_equal(result->after.flags & 1, 1);
    assert_int_equal(result->after.xmm[0][1], 77);
}

static void reports_and_undoes_changes(void **state)
{
    open_sandbox(*(enum architecture *)*state);

    struct sandbox_run *first = prepare(0, BYTES("\x64\xff\x03")); /* inc dword fs:[rbx] */
    first->fs_base = 8;
    first->stores[0] = (struct sandbox_store){DATA + 8, 1, {41}};

    const struct sandbox_result *second = execute(prepare(1, BYTES("\x8b\x43\x08")));
    assert_int_equal(first->result.changes.count, 1);
    assert_int_equal(first->result.changes.listed[0].offset, 8);
    assert_int_equal(first->result.changes.listed[0].value, 42);
    assert_int_equal(second->after.general[X86_RAX], 0);
    assert_int_equal(second->changes.count, 0);
}

static void reports_faults(void **state)
{
    open_sandbox(*(enum architecture *)*state);

    const struct sandbox_result *result = execute(prepare(0, BYTES("\x90\x89\x43\xfe")));
    assert_int_equal(result->ending, SANDBOX_EXCEPTION);
    assert_int_equal(result->vector, SANDBOX_PAGE_FAULT);
    assert_int_equal(result->address, DATA - 2);
    assert_int_equal(result->after.ip, CODE + 1);
    assert_int_equal(result->changes.count, 0);
}

static void survives_bad_code(void **state)
{
    open_sandbox(*(enum architecture *)*state);

    struct sandbox_run *call = prepare(0, BYTES("\xcd\x80"));
    const struct sandbox_run *loop = prepare(1, BYTES("\xff\x03\xeb\xfc")); /* inc dword [rbx] */

    call->before.general[X86_RAX] = 1;                 /* exit */
    prepare(2, BYTES("\x31\xc0\x8e\xd8\x8e\xc0\xfd")); /* null ds and es; std */

    const struct sandbox_result *last = execute(prepare(3, BYTES("\x8b\x03")));
    assert_int_not_equal(call->result.ending, SANDBOX_EXITED);
    assert_int_not_equal(call->result.ending, SANDBOX_LOST);
    assert_int_equal(loop->result.ending, SANDBOX_HUNG);
    assert_int_equal(last->ending, SANDBOX_EXITED);
    assert_int_equal(last->after.general[X86_RAX], 0);
}

static void replaces_a_wrecked_child(void **state)
{
    const size_t pages = 32;
    size_t lost = 0;

    open_sandbox(*(enum architecture *)*state);
    for (size_t i = 0; i < pages; i++) {
        struct sandbox_run *run = prepare(i, BYTES("\xf3\xaa")); /* rep stosb */

        run->before.general[X86_RDI] = SANDBOX_OWN_START + i * SANDBOX_PAGE_SIZE;
        run->before.general[X86_RCX] = SANDBOX_PAGE_SIZE;
    }
    assert_int_equal(execute(prepare(pages, BYTES("\x90")))->ending, SANDBOX_EXITED);
    for (size_t i = 0; i < pages; i++) {
        lost += sandbox_runs(sandbox)[i].result.ending >= SANDBOX_HUNG;
    }
    assert_true(lost > 0);
}

/* The owner is killed while its child spins. The orphan then comes to us. */
static void ends_with_its_owner(void **state)
{
    int status = 0;

    open_sandbox(ARCH_X64);
    close_sandbox(NULL);
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    if (fork() == 0) {
        open_sandbox(ARCH_X64);
        ualarm(50000, 0);
        for (;;) {
            execute(prepare(0, BYTES("\xeb\xfe")));
        }
    }
    while (wait(&status) > 0) {
        assert_true(WIFSIGNALED(status) || WEXITSTATUS(status) == 0);
    }
}

#define ON(name, test, arch)                                                                       \
    {                                                                                              \
        #test " on " name, test, NULL, close_sandbox, &(enum architecture)                         \
        {                                                                                          \
            arch                                                                                   \
        }                                                                                          \
    }
#define ON_BOTH(test) ON("x64", test, ARCH_X64), ON("x86", test, ARCH_X86)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(runs_in_its_mode),         ON_BOTH(reports_and_undoes_changes),
        ON_BOTH(reports_faults),           ON_BOTH(survives_bad_code),
        ON_BOTH(replaces_a_wrecked_child), cmocka_unit_test(ends_with_its_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
