/* A context's general registers, as an array in encoding order. */
#pragma once

#include "fakekernel/arch/rtl.h"
#include "fakekernel/arch/x64/layout.h"

static inline ULONG64 *RtlpGeneralRegisters(const CONTEXT *Context)
{
    return (ULONG64 *)((PUCHAR)Context + CONTEXT_OFFSET_GENERAL);
}
