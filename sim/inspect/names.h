/* Names for Windows' codes and the CPU's vectors. */
#pragma once

#include "sim/machine/cpu.h"

/* NULL for a code that has no name. */
const char *bugcheck_name(uint32_t code);
const char *status_name(uint32_t status);

/* "STATUS_ACCESS_VIOLATION (0xc0000005)", or only the number. The caller frees it. */
char *status_text(uint32_t status);

/* "page fault", "breakpoint", "interrupt 0xd1". The caller frees it. */
char *event_name(const struct cpu_event *event);
