/* From what a kernel debugger has learnt to the evidence of a post-mortem. */
#pragma once

#include "sim/inspect/postmortem.h"
#include "vmtests/kd/session.h"

struct notice_stopped debugged_bugcheck(const struct kd_session *session);

/* Adds those that the system does not have, with their images as they are in memory. */
void debugged_add_modules(struct system *system, const struct kd_session *session,
                          const struct machine_state *state, unsigned cpu);
