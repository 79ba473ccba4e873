/* What an ETW event holds. */
#pragma once

#include "sim/trace/emit.h"

/* For people, what goes between the parentheses after its name. In JSON, members of the event. */
void etw_print(struct emitter *emitter, const uint8_t *bytes, size_t size);
