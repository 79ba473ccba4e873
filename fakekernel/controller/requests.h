/* A scenario's requests, as system calls. The controller for Windows makes them in the same way. */
#pragma once

#include "cores/control/step.h"

uint32_t PerformRequest(const struct plan_step *Step, struct plan_answer *Answer);
void CloseRequestHandles(void);
