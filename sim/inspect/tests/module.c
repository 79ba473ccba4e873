/* Reading images and PDBs: against LLVM's tools, and on damaged files. */
#include "sim/inspect/module.h"

#include "cores/pdb/symbols.h"
#include "cores/pe/linkage.h"
#include "cores/pe/unwind_info.h"
#include "cores/x86/decode.h"
#include "sim/inspect/arguments.h"
#include "sim/inspect/boundaries.h"
#include "sim/inspect/flow.h"
#include "sim/inspect/site.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

/* A test's state. */
struct build {
    const char *kernel;
    const char *kernel_pdb;
    const char *driver;
    const char *tracer;
    const char *gcc;
};

static const struct build x64 = {BUILT("guest/x64/ntoskrnl.exe"), BUILT("guest/x64/ntoskrnl.pdb"),
                                 BUILT("fixtures/nt_faults.sys"), BUILT("guest/x64/tracer.sys"),
                                 "x86_64-w64-mingw32-gcc"};
static const struct build x86 = {BUILT("guest/x86/ntoskrnl.exe"), BUILT("guest/x86/ntoskrnl.pdb"),
                                 BUILT("fixtures/x86/nt_faults.sys"), BUILT("guest/x86/tracer.sys"),
                                 "i686-w64-mingw32-gcc"};

#define BUILD ((const struct build *)*state)
#define ON_BOTH(test)                                                                              \
    {#test "_x64", test, NULL, NULL, (void *)&x64},                                                \
    {                                                                                              \
        #test "_x86", test, NULL, NULL, (void *)&x86                                               \
    }

/* Calls `check` with the groups of each match in a tool's output. Returns how many there were. */
static unsigned for_each_match(const struct output *output, const char *pattern,
                               void (*check)(struct module *, char **), struct module *module)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    unsigned count = 0;

    assert_int_equal(output->status, 0);
    for (g_regex_match(regex, output->out, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL), count++) {
        g_auto(GStrv) groups = g_match_info_fetch_all(match);
        check(module, groups);
    }
    return count;
}

static const struct function *function_starting(struct module *module, uint32_t rva)
{
    const struct function *function =
        function_table_find(module_functions(module), &module->pe, rva);

    assert_non_null(function);
    assert_int_equal(function->rva, rva);
    return function;
}

/* `place` is a section's number and an offset. */
static const struct function *function_at(struct module *module, char **place)
{
    return function_starting(module,
                             module->pe.sections[g_ascii_strtoull(place[0], NULL, 10) - 1].rva +
                                 (uint32_t)g_ascii_strtoull(place[1], NULL, 10));
}

static void check_procedure(struct module *module, char **groups)
{
    const struct function *function = function_at(module, groups + 2);

    assert_string_equal(function_name(function), groups[1]);
    assert_true(function->size >= g_ascii_strtoull(groups[4], NULL, 10));
}

static void check_export(struct module *module, char **groups)
{
    const uint64_t rva = g_ascii_strtoull(groups[3], NULL, 16);

    assert_int_equal(pe_export_by_name(&module->pe, groups[2]), rva);
    assert_int_equal(
        pe_export_by_ordinal(&module->pe, (uint32_t)g_ascii_strtoull(groups[1], NULL, 10)), rva);
}

static void symbols_and_exports_are_those_that_llvm_sees(void **state)
{
    struct module *kernel = module_open(BUILD->kernel, MODULE_KERNEL, NULL);

    assert_true(for_each_match(RUN(NTSIM_PDBUTIL, "dump", "--symbols", BUILD->kernel_pdb),
                               "PROC32 .*`(.*)`\\n.*addr = (\\d+):(\\d+), code size = (\\d+)",
                               check_procedure, kernel) > 300);
    assert_true(for_each_match(RUN(NTSIM_READOBJ, "--coff-exports", BUILD->kernel),
                               "Ordinal: (\\d+)\\s+Name: (\\S+)\\s+RVA: 0x(\\S+)", check_export,
                               kernel) > 200);
    module_free(kernel);
}

