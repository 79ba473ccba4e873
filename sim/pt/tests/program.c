#include "sim/pt/tests/program.h"

struct encoding {
    const char *bytes;
    unsigned size;
};

#define ENCODING(bytes) {bytes, sizeof(bytes) - 1}

static const struct encoding plain[] = {
    ENCODING("\x90"),
    ENCODING("\x01\xc8"),
    ENCODING("\x8b\x45\x08"),
    ENCODING("\x66\x0f\xef\xc0"),
    ENCODING("\xb8\xc3\xc3\xc3\xc3"),
    ENCODING("\xe8\0\0\0\0"), /* a call that is none to the trace */
    ENCODING("\xc7\x84\x24\1\2\3\4\5\6\7\x08"),
};

static const struct encoding branches[] = {
    [STEP_CONDITION] = ENCODING("\x0f\x85\0\0\0\0"),
    [STEP_JUMP] = ENCODING("\xe9\0\0\0\0"),
    [STEP_CALL] = ENCODING("\xe8\0\0\0\0"),
    [STEP_INDIRECT_CALL] = ENCODING("\xff\xd0"),
    [STEP_INDIRECT_JUMP] = ENCODING("\xff\x20"),
    [STEP_FAR_JUMP] = ENCODING("\xff\x28"),
    [STEP_RETURN] = ENCODING("\xc3"),
};

static uint32_t start_of(const struct program *program, uint32_t function)
{
    return g_array_index(program->starts, uint32_t, function);
}

uint32_t program_later_function(const struct program *program, struct random *random,
                                uint32_t function)
{
    return start_of(program,
                    function + 1 + random_below(random, program->starts->len - 1 - function));
}

static void append(struct program *program, struct random *random, struct program_step step)
{
    const struct encoding *encoding =
        step.kind == STEP_PLAIN ? &RANDOM_PICK(random, plain) : &branches[step.kind];

    step.offset = program->code->len;
    g_array_append_val(program->steps, step);
    g_byte_array_append(program->code, (const uint8_t *)encoding->bytes, encoding->size);
}

static enum step_kind choose_kind(struct random *random, bool may_call)
{
    static const unsigned shares[] = {
        [STEP_CONDITION] = 160,   [STEP_JUMP] = 15,         [STEP_CALL] = 25,
        [STEP_INDIRECT_CALL] = 5, [STEP_INDIRECT_JUMP] = 3, [STEP_FAR_JUMP] = 1,
    };
    unsigned draw = random_below(random, 1000);

    for (enum step_kind kind = STEP_CONDITION; kind < COUNT_OF(shares); draw -= shares[kind++]) {
        if (draw < shares[kind]) {
            return may_call || (kind != STEP_CALL && kind != STEP_INDIRECT_CALL) ? kind
                                                                                 : STEP_PLAIN;
        }
    }
    return STEP_PLAIN;
}

static void append_function(struct program *program, struct random *random, uint32_t function,
                            uint32_t last)
{
    static const unsigned percents[] = {0, 2, 10, 50, 90, 98, 100};
    const uint32_t first = start_of(program, function);

    for (uint32_t index = first; index < last; index++) {
        struct program_step step = {
            .kind = choose_kind(random, function + 1 < program->starts->len),
            .target = index + 1 + random_below(random, MIN(last - index, 12)),
            .function = function,
            .percent = RANDOM_PICK(random, percents),
        };

        if (step.kind == STEP_CALL || step.kind == STEP_INDIRECT_CALL) {
            step.target = program_later_function(program, random, function);
        } else if (step.kind == STEP_CONDITION && random_one_in(random, 8)) {
            step.target = index - random_below(random, MIN(index - first + 1, 8));
            step.percent = 70;
        }
        append(program, random, step);
    }
    append(program, random, (struct program_step){.kind = STEP_RETURN});
}

static void fill_in_displacements(struct program *program)
{
    for (uint32_t i = 0; i < program->steps->len; i++) {
        const struct program_step *step = program_step(program, i);

        if (step->kind >= STEP_CONDITION && step->kind <= STEP_CALL) {
            const uint32_t end = step->offset + branches[step->kind].size;

            store32(program->code->data + end - sizeof(end),
                    program_step(program, step->target)->offset - end);
        }
    }
}

struct program program_make(struct random *random, unsigned function_count)
{
    struct program program = {
        .code = g_byte_array_new(),
        .steps = g_array_new(FALSE, FALSE, sizeof(struct program_step)),
        .starts = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    uint32_t end = 0;

    for (unsigned i = 0; i < function_count; i++) {
        g_array_append_val(program.starts, end);
        end += i == 0 ? 2 : 1 + random_below(random, 80);
    }
    append(&program, random, (struct program_step){.kind = STEP_INDIRECT_CALL});
    append(&program, random, (struct program_step){.kind = STEP_JUMP});
    for (unsigned i = 1; i < function_count; i++) {
        append_function(&program, random, i,
                        (i + 1 < function_count ? start_of(&program, i + 1) : end) - 1);
    }
    fill_in_displacements(&program);
    program.handler = program.code->len;
    g_byte_array_append(program.code, (const uint8_t *)"\xcf", 1);
    return program;
}

void program_free(struct program *program)
{
    g_byte_array_unref(program->code);
    g_array_unref(program->steps);
    g_array_unref(program->starts);
}
