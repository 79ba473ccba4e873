#include "cores/ports/nt/tracer.h"

#include "cores/ports/nt/ddk/modules.h"

void *tracer_query_system(ULONG class)
{
    for (ULONG size = PAGE_SIZE;;) {
        void *buffer = tracer_allocate(size);

        if (!buffer) {
            return NULL;
        }
        const NTSTATUS status = ZwQuerySystemInformation(class, buffer, size, &size);
        if (NT_SUCCESS(status)) {
            return buffer;
        }
        tracer_free(buffer);
        if (status != STATUS_INFO_LENGTH_MISMATCH) {
            return NULL;
        }
    }
}
