/* Instructions: the emulator's own forms, and near misses of them that it may wrongly accept. */
#include "sim/fuzz/emulate/generate.h"

enum {
    NEAR_MISS_ONE_IN = 4
};

/* A form that the table does not have, or has by luck. */
static struct x86_form near_miss(struct x86_form form, struct random *random)
{
    static const uint8_t prefixes[] = {0, PREFIX_OPERAND_SIZE, PREFIX_REPNE, PREFIX_REP,
                                       PREFIX_LOCK};

    switch (random_below(random, 6)) {
    case 0:
        form.prefix = RANDOM_PICK(random, prefixes);
        break;
    case 1:
        form.traits |= X86_LOCKABLE;
        break;
    case 2:
        form.digit = X86_ANY_DIGIT;
        break;
    case 3:
        form.opcode ^= (uint8_t)(1U << random_below(random, 8));
        break;
    case 4:
        form.map = (uint8_t)random_below(random, X86_MAP_0F3A + 1);
        break;
    default:
        form.opcode = (uint8_t)random_below(random, 256);
        form.traits |= X86_MODRM;
        form.digit = X86_ANY_DIGIT;
        break;
    }
    form.traits &= (uint16_t)~(X86_ONLY_MEMORY | X86_ONLY_REGISTER);
    return form;
}

static void put_prefixes(struct code_writer *writer, const struct x86_form *form)
{
    struct random *random = writer->random;
    const bool repeats = form->traits & X86_STRING;
    const struct {
        uint8_t prefix;
        unsigned one_in; /* 0 for never */
    } choices[] = {
        {PREFIX_FS, 12},
        {PREFIX_GS, 24},
        {PREFIX_ADDRESS_SIZE, 8},
        {PREFIX_OPERAND_SIZE, form->traits & (X86_BYTE | X86_PREFIXED) ? 16 : 4},
        {PREFIX_LOCK, form->traits & X86_LOCKABLE ? 4 : 0},
        {PREFIX_REPNE, repeats ? 4 : 0},
        {PREFIX_REP, repeats ? 3 : 0},
    };

    if (random_one_in(random, 6)) {
        code_put_prefixes(writer, 1 + random_below(random, random_one_in(random, 8) ? 12 : 2));
    }
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (choices[i].one_in && random_one_in(random, choices[i].one_in)) {
            code_put(writer, choices[i].prefix);
        }
    }
    if (form->prefix) {
        code_put(writer, form->prefix);
    }
    if (writer->arch == ARCH_X64 && !random_one_in(random, 3)) {
        code_put(writer, PREFIX_REX | random_below(random, 16));
    }
}

static struct code encode(enum architecture arch, const struct x86_form *form,
                          struct random *random)
{
    struct code_writer writer = {.random = random, .arch = arch};

    put_prefixes(&writer, form);
    code_put_opcode(&writer, form->map, form->opcode + random_below(random, form->opcode_count));
    if (form->traits & X86_MODRM) {
        const bool is_memory = (form->traits & X86_ONLY_MEMORY) ||
                               (!(form->traits & X86_ONLY_REGISTER) && random_one_in(random, 2));

        code_put_modrm(&writer, is_memory,
                       form->digit == X86_ANY_DIGIT ? random_below(random, 8) : form->digit);
    }
    code_put_tail(&writer);
    return writer.code;
}

/* No state can aim an operand that has no register, so its displacement has to. */
static void aim_displacement(const struct subject *subject, struct random *random, uint64_t ip,
                             struct code *code)
{
    const struct subject_access *access = &subject->accesses[0];
    const struct sandbox_state state = {.ip = ip};

    if (subject->access_count == 0 || access->base != SUBJECT_NO_REGISTER ||
        access->index != SUBJECT_NO_REGISTER) {
        return;
    }
    const uint64_t displacement = access->displacement +
                                  generate_address(subject->arch, random, access->size) -
                                  subject_address(subject, access, &state);

    memcpy(code->bytes + subject->insn.raw.disp.offset, &displacement,
           subject->insn.raw.disp.size / 8U);
}

void generate_finish(struct subject *subject, struct random *random, uint64_t ip)
{
    const size_t length = subject_longest(subject);
    struct code code = subject->code;

    memset(code.bytes + length, 0, sizeof(code.bytes) - length);
    aim_displacement(subject, random, ip, &code);
    subject_set(subject, &code);
}

void generate_instruction(struct subject *subject, struct random *random, uint64_t ip)
{
    for (;;) {
        struct x86_form form = x86_forms[random_below(random, x86_form_count)];

        if (random_one_in(random, NEAR_MISS_ONE_IN)) {
            form = near_miss(form, random);
        }
        const struct code code = encode(subject->arch, &form, random);

        subject_set(subject, &code);
        if (subject->refusal == X86_ACCEPTED) {
            generate_finish(subject, random, ip);
            return;
        }
    }
}
