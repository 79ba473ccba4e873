/*
 * Every x86 export must take its arguments as its callers pass them. The reference is the decorated
 * names in mingw-w64's import libraries, and the subject is the kernel's machine code.
 */
#include <Zydis/Zydis.h>
#include <stdio.h>

#include "cores/pe/linkage.h"
#include "sim/inspect/module.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

enum {
    NEVER_RETURNS = -1,
    FASTCALL_REGISTER_BYTES = 8,
};

struct survey {
    const struct module *kernel;
    GHashTable *theirs; /* from plain names to decorated ones */
    GHashTable *ours;
    unsigned compared;
    unsigned unknown;
    GString *faults;
};

/* Names that the table has already are kept. */
static void read_library(GHashTable *names, const char *path)
{
    const struct output *output = RUN(NTSIM_NM, "--defined-only", "--just-symbol-name", path);
    g_auto(GStrv) symbols = g_strsplit(output->out, "\n", -1);

    assert_int_equal(output->status, 0);
    for (char **symbol = symbols; *symbol; symbol++) {
        if (g_str_has_prefix(*symbol, "__imp_")) {
            const char *decorated = *symbol + strlen("__imp_");
            g_autofree char *plain = g_strndup(decorated + 1, strcspn(decorated + 1, "@"));

            if (!g_hash_table_contains(names, plain)) {
                g_hash_table_insert(names, g_steal_pointer(&plain), g_strdup(decorated));
            }
        }
    }
}

static void read_mingw_library(GHashTable *names, const char *option)
{
    g_autofree char *path = g_strdup(RUN("i686-w64-mingw32-gcc", option)->out);

    read_library(names, g_strchomp(path));
}

static int bytes_promised(const char *decorated)
{
    const char *suffix = strchr(decorated + 1, '@');
    const int bytes = suffix ? (int)g_ascii_strtoll(suffix + 1, NULL, 10) : 0;

    /* A 64-bit argument does not go in registers, and no other fastcall export has one. */
    if (decorated[0] != '@' || strstr(decorated, "UlonglongByteSwap")) {
        return bytes;
    }
    return MAX(bytes - FASTCALL_REGISTER_BYTES, 0);
}

/* Follows every branch from `rva`, and returns the operand of the first `ret` that it meets. */
static int bytes_popped(const struct pe_image *image, uint32_t rva, GHashTable *seen)
{
    ZydisDecodedInstruction instruction;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    while (g_hash_table_add(seen, GUINT_TO_POINTER(rva))) {
        assert_true(ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, image->data + rva,
                                                               image->size - rva, &instruction)));
        const ZydisInstructionCategory category = instruction.meta.category;
        const int operand = (int)instruction.raw.imm[0].value.s;

        rva += instruction.length;
        if (instruction.mnemonic == ZYDIS_MNEMONIC_RET) {
            return operand;
        }
        if (category != ZYDIS_CATEGORY_CALL && instruction.raw.imm[0].is_relative) {
            const int bytes = bytes_popped(image, rva + (uint32_t)operand, seen);
            if (bytes != NEVER_RETURNS) {
                return bytes;
            }
        }
        /* Padding follows a call that does not return. */
        if (category == ZYDIS_CATEGORY_UNCOND_BR ||
            (instruction.mnemonic == ZYDIS_MNEMONIC_INT3 && image->data[rva] == 0xcc)) {
            break;
        }
    }
    return NEVER_RETURNS;
}

static void check_export(void *context, const struct pe_export *export)
{
    struct survey *survey = context;
    const char *ours = g_hash_table_lookup(survey->ours, export->name);
    const char *theirs = g_hash_table_lookup(survey->theirs, export->name);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    if (!pe_image_is_code(&survey->kernel->pe, export->rva)) {
        return;
    }
    assert_non_null(ours);
    *(theirs ? &survey->compared : &survey->unknown) += 1;

    const int found = bytes_popped(&survey->kernel->pe, export->rva, seen);
    const int popped = found == NEVER_RETURNS ? bytes_promised(ours) : found;

    /* The name's first letter tells fastcall from the others, which the bytes alone may not. */
    if (popped != bytes_promised(theirs ? theirs : ours) || (theirs && ours[0] != theirs[0])) {
        g_string_append_printf(survey->faults, "%s pops %d; mingw-w64 has %s\n", ours, popped,
                               theirs ? theirs : "no such name");
    }
}

static void every_x86_export_pops_what_its_callers_push(void **state)
{
    g_autoptr(GHashTable) theirs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) ours = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) faults = g_string_new(NULL);
    struct module *kernel = module_open(BUILT("guest/x86/ntoskrnl.exe"), MODULE_KERNEL, NULL);
    struct survey survey = {.kernel = kernel, .theirs = theirs, .ours = ours, .faults = faults};

    assert_non_null(kernel);
    /*
     * ntdll's comes first: it has more of Zw and Rtl, and ntoskrnl's has RtlRaiseException wrong.
     */
    read_mingw_library(theirs, "-print-file-name=libntdll.a");
    read_mingw_library(theirs, "-print-file-name=libntoskrnl.a");
    read_mingw_library(theirs, "-print-file-name=libhal.a");

    read_library(ours, BUILT("guest/x86/ntoskrnl.lib"));

    assert_int_equal(pe_exports_visit(&kernel->pe, check_export, &survey), PE_OK);
    module_free(kernel);
    print_message(
        "%u functions compared with mingw-w64, and %u that it lacks with their prototypes\n",
        survey.compared, survey.unknown);
    fputs(faults->str, stderr);
    assert_int_equal(faults->len, 0);
    assert_true(survey.compared >= 350);
}

static void drivers_built_here_import_from_hal_dll(void **state)
{
    struct module *driver =
        module_open(BUILT("fixtures/x86/verifier_arch.sys"), MODULE_DRIVER, NULL);

    assert_non_null(driver);
    assert_true(module_imports_from(driver, "hal.dll"));
    module_free(driver);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_x86_export_pops_what_its_callers_push),
        cmocka_unit_test(drivers_built_here_import_from_hal_dll),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
