/* Counting a trace's instructions, against libipt's block decoder. Both start with cold caches. */
#include <stdio.h>
#include <time.h>

#include "sim/pt/tests/decoders.h"
#include "sim/pt/tests/record.h"

enum {
    INSTRUCTIONS = 200000000
};

static double seconds_since(clock_t start)
{
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

static bool measure(unsigned function_count)
{
    const struct recording_plan plan = {.base = 0xfffff80000001000,
                                        .compresses_returns = true,
                                        .psb_period = 4096,
                                        .instructions = INSTRUCTIONS};
    struct random random = random_for(0, function_count);
    struct program program = program_make(&random, function_count);
    const struct recording recording = record(&program, &plan, &random, NULL);
    const struct subject subject = {recording.trace->data, recording.trace->len, program.code->data,
                                    program.code->len, .base = plan.base};
    const double megabytes = (double)subject.trace_size / 1e6;

    clock_t start = clock();
    const struct decoded ours = decode_ours(&subject, SIZE_MAX, NULL);
    const double our_time = seconds_since(start);

    start = clock();
    const struct decoded theirs = decode_libipt_blocks(&subject);
    const double their_time = seconds_since(start);

    printf("%9u %8zu %8.1f %11.1f %11.1f %6.1f\n", function_count, subject.code_size / 1000,
           megabytes, megabytes / our_time, megabytes / their_time, their_time / our_time);
    g_byte_array_unref(recording.trace);
    program_free(&program);
    return ours.instructions == recording.instructions &&
           theirs.instructions == recording.instructions;
}

int main(void)
{
    puts("functions  code KB trace MB  ntsim MB/s libipt MB/s  ratio");
    for (unsigned function_count = 100; function_count <= 10000; function_count *= 10) {
        if (!measure(function_count)) {
            fputs("A decoder has counted wrongly.\n", stderr);
            return 1;
        }
    }
    return 0;
}