static void a_fault_anywhere_in_the_kernel_has_a_symbol(void **state)
{
    struct module *kernel = module_open(BUILD->kernel, MODULE_KERNEL, NULL);
    const struct pe_image *image = &kernel->pe;

    for (uint32_t rva = 0, length; rva < image->optional->image_size; rva += length) {
        struct x86_insn insn;

        length = 1;
        if (pe_image_is_code(image, rva) &&
            !function_table_find(module_functions(kernel), image, rva)) {
            if (x86_decode(pe_image_at(image, rva, 1), image->optional->image_size - rva,
                           pe_image_mode(image), &insn) != X86_OK ||
                !x86_is_filler(&insn)) {
                fail_msg("nt+0x%x is in no function", rva);
            }
            length = insn.length;
        }
    }
    module_free(kernel);
}

static bool is_beyond(const void *context, uint32_t rva)
{
    return rva >= ((const struct pe_function *)context)->end;
}

static int32_t frame_size(const struct pe_image *image, const struct pe_function *function,
                          uint32_t *body)
{
    struct pe_unwind_info info;
    struct pe_unwind_code code;
    uint32_t size = 0;

    assert_true(pe_unwind_info_read(image, function, &info));
    for (unsigned slot = 0; slot < info.slot_count && pe_unwind_code_read(&info, &slot, &code);) {
        size += code.operation == PE_UNWIND_PUSH ? 8 : 0;
        size +=
            code.operation == PE_UNWIND_ALLOCATE_SMALL || code.operation == PE_UNWIND_ALLOCATE_LARGE
                ? code.bytes
                : 0;
    }
    *body = function->begin + info.prologue_size;
    return (int32_t)size;
}

static void following_code_gives_the_frame_that_the_compiler_describes(void **state)
{
    struct module *kernel = module_open(x64.kernel, MODULE_KERNEL, NULL);
    size_t count;
    const struct pe_function *functions = pe_functions(&kernel->pe, &count);

    assert_true(count > 200);
    for (const struct pe_function *function = functions; function < functions + count; function++) {
        uint32_t body;
        const int32_t size = frame_size(&kernel->pe, function, &body);

        if (pe_function_classify(&kernel->pe, function) == PE_FUNCTION_CALLED) {
            assert_int_equal(flow_follow(&kernel->pe, function->begin, body, is_beyond, function)
                                 .at_query.above[X86_RSP],
                             size);
        }
    }
    module_free(kernel);
}

/* A false function would get a probe in the middle of code or data. */
static void without_symbols_or_unwind_data_only_true_functions_are_found(void **state)
{
    struct module *kernel = module_open(BUILD->kernel, MODULE_KERNEL, NULL);
    const struct function_table *truth = module_functions(kernel);

    scratch_copy(BUILD->kernel, "stripped.exe");
    struct module *stripped = module_open("stripped.exe", MODULE_KERNEL, NULL);
    ((struct pe_directory *)stripped->pe.directories)[PE_DIRECTORY_EXCEPTION].rva = 0;

    const GPtrArray *found = module_functions(stripped)->functions;
    for (size_t i = 0; i < found->len; i++) {
        const uint32_t rva = ((const struct function *)found->pdata[i])->rva;
        const struct function *real = function_table_find(truth, &kernel->pe, rva);

        if (!real || (real->rva != rva && !is_trap_section(pe_image_section(&kernel->pe, rva)) &&
                      strcmp(function_name(real), "SwapContext") != 0)) {
            fail_msg("0x%x is no function", rva);
        }
    }
    assert_true(found->len > truth->functions->len * 9 / 10);
    module_free(stripped);
    module_free(kernel);
}

