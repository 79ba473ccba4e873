#include "cores/ports/nt/tracepoints.h"

NTSTATUS tracer_add_tracepoint(const struct tracer_probe *request, const struct fbt_probe *probe,
                               const struct pe_image *image)
{
    return STATUS_NOT_SUPPORTED;
}

void tracer_remove_tracepoint(uint32_t number)
{
}

NTSTATUS tracer_unhook_breakpoints(void)
{
    return STATUS_SUCCESS;
}
