#include "sim/inspect/tests/unwind/subject.h"

#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

const struct subject_file subject_files[SUBJECT_COUNT] = {
    {"forms", BUILT("tests/unwind/forms.dll"), 10},
    {"ntdll", NTSIM_WINE_DLLS "/ntdll.dll", 500},
    {"kernelbase", NTSIM_WINE_DLLS "/kernelbase.dll", 500},
    {"ucrtbase", NTSIM_WINE_DLLS "/ucrtbase.dll", 500},
    {"python312", NTSIM_MSVC_SAMPLE ".dll", 5000},
};

char *subject_answers_path(const struct subject_file *file)
{
    return g_strconcat(BUILT("tests/unwind/"), file->name, ".answers", NULL);
}

bool subject_decode(const struct subject *subject, uint32_t rva, struct instruction *instruction)
{
    size_t size = ZYDIS_MAX_INSTRUCTION_LENGTH;

    while (size != 0 && !pe_image_at(&subject->image, rva, size)) {
        size--;
    }
    instruction->rva = rva;
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&subject->decoder,
                                               pe_image_at(&subject->image, rva, size), size,
                                               &instruction->decoded, instruction->operands));
}

/* MSVC ends a function's range with its switch tables, and reads them as [base + 4 * i + RVA]. */
static void note_table(const struct subject *subject, const ZydisDecodedInstruction *decoded,
                       bool *is_table)
{
    const uint64_t rva = (uint64_t)decoded->raw.disp.value;

    if (decoded->mnemonic == ZYDIS_MNEMONIC_MOV && (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB) &&
        1U << decoded->raw.sib.scale == sizeof(uint32_t) && rva % sizeof(uint32_t) == 0 &&
        pe_image_is_code(&subject->image, rva)) {
        const void *first = pe_image_at(&subject->image, rva, sizeof(uint32_t));

        is_table[rva] = first && pe_function_at(&subject->image, load32(first));
    }
}

static void list_function(const struct subject *subject, const struct pe_function *function,
                          bool *is_table)
{
    ZydisDecodedInstruction decoded;

    for (uint32_t rva = function->begin; rva < function->end && !is_table[rva];
         rva += decoded.length) {
        const size_t size = function->end - rva;

        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&subject->decoder, NULL,
                                                        pe_image_at(&subject->image, rva, size),
                                                        size, &decoded))) {
            fail_msg("Zydis finds no instruction at 0x%x", rva);
        }
        g_array_append_val(subject->starts, rva);
        note_table(subject, &decoded, is_table);
    }
}

struct subject *subject_open(const struct subject_file *file)
{
    size_t size;
    size_t count;

    if (!g_file_test(file->path, G_FILE_TEST_EXISTS)) {
        fail_msg("%s is missing. Run ci/setup.sh --dev, and build.", file->path);
    }
    struct subject *subject = g_new0(struct subject, 1);
    subject->bytes = scratch_read(file->path);
    subject->starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    ZydisDecoderInit(&subject->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);

    const void *data = g_bytes_get_data(subject->bytes, &size);
    assert_int_equal(pe_image_open(&subject->image, data, size, PE_LAYOUT_FILE), PE_OK);

    g_autofree bool *is_table = g_new0(bool, subject->image.optional->image_size);
    const struct pe_function *functions = pe_functions(&subject->image, &count);
    for (size_t i = 0; i < count; i++) {
        list_function(subject, &functions[i], is_table);
    }
    return subject;
}

void subject_free(struct subject *subject)
{
    g_bytes_unref(subject->bytes);
    g_array_unref(subject->starts);
    g_free(subject);
}
