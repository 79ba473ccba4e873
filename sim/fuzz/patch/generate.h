/* Makes up cases for the patch target. */
#pragma once

#include "sim/fuzz/emulate/generate.h"
#include "sim/fuzz/patch/case.h"

/* The case has no obstacle. `generator` only lends its subject. */
void patch_case_generate(struct generator *generator, struct random random,
                         struct patch_case *item);
