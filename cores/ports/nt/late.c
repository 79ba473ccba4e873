#include "cores/ports/nt/late.h"

struct tracer_late_imports tracer_late;

static void *find(PCWSTR name)
{
    UNICODE_STRING counted;

    RtlInitUnicodeString(&counted, name);
    return MmGetSystemRoutineAddress(&counted);
}

void tracer_find_late_imports(void)
{
    tracer_late = (struct tracer_late_imports){
        .load_image = find(L"MmLoadSystemImage"),
        .unload_image = find(L"MmUnloadSystemImage"),
        .trace_control = find(L"ZwTraceControl"),
        .etw_register = find(L"EtwRegister"),
        .etw_unregister = find(L"EtwUnregister"),
        .etw_write = find(L"EtwWrite"),
        .etw_set_information = find(L"EtwSetInformation"),
    };
}
