/* Names for Windows' codes and the CPU's vectors. */
#pragma once

#include "sim/inspect/arch.h"
#include "sim/machine/cpu.h"
#include "sim/trace/status.h"

const struct named_code *bugcheck_table(size_t *count);

/* NULL for a code that has no name. */
const char *bugcheck_name(uint32_t code);

/* "page fault", "breakpoint", "interrupt 0xd1". The caller frees it. */
char *event_name(const struct cpu_event *event);

/* "eax" or "rax". */
const char *register_name(enum architecture arch, unsigned number);
