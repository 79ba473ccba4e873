/* Runs a case in cores/x86's emulator. */
#pragma once

#include "sim/fuzz/emulate/subject.h"

/* Returns how many iterations of a repeated instruction came before its last one, or its fault. */
uint64_t model_run(const struct subject *subject, uint32_t features, struct world_memory *memory,
                   const struct emulate_case *item, struct sandbox_result *result);
