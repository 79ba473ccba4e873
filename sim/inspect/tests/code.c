/* What is worked out from the kernel's code, against its types and against others' tools. */
#include "cores/pe/linkage.h"
#include "sim/inspect/arguments.h"
#include "sim/inspect/boundaries.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

static const char *const kernels[ARCH_COUNT] = {
    [ARCH_X64] = BUILT("guest/x64/ntoskrnl.exe"),
    [ARCH_X86] = BUILT("guest/x86/ntoskrnl.exe"),
};

static const struct function *function_named(struct module *module, const char *name)
{
    const GPtrArray *functions = module_functions(module)->functions;

    for (size_t i = 0; i < functions->len; i++) {
        const struct function *function = functions->pdata[i];

        if (g_ptr_array_find_with_equal_func(function->names, name, g_str_equal, NULL)) {
            return function;
        }
    }
    return NULL;
}

/* The library contradicts mingw-w64's headers on this one, and on some registers of fastcall. */
static bool is_to_be_trusted(const char *name, struct pdb_decoration decoration)
{
    return !strstr(name, "RtlRaiseException") &&
           (decoration.convention != PDB_FASTCALL || decoration.bytes > 2 * sizeof(uint32_t));
}

static void types_give_the_bytes_that_mingws_import_library_has(void **state)
{
    struct module *kernel = module_open(kernels[ARCH_X86], MODULE_KERNEL, NULL);
    g_autofree char *library =
        g_strdup(RUN("i686-w64-mingw32-gcc", "-print-file-name=libntoskrnl.a")->out);
    g_auto(GStrv) lines = g_strsplit(RUN("i686-w64-mingw32-nm", g_strchomp(library))->out, "\n", 0);
    unsigned checked = 0;

    for (char **line = lines; *line; line++) {
        char *name = strstr(*line, " T ") ? strrchr(*line, ' ') + 1 : *line + strlen(*line);
        const struct pdb_decoration decoration = pdb_decoration_of(name);
        const struct function *function = decoration.convention == PDB_CDECL
                                              ? NULL
                                              : function_named(kernel, pdb_undecorate(name, false));

        if (function && function->signature && is_to_be_trusted(name, decoration) &&
            pe_export_by_name(&kernel->pe, function->names->pdata[0])) {
            const struct argument_layout layout = function_arguments(kernel, function);

            if (layout.registers + layout.stack != MIN(decoration.bytes / 4, LOG_MAX_ARGUMENTS) ||
                (layout.registers != 0 && decoration.convention != PDB_FASTCALL)) {
                fail_msg("%s: %u registers and %u words", name, layout.registers, layout.stack);
            }
            checked++;
        }
    }
    assert_true(checked > 400);
    module_free(kernel);
}

static void code_never_shows_more_stack_words_than_the_type_has(void **state)
{
    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        struct module *kernel = module_open(kernels[arch], MODULE_KERNEL, NULL);
        const GPtrArray *functions = module_functions(kernel)->functions;
        unsigned checked = 0;
        unsigned exact = 0;

        for (size_t i = 0; i < functions->len; i++) {
            struct function *function = functions->pdata[i];
            const struct pdb_signature *type = function->signature;

            if (!type || function->is_static || type->is_variadic) {
                continue;
            }
            const struct argument_layout typed = function_arguments(kernel, function);
            g_autofree struct pdb_signature *hidden = g_steal_pointer(&function->signature);
            function->decoration = (struct pdb_decoration){0};
            const struct argument_layout read = function_arguments(kernel, function);

            if (read.stack > typed.stack || typed.count < MIN(hidden->count, LOG_MAX_ARGUMENTS)) {
                fail_msg("%s %s: the code reads more than its type has", arch_name(arch),
                         function_name(function));
            }
            checked++;
            exact += read.stack == typed.stack && read.registers == typed.registers;
        }
        print_message("%s: the code alone gives the words of %u of %u\n", arch_name(arch), exact,
                      checked);
        assert_true(checked > 1000 && exact > checked * 3 / 4);
        module_free(kernel);
    }
}

/*
 * The kernel's C functions have no data among their code, so a sweep gets all their instructions.
 */
static void boundaries_are_those_of_a_sweep_but_for_filler(void **state)
{
    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        struct module *kernel = module_open(kernels[arch], MODULE_KERNEL, NULL);
        const GPtrArray *functions = module_functions(kernel)->functions;
        size_t found = 0;
        size_t missed = 0;

        for (size_t i = 0; i < functions->len; i++) {
            const struct function *function = functions->pdata[i];
            g_autoptr(GArray) offsets =
                function->signature ? function_boundaries(kernel, function) : NULL;
            struct x86_insn insn;
            size_t next = 0;

            for (uint32_t offset = 0; offsets && next < offsets->len; offset += insn.length) {
                const uint32_t boundary = g_array_index(offsets, uint32_t, next);

                if (boundary < offset ||
                    x86_decode(kernel->pe.data + function->rva + offset, X86_MAX_LENGTH,
                               pe_image_mode(&kernel->pe), &insn) != X86_OK) {
                    fail_msg("%s+0x%x is no boundary", function_name(function), boundary);
                }
                missed += boundary != offset && !x86_is_filler(&insn);
                next += boundary == offset;
            }
            found += next;
        }
        print_message("%s: %zu boundaries found, and %zu missed\n", arch_name(arch), found, missed);
        assert_true(found > 50000 && missed < found / 200);
        module_free(kernel);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_give_the_bytes_that_mingws_import_library_has),
        cmocka_unit_test(code_never_shows_more_stack_words_than_the_type_has),
        cmocka_unit_test(boundaries_are_those_of_a_sweep_but_for_filler),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
