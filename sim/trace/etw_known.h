/* Providers whose events do not describe themselves, and whose manifests ntsim knows. */
#pragma once

#include "sim/trace/etw.h"

/* Gives the event its names and its schema, as far as they are known. It has a header. */
void etw_known_describe(struct etw_event *event);
