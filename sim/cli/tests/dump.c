/* ntsim run --dump. The offsets here are those of Volatility 3's tables, and not the writer's. */
#include <sys/stat.h>

#include "sim/cli/tests/architecture.h"
#include "sim/machine/memory.h"

#define DEMO                  BUILT_FOR_ARCH("fixtures", "demo.sys")
#define BY_ARCH(for_x86, x64) (on_x86 ? (size_t)(for_x86) : (size_t)(x64))

enum {
    MEMORY_SIZE = 512 << 20
};

static GMappedFile *file;
static struct ram ram;

static const uint8_t *header(void)
{
    return (const uint8_t *)g_mapped_file_get_contents(file);
}

static uint64_t word_at(const uint8_t *bytes)
{
    return on_x86 ? load32(bytes) : load64(bytes);
}

static uint32_t bugcheck_code(void)
{
    return load32(header() + BY_ARCH(0x28, 0x38));
}

static uint64_t parameter(size_t index)
{
    return word_at(header() + BY_ARCH(0x2c + 4 * index, 0x40 + 8 * index));
}

static void open_dump(void)
{
    const size_t header_size = BY_ARCH(0x1000, 0x2000);
    struct stat status;

    g_clear_pointer(&file, g_mapped_file_unref);
    file = g_mapped_file_new("crash.dmp", FALSE, NULL);
    assert_non_null(file);
    assert_memory_equal(header(), on_x86 ? "PAGEDUMP" : "PAGEDU64", 8);
    assert_int_equal(load32(header() + BY_ARCH(0xf88, 0xf98)), 1);
    assert_int_equal(word_at(header() + BY_ARCH(0x70, 0xa0)), MEMORY_SIZE / PAGE_SIZE);
    assert_int_equal(stat("crash.dmp", &status), 0);
    assert_int_equal(status.st_size, header_size + MEMORY_SIZE);
    ram = (struct ram){.bytes = (uint8_t *)header() + header_size, .size = MEMORY_SIZE};
}

static void read_virtual(uint64_t address, void *buffer, size_t size)
{
    const struct physical_memory memory = ram_as_memory(&ram);
    const struct cpu_registers cpu = {
        .cr0 = CR0_PG,
        .cr3 = word_at(header() + 0x10),
        .cr4 = CR4_PAE,
        .efer = on_x86 ? 0 : EFER_LMA,
    };

    assert_int_equal(memory_read(&memory, &cpu, address, buffer, size), size);
}

static uint64_t read_word(uint64_t address)
{
    uint64_t word = 0;

    read_virtual(address, &word, BY_ARCH(4, 8));
    return word;
}

/* The base names in the loader's list. Each one's base must hold an image. */
static char *list_modules(void)
{
    const uint64_t head = word_at(header() + BY_ARCH(0x18, 0x20));
    GString *names = g_string_new(NULL);

    for (uint64_t entry = read_word(head); entry != head; entry = read_word(entry)) {
        const uint64_t name = entry + BY_ARCH(0x2c, 0x58);
        gunichar2 text[64] = {0};

        assert_int_equal((uint16_t)read_word(read_word(entry + BY_ARCH(0x18, 0x30))), 0x5a4d);
        read_virtual(read_word(name + BY_ARCH(4, 8)), text,
                     MIN((uint16_t)read_word(name), sizeof(text) - sizeof(text[0])));

        g_autofree char *converted = g_utf16_to_utf8(text, -1, NULL, NULL, NULL);
        g_string_append_printf(names, "%s ", converted);
    }
    return g_string_free(names, FALSE);
}

static uint64_t number_in(const json_t *text)
{
    return g_ascii_strtoull(json_string_value(text), NULL, 16);
}

static void assert_context_is_the_reports(const json_t *report)
{
    static const struct {
        const char *names[2];
        size_t offsets[2];
    } places[] = {
        {{"rip", "eip"}, {0xf8, 0xb8}},
        {{"rsp", "esp"}, {0x98, 0xc4}},
        {{"rax", "eax"}, {0x78, 0xb0}},
        {{"rsi", "esi"}, {0xa8, 0xa0}},
    };
    const json_t *registers = json_object_get(report, "registers");

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        assert_int_equal(word_at(header() + BY_ARCH(0x320, 0x348) + places[i].offsets[on_x86]),
                         number_in(json_object_get(registers, places[i].names[on_x86])));
    }
}

static void a_bugcheck_has_its_data_context_and_modules(void **state)
{
    g_autofree char *driver = copy_case_for_arch("cpu_faults", "divide_by_zero");

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        assert_status(NTSIM("run", driver, "--machine", machines[i], "--cpus=2", "--dump=crash.dmp",
                            "--report=report.json"),
                      3);
        open_dump();

        g_autoptr(json_t) report = read_report("report.json");
        const json_t *bugcheck = json_object_get(report, "bugcheck");
        g_autofree char *modules = list_modules();

        assert_int_equal(bugcheck_code(), number_in(json_object_get(bugcheck, "code")));
        for (size_t j = 0; j < 4; j++) {
            assert_int_equal(parameter(j),
                             number_in(json_array_get(json_object_get(bugcheck, "parameters"), j)));
        }
        assert_int_equal(load32(header() + BY_ARCH(0x24, 0x34)), 2);
        assert_context_is_the_reports(report);
        assert_string_equal(modules, "ntoskrnl.exe divide_by_zero.sys ");
    }
}

