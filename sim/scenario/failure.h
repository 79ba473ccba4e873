/* Putting into words why a plan ended before its last step. */
#pragma once

#include "sim/scenario/listener.h"

/* A sentence. For a step of a scenario file, it starts with the file, the line and the step. */
char *failure_explain(const struct listener *listener, const struct plan_result *result);

/* "echo.yaml:7: step 2 (ioctl 0x222000)", or "echo.yaml: the unloading of echo.sys". */
char *failure_locate(const struct compilation *compilation, size_t step);
