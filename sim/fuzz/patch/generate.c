#include "sim/fuzz/patch/generate.h"

#include "sim/fuzz/any_code.h"
#include "sim/fuzz/patch/function.h"

enum {
    MODRM_REG = 0x38,
    MODRM_RIP_RELATIVE = 0x05, /* and absolute on x86 */
    MODRM_SIB_DISPLACEMENT_8 = 0x44,
    SIB_STACK = 0x24,
};

/* It favours what a mover has to rewrite: branches, and push, pop and call with an operand. */
static void choose_known(struct subject *subject, struct random *random, uint64_t ip)
{
    const bool wants_branch = random_one_in(random, 2);
    const bool wants_stack = !wants_branch && random_one_in(random, 8);

    do {
        generate_instruction(subject, random, ip);
    } while ((wants_branch && !subject->is_stepped) ||
             (wants_stack && (subject->access_count < 2 || !subject->insn.raw.modrm.offset)));
}

/* With one of those that a move affects: relative to the instruction, or to the stack pointer. */
static void replace_operand(struct subject *subject, struct random *random)
{
    struct code_writer writer = {random, subject->arch, subject->code,
                                 subject->insn.raw.modrm.offset};
    const unsigned reg = subject->code.bytes[writer.size] & MODRM_REG;

    if (random_one_in(random, 4)) {
        code_put(&writer, reg | MODRM_SIB_DISPLACEMENT_8);
        code_put(&writer, SIB_STACK);
    } else {
        code_put(&writer, reg | MODRM_RIP_RELATIVE);
    }
    code_put_tail(&writer);
    subject_set(subject, &writer.code);
}

static void choose_focus(struct subject *subject, struct random *random, uint64_t ip)
{
    struct code code;

    if (random_one_in(random, 2)) {
        choose_known(subject, random, ip);
    } else {
        code = code_generate_defined(subject->arch, &subject->decoder, random);
        subject_set(subject, &code);
    }
    if ((subject->insn.attributes & ZYDIS_ATTRIB_HAS_MODRM) && !random_one_in(random, 3)) {
        replace_operand(subject, random);
    }
    generate_finish(subject, random, ip);
}

static void choose_layout(struct random *random, struct patch_case *item)
{
    for (size_t i = 0; i < CHOICE_COUNT; i++) {
        const bool is_lead = i == CHOICE_FIRST_LEAD || i == CHOICE_SECOND_LEAD;

        item->choices[i] = is_lead && !random_one_in(random, 3)
                               ? LEAD_NONE
                               : (uint8_t)random_below(random, case_choice_limits[i]);
    }
}

void patch_case_generate(struct generator *generator, struct random random, struct patch_case *item)
{
    /*
     * From the first, a RIP-relative operand reaches the data. Edge values point into the second.
     */
    static const uint8_t areas[] = {0, 0, 0, 0, 0, 0, 2, 3};
    const enum architecture arch = generator->subject.arch;
    struct sandbox_state *state = &generator->state;
    struct function function;

    generate_registers(arch, &random, state);
    do {
        state->ip = world_code_area(arch, arch == ARCH_X64 ? RANDOM_PICK(&random, areas) : 0) +
                    CASE_FOCUS_OFFSET;
        choose_focus(&generator->subject, &random, state->ip);
        choose_layout(&random, item);
    } while (!generate_state(generator, random, &item->focus) ||
             function_build(&function, &generator->subject, item));
    item->focus.state.general[X86_RSP] = 0;
}
