/* Putting into words why a plan ended before its last step. */
#pragma once

#include "sim/scenario/listener.h"

/* A sentence. For a step of a scenario file, it starts with the file, the line and the step. */
char *failure_explain(const struct listener *listener, const struct plan_result *result);

/* "echo.yaml:7: step 2 (ioctl 0x222000)", or "echo.yaml: the unloading of echo.sys". */
char *failure_locate(const struct listener *listener, size_t step);

/* "step 2.1 (close), round 7 of 10", for the last time that it began in the first `visits`. */
char *failure_name_step(const struct listener *listener, const struct step *step, size_t visits);
