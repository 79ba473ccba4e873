/*
 * The memory that the controller shares with the agent in a program. The controller makes it, and
 * then runs the agent's exports `agent_start` and `agent_stop` there, each on a thread of its own.
 */
#pragma once

#include "cores/log/buffer.h"
#include "cores/ports/win32/spec.h"

#define AGENT_FILE_NAME L"ntsim-agent.dll"

enum {
    AGENT_MOST_PROBES = 32768,
    AGENT_LOG_SLOTS = 1 << 18,
};

struct agent_probe {
    bool is_api;
    uint8_t events;
    uint32_t rva;
    char module[64];
    char function[184];
};

/* How a spec has fared. */
struct agent_tally {
    uint32_t armed;
    uint32_t skipped;
    char first_refusal[384];
};

struct agent_share {
    uint32_t size; /* of this struct, which tells an agent of another version */
    uint32_t spec_count;
    struct spec specs[MOST_SPECS];
    struct agent_tally tallies[MOST_SPECS];

    /* A probe is here before any of its events is in the log. */
    _Atomic uint32_t probe_count;
    struct agent_probe probes[AGENT_MOST_PROBES];

    _Alignas(LOG_CACHE_LINE) uint8_t log[]; /* with one ring */
};

static inline size_t agent_share_size(void)
{
    return sizeof(struct agent_share) + log_buffer_size(1, AGENT_LOG_SLOTS);
}