/* Under the sanitizers, any read out of bounds fails this. */
static void damaged_images_are_read_safely_or_refused(void **state)
{
    size_t size;
    g_autofree uint8_t *original = g_bytes_unref_to_data(scratch_read(BUILD->driver), &size);
    uint64_t random = 11;
    unsigned opened = 0;

    for (unsigned i = 0; i < 3000; i++) {
        g_autofree uint8_t *copy = g_memdup2(original, size);
        struct patch_site site;

        for (unsigned changes = 0; changes < 1 + i % 8; changes++) {
            copy[test_random(&random) % (i % 2 ? 0x300 : size)] = (uint8_t)test_random(&random);
        }
        scratch_write("damaged.sys", copy, size);
        struct module *module = module_open("damaged.sys", MODULE_DRIVER, NULL);
        if (!module) {
            continue;
        }
        const struct function_table *table = module_functions(module);
        for (size_t j = 0; j < table->functions->len; j++) {
            site_plan(module, table->functions->pdata[j], (struct site_conditions){0}, &site);
            if (i % 8 == 0) {
                function_arguments(module, table->functions->pdata[j]);
                g_array_unref(function_boundaries(module, table->functions->pdata[j]));
            }
        }
        opened++;
        module_free(module);
    }
    assert_in_range(opened, 1000, 2900);
}

static void a_far_site_needs_a_gateway(void **state)
{
    struct module *module = module_open(BUILT("fixtures/demo.sys"), MODULE_DRIVER, NULL);
    const struct function *function = module_functions(module)->functions->pdata[0];
    struct site_conditions conditions = {.is_far = true};
    struct patch_site gateway;
    struct patch_site site;

    assert_contains(site_plan(module, function, conditions, &site), "more than 2 GB");
    assert_true(site_plan_gateway(module, &gateway));
    conditions.gateway = &gateway;
    assert_null(site_plan(module, function, conditions, &site));
    module_free(module);
}

static void count_symbol(void *context, const struct pdb_symbol *symbol)
{
    *(size_t *)context += strlen(symbol->name) != 0;
}

static size_t count_signatures(const struct pdb_file *pdb)
{
    struct pdb_types types;
    struct pdb_signature signature;
    size_t count = 0;

    if (pdb_types_open(&types, &pdb->msf)) {
        g_autofree struct pdb_type_entry *entries = g_new(struct pdb_type_entry, types.count);

        pdb_types_index(&types, entries);
        for (uint32_t i = 0; i < types.count; i++) {
            count += pdb_types_signature(&types, types.first + i, &signature);
        }
    }
    return count;
}

static void damaged_pdbs_are_read_safely_or_refused(void **state)
{
    size_t size;
    g_autofree uint8_t *original =
        g_bytes_unref_to_data(scratch_read(BUILT("fixtures/demo.pdb")), &size);
    uint64_t random = 13;
    unsigned refused = 0;
    size_t symbols = 0;
    size_t signatures = 0;

    for (unsigned i = 0; i < 3000; i++) {
        const size_t kept = i % 10 ? size : 1 + test_random(&random) % size;
        g_autofree uint8_t *copy = g_memdup2(original, kept);
        struct pdb_file pdb;

        for (unsigned changes = 0; changes < 20; changes++) {
            const uint64_t bits = test_random(&random);
            copy[((bits >> 32) * 4096 + (bits >> 8) % 256) % kept] =
                (uint8_t)bits; /* where blocks start */
        }
        refused += pdb_open(&pdb, copy, kept) != PDB_OK ||
                   pdb_functions_visit(&pdb, count_symbol, &symbols) != PDB_OK;
        signatures += pdb_open(&pdb, copy, kept) == PDB_OK ? count_signatures(&pdb) : 0;
    }
    assert_true(refused > 100 && symbols > 1000 && signatures > 1000);
}

static void check_popped(struct module *module, char **groups)
{
    const struct flow flow = function_flow(function_at(module, groups + 2), &module->pe, 0);

    if (flow.has_ret) {
        assert_int_equal(flow.popped, g_ascii_strtoull(groups[1], NULL, 10));
    }
}

