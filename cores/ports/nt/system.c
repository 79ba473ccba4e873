#include "cores/ports/nt/tracer.h"

#include "cores/ports/nt/ddk/modules.h"

void tracer_narrow_path(char *to, size_t size, PCUNICODE_STRING path)
{
    const size_t length = path->Length / sizeof(WCHAR);

    for (size_t i = length - min(length, size - 1); i < length; i++) {
        *to++ = (char)(path->Buffer[i] <= INT8_MAX ? path->Buffer[i] : L'?');
    }
    *to = '\0';
}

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
