/* An ETW event's payload, by the names and types in its schema. */
#pragma once

#include "sim/trace/emit.h"
#include "sim/trace/etw.h"

/*
 * Emits keys and values until the schema ends, or the payload does not fit it. `rest` becomes what
 * is left of the payload. Returns true if every field was there.
 */
bool etw_fields_emit(struct emitter *emitter, const struct etw_event *event,
                     struct etw_bytes *rest);
