/*
 * Any file that `ntsim pt decode` takes, such as an ETL file, through one of its formats. One that
 * starts as a plain trace does (see plain_trace.h) is packed first.
 */
#include "sim/fuzz/readers/memory_file.h"
#include "sim/fuzz/readers/plain_trace.h"
#include "sim/pt/output/print.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *out;
    g_autoptr(GByteArray) file = g_byte_array_new();

    out = out ?: fopen("/dev/null", "we");
    if (plain_trace_starts(data, size)) {
        plain_trace_pack(data, size, file);
    } else {
        g_byte_array_append(file, data, (guint)size);
    }
    g_autoptr(pt_code_t) code = pt_code_new();
    g_autoptr(pt_input_t) input = pt_input_open(store_in_memory(file->data, file->len), code, NULL);
    const struct pt_request request = {
        .input = input,
        .code = code,
        .format = size % (PT_CALLS + 1),
        .cpu = PT_ANY,
        .thread = PT_ANY,
        .progress = &(struct pt_progress){0},
        .out = out,
        .trace_path = "/dev/null",
    };

    if (input) {
        pt_print(&request, NULL);
    }
    return 0;
}
