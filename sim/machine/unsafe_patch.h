/* What the patch checker finds. */
#pragma once

#include "cores/x86/decode.h"

enum unsafe_patch_kind {
    PATCH_UNSERIALIZED, /* The CPU has not serialized since another changed the instruction. */
    PATCH_HALF_WRITTEN,
    PATCH_ENTERED_INSIDE, /* `ip` was an instruction's start, and is now inside the patch. */
};

struct unsafe_patch {
    enum unsafe_patch_kind kind;
    unsigned cpu; /* It is about to run the instruction at `ip`. */
    uint64_t ip;
    uint64_t site;                  /* of the changed instruction: `ip`, unless that is inside it */
    uint8_t before[X86_MAX_LENGTH]; /* the bytes that were there */
    unsigned writer_cpu;
    uint64_t writer_ip;
};
