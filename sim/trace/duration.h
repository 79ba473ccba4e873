/* Lengths of time with their units, such as "1.5ms". */
#pragma once

#include "cores/base/bytes.h"

/* To four digits, in the largest unit that fits. The caller frees it. */
char *duration_text(double nanoseconds);

/* Takes ns, us, ms and s. Only 0 needs no unit. */
bool duration_parse(const char *text, uint64_t *nanoseconds);
