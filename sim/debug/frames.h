/* An x64 image's unwind data as DWARF's .debug_frame, so that GDB can walk its stacks. */
#pragma once

#include "sim/inspect/module.h"

GBytes *frames_translate(const struct pe_image *image, uint64_t base);
