/* Our x64 unwinder against Wine's RtlVirtualUnwind, at every instruction of the subjects. */
#include <inttypes.h>

#include "cores/pe/unwind.h"
#include "sim/inspect/tests/unwind/verdict.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

enum {
    MAX_SHOWN = 8
};

static bool read_stack(void *context, uint64_t address, void *buffer, size_t size)
{
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        store64((uint8_t *)buffer + offset, stack_word(address + offset));
    }
    return range_fits(address - STACK_BASE, size, STACK_SIZE);
}

static struct answer our_answer(const struct pe_image *image, uint32_t rva)
{
    struct answer answer = starting_state();
    const struct pe_unwind_registers registers = {&answer.ip, answer.general, (void *)answer.xmm};
    struct pe_frame frame;

    answer.ip = image->preferred_base + rva;
    answer.failed = pe_unwind(image, image->preferred_base, pe_function_at(image, rva), registers,
                              &(struct pe_unwind_port){read_stack, NULL}, &frame) != PE_OK;
    answer.establisher = frame.establisher;
    answer.handler_flags = frame.handler_flags;
    answer.handler = frame.handler;
    answer.handler_data = frame.handler_data;
    return answer;
}

/* One pointer into `stored` for each of `count` instructions. */
static const struct answer **expand_runs(GBytes *stored, size_t count)
{
    size_t size;
    const struct answer_run *runs = g_bytes_get_data(stored, &size);
    const struct answer **answers = g_new(const struct answer *, count);
    size_t filled = 0;

    for (size_t i = 0; i < size / sizeof(*runs); i++) {
        assert_true(range_fits(filled, runs[i].count, count));
        for (uint64_t j = 0; j < runs[i].count; j++) {
            answers[filled++] = &runs[i].answer;
        }
    }
    assert_int_equal(filled, count);
    return answers;
}

static void show_field(const char *name, uint64_t ours, uint64_t wine)
{
    if (ours != wine) {
        print_message("    %s: ours %" PRIx64 ", Wine's %" PRIx64 "\n", name, ours, wine);
    }
}

static void show_difference(uint32_t rva, const struct answer *ours, const struct answer *wine)
{
    print_message("  no rule explains RVA 0x%x%s\n", rva,
                  answers_equal(ours, wine) ? ", where both overlook an epilogue" : "");
    show_field("failed", ours->failed, wine->failed);
    show_field("ip", ours->ip, wine->ip);
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++) {
        show_field(ZydisRegisterGetString(ZYDIS_REGISTER_RAX + i), ours->general[i],
                   wine->general[i]);
    }
    for (unsigned i = 0; i < XMM_COUNT; i++) {
        show_field(ZydisRegisterGetString(ZYDIS_REGISTER_XMM0 + i), ours->xmm[i][0],
                   wine->xmm[i][0]);
    }
    show_field("establisher", ours->establisher, wine->establisher);
    show_field("handler flags", ours->handler_flags, wine->handler_flags);
    show_field("handler", ours->handler, wine->handler);
    show_field("handler data", ours->handler_data, wine->handler_data);
}

/* Returns how many entries start a function. */
static size_t show_counts(const char *name, const struct subject *subject, const size_t *verdicts)
{
    size_t count;
    const struct pe_function *entries = pe_functions(&subject->image, &count);
    size_t functions = 0;

    for (size_t i = 0; i < count; i++) {
        functions += pe_function_classify(&subject->image, &entries[i]) != PE_FUNCTION_FRAGMENT;
    }
    print_message("%s: %zu functions, %zu entries, %u instructions\n", name, functions, count,
                  subject->starts->len);
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        if (verdicts[verdict] != 0) {
            print_message("%9zu %s\n", verdicts[verdict], verdict_text(verdict));
        }
    }
    return functions;
}

static void every_difference_is_explained(void **state)
{
    const struct subject_file *file = *state;
    struct subject *subject = subject_open(file);
    g_autofree char *path = subject_answers_path(file);
    g_autoptr(GBytes) stored = scratch_read(path);
    g_autofree const struct answer **wine = expand_runs(stored, subject->starts->len);
    size_t verdicts[VERDICT_COUNT] = {0};

    for (size_t i = 0; i < subject->starts->len; i++) {
        const uint32_t rva = subject_start(subject, i);
        const struct answer ours = our_answer(&subject->image, rva);
        const enum verdict verdict = verdict_for(subject, i, &ours, wine);

        if (verdicts[verdict]++ < MAX_SHOWN && verdict == VERDICT_UNEXPLAINED) {
            show_difference(rva, &ours, wine[i]);
        }
    }
    const size_t functions = show_counts(file->name, subject, verdicts);
    subject_free(subject);
    assert_int_equal(verdicts[VERDICT_UNEXPLAINED], 0);
    assert_true(functions >= file->least_functions);
}

/* An argument names the one subject to compare. */
int main(int argc, char **argv)
{
    struct CMUnitTest tests[SUBJECT_COUNT];

    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        tests[i] = (struct CMUnitTest){.name = subject_files[i].name,
                                       .test_func = every_difference_is_explained,
                                       .initial_state = (void *)&subject_files[i]};
    }
    if (argc > 1) {
        cmocka_set_test_filter(argv[1]);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
