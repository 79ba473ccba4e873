/* ipt_seed NUMBER: writes an input for the target `ipt` to standard output. */
#include <stdio.h>
#include <stdlib.h>

#include "sim/fuzz/readers/ipt.h"
#include "sim/pt/tests/record.h"

int main(int argc, char **argv)
{
    const uint64_t number = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    const struct recording_plan plan = {
        .base = IPT_FUZZ_BASE,
        .is_32_bit = number & 1,
        .compresses_returns = true,
        .defers_tips = number & 2,
        .has_long_tnt = number & 4,
        .psb_period = 128,
        .event_period = 60,
        .instructions = 400,
    };
    struct random random = random_for(number, 0);
    struct program program = program_make(&random, 4);
    const struct recording recording = record(&program, &plan, &random, NULL);
    uint8_t code[IPT_FUZZ_CODE_SIZE] = {0};

    memcpy(code, program.code->data, MIN(sizeof(code), program.code->len));
    fwrite(code, 1, sizeof(code), stdout);
    fwrite(recording.trace->data, 1, recording.trace->len, stdout);
    g_byte_array_unref(recording.trace);
    program_free(&program);
    return fflush(stdout) == 0 ? 0 : 1;
}
