/*
 * System calls on an x86 kernel that offers no callbacks: the service table leads to the tracer,
 * which makes the calls that the kernel would have made.
 */
#pragma once

#define TRACER_MOST_SERVICES     1024 /* Windows 11 has fewer than 500. */
#define TRACER_SERVICE_STUB_SIZE 16

#ifndef __ASSEMBLER__
#include "cores/ports/nt/tracer.h"

#ifdef _X86_
/* `name` is without Nt, and `index` is what the callbacks get. It may be hooked already. */
NTSTATUS tracer_hook_service(const char *name, uint32_t index);
/* False if another driver has hooked one of them since. */
bool tracer_unhook_services(void);
#else
static inline NTSTATUS tracer_hook_service(const char *name, uint32_t index)
{
    return STATUS_DEVICE_NOT_CONNECTED;
}

static inline bool tracer_unhook_services(void)
{
    return true;
}
#endif
#endif