static void following_x86_code_finds_what_a_function_pops(void **state)
{
    struct module *kernel = module_open(x86.kernel, MODULE_KERNEL, NULL);

    assert_true(for_each_match(RUN(NTSIM_PDBUTIL, "dump", "--publics", x86.kernel_pdb),
                               "`_\\w+@(\\d+)`\\n.*function, addr = (\\d+):(\\d+)", check_popped,
                               kernel) > 200);
    module_free(kernel);
}

static void x86_names_lose_their_decoration(void **state)
{
    static const char *const names[][3] = {
        /* decorated, as a public symbol, as an export */
        {"_Foo@8", "Foo", "Foo"},
        {"@Foo@8", "Foo", "Foo"},
        {"Foo@12", "Foo", "Foo"},
        {"_memcpy", "memcpy", "_memcpy"},
        {"__alldiv", "_alldiv", "__alldiv"},
        {"_Foo@bar", "Foo@bar", "_Foo@bar"},
        {"_Foo@", "Foo@", "_Foo@"},
        {"?Foo@@YGXH@4", "?Foo@@YGXH@4", "?Foo@@YGXH@4"},
        {"", "", ""},
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (unsigned is_export = 0; is_export < 2; is_export++) {
            g_autofree char *name = g_strdup(names[i][0]);

            assert_string_equal(pdb_undecorate(name, is_export), names[i][1 + is_export]);
        }
    }
}

static void check_listed(struct module *module, char **groups)
{
    function_starting(
        module, (uint32_t)(g_ascii_strtoull(groups[1], NULL, 16) - module->pe.preferred_base));
}

static void the_functions_that_llvm_sees_in_the_load_configuration_are_found(void **state)
{
    scratch_copy(BUILT("fixtures/x86/helpers.sys"), "listed.sys");

    struct module *driver = module_open("listed.sys", MODULE_ANY, NULL);
    assert_int_equal(for_each_match(RUN(NTSIM_READOBJ, "--coff-load-config", "listed.sys"),
                                    "(?m)^  0x([0-9A-F]+)", check_listed, driver),
                     3);
    module_free(driver);
}

static void check_in_library(void *context, const struct pe_import *import)
{
    void **state = context;
    const bool is_hal = strcmp(import->module, "hal.dll") == 0;
    g_autofree char *path = g_strdup(
        RUN(BUILD->gcc, is_hal ? "-print-file-name=libhal.a" : "-print-file-name=libntoskrnl.a")
            ->out);
    g_autoptr(GBytes) library = scratch_read(g_strchomp(path));
    size_t size;
    const void *bytes = g_bytes_get_data(library, &size);

    assert_true(is_hal || strcmp(import->module, "ntoskrnl.exe") == 0);
    if (!memmem(bytes, size, import->name, strlen(import->name) + 1)) {
        fail_msg("Windows' %s does not export %s", import->module, import->name);
    }
}

static void the_tracer_imports_only_what_windows_exports(void **state)
{
    struct module *tracer = module_open(BUILD->tracer, MODULE_TRACER, NULL);

    assert_true(module_imports_from(tracer, "ntoskrnl.exe"));
    pe_imports_visit(&tracer->pe, check_in_library, (void *)state);
    module_free(tracer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(symbols_and_exports_are_those_that_llvm_sees),
        ON_BOTH(a_fault_anywhere_in_the_kernel_has_a_symbol),
        cmocka_unit_test(following_code_gives_the_frame_that_the_compiler_describes),
        ON_BOTH(without_symbols_or_unwind_data_only_true_functions_are_found),
        ON_BOTH(damaged_images_are_read_safely_or_refused),
        cmocka_unit_test(a_far_site_needs_a_gateway),
        cmocka_unit_test(damaged_pdbs_are_read_safely_or_refused),
        cmocka_unit_test(following_x86_code_finds_what_a_function_pops),
        cmocka_unit_test(x86_names_lose_their_decoration),
        cmocka_unit_test(the_functions_that_llvm_sees_in_the_load_configuration_are_found),
        ON_BOTH(the_tracer_imports_only_what_windows_exports),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
