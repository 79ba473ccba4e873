/* A system call that a probe or a plugin has asked for. */
#pragma once

#include "cores/ports/nt/plugins.h"
#include "cores/ports/nt/service_table.h"

struct traced_service {
    char name[TRACER_SERVICE_NAME_SIZE];
    uint32_t index;
    bool is_probed;
    _Atomic uint32_t tag; /* an fbt_tag */
    uint8_t captures[TRACER_SERVICE_ARGUMENTS];
    struct plugin_interest plugins;
};

/* The kernel gets a service's index as its probe id. */
extern struct traced_service *tracer_services[TRACER_MOST_SERVICES];
