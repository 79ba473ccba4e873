/* Turns a trace into a seed for the trace target. */
#include <stdio.h>
#include <stdlib.h>

#include "sim/fuzz/readers/plain_trace.h"

int main(int argc, char **argv)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    g_autofree char *trace = NULL;
    size_t size;

    if (argc != 3) {
        fputs("usage: unpack_trace TRACE SEED\n", stderr);
        return EXIT_FAILURE;
    }
    if (!g_file_get_contents(argv[1], &trace, &size, &error) ||
        !plain_trace_unpack((const uint8_t *)trace, size, plain) ||
        !g_file_set_contents(argv[2], (const char *)plain->data, plain->len, &error)) {
        fprintf(stderr, "unpack_trace: %s: %s\n", argv[1],
                error ? error->message : "it is not a whole trace");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
