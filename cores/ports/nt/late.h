/* Exports that older kernels lack. To import them would keep the tracer from loading there. */
#pragma once

#define ETW_TRACE_CONTROL tracer_late.trace_control

#include "cores/ports/nt/ddk/dynamic_trace.h"

/* Each is NULL if the kernel has none. */
extern struct tracer_late_imports {
    MM_LOAD_SYSTEM_IMAGE *load_image;
    MM_UNLOAD_SYSTEM_IMAGE *unload_image;
    NTSTATUS(NTAPI *trace_control)(ULONG, PVOID, ULONG, PVOID, ULONG, PULONG);
    typeof(EtwRegister) *etw_register;
    typeof(EtwUnregister) *etw_unregister;
    typeof(EtwWrite) *etw_write;
    NTSTATUS(NTAPI *etw_set_information)(REGHANDLE, int, PVOID, ULONG);
} tracer_late;

#include "cores/ports/nt/ddk/etw.h"

void tracer_find_late_imports(void);