static void a_triple_fault_has_one_too(void **state)
{
    assert_status(NTSIM("run", DEMO, "--unsafe-thunk", "--probe=fbt:nt:MmAccessFault",
                        "--probe=fbt:nt:KiDoubleFault", "--dump=crash.dmp", "--report=report.json"),
                  4);
    open_dump();

    g_autoptr(json_t) report = read_report("report.json");
    g_autofree char *modules = list_modules();

    assert_int_equal(bugcheck_code(), 0x7f);
    assert_int_equal(parameter(0), 8);
    assert_context_is_the_reports(report);
    assert_string_equal(modules, "ntoskrnl.exe tracer.sys demo.sys ");
    assert_true(
        g_str_has_prefix(text_of(report, "cause"), (const char *)header() + BY_ARCH(0x820, 0xfb0)));
}

static void other_endings_have_codes_of_their_own(void **state)
{
    assert_status(NTSIM("run", DEMO, "--dump=crash.dmp"), 0);
    open_dump();
    assert_int_equal(bugcheck_code(), 0x161);

    /* The kernel has not even started. */
    assert_status(NTSIM("run", DEMO, "--max-instructions=100", "--dump=crash.dmp"), 5);
    open_dump();
    assert_int_equal(bugcheck_code(), 0xe2);
}

static void a_plugin_gets_a_live_dump_and_goes_on(void **state)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const struct output *output = NTSIM(
            "run", BUILT_FOR_ARCH("fixtures", "files.exe"), "--cpus=2", "--machine", machines[i],
            "--plugin", BUILT_FOR_ARCH("fixtures/plugins", "meddler.dll"), "--live-dump=crash.dmp");

        assert_status(output, 0);
        assert_contains(output->out, "meddler: done");
        open_dump();

        g_autofree char *modules = list_modules();
        const uint64_t sp = word_at(header() + BY_ARCH(0x320 + 0xc4, 0x348 + 0x98));

        assert_int_equal(bugcheck_code(), 0x1e1);
        assert_int_equal(parameter(3), 4);
        assert_string_equal(modules, "ntoskrnl.exe tracer.sys meddler.dll ");
        read_word(sp);
        unlink("crash.dmp");
    }
}

static void each_live_dump_of_a_scenario_has_its_file(void **state)
{
    static const char scenario[] = "steps: [live-dump, live-dump: 0x77]";

    scratch_write("s.yaml", scenario, strlen(scenario));
    assert_status(NTSIM("run", "s.yaml", "--arch", on_x86 ? "x86" : "x64", "--live-dump=crash.dmp"),
                  0);
    open_dump();
    assert_int_equal(bugcheck_code(), 0x161);
    assert_int_equal(rename("crash.dmp.2", "crash.dmp"), 0);
    open_dump();
    assert_int_equal(bugcheck_code(), 0x77);
    assert_status(NTSIM("run", "s.yaml", "--live-dump=s.yaml"), 2);
    assert_status(NTSIM("run", "s.yaml", "--live-dump=both", "--output=both"), 2);
}

static void a_pipe_gets_every_page(void **state)
{
    const struct output *output = RUN(
        "sh", "-c", "\"$0\" run \"$1\" --dump /dev/fd/3 3>&1 >/dev/null | wc -c", NTSIM_PATH, DEMO);

    assert_int_equal(g_ascii_strtoull(output->out, NULL, 10),
                     BY_ARCH(0x1000, 0x2000) + MEMORY_SIZE);
}

static void no_other_file_is_overwritten(void **state)
{
    scratch_copy(DEMO, "mine.sys");
    assert_status(NTSIM("run", "mine.sys", "--dump=mine.sys"), 2);
    assert_status(NTSIM("run", "mine.sys", "--dump=same", "--report=same"), 2);
    assert_status(NTSIM("run", "mine.sys", "--dump=other", "--output=other"), 2);
    assert_contains(NTSIM("run", "mine.sys", "--dump=nowhere/crash.dmp")->err, "nowhere/crash.dmp");
    assert_contains(NTSIM("run", "mine.sys", "--dump=/dev/full")->err, "No space left");
    assert_status(NTSIM("run", "mine.sys"), 0);
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bugcheck_has_its_data_context_and_modules),
        cmocka_unit_test(a_triple_fault_has_one_too),
        cmocka_unit_test(other_endings_have_codes_of_their_own),
        cmocka_unit_test(a_plugin_gets_a_live_dump_and_goes_on),
        cmocka_unit_test(each_live_dump_of_a_scenario_has_its_file),
        cmocka_unit_test(a_pipe_gets_every_page),
        cmocka_unit_test(no_other_file_is_overwritten),
    };

    take_test_arguments(count, arguments);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
