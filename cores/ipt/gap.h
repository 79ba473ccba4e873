/* Where a trace does not tell what ran. */
#pragma once

#include "cores/base/bytes.h"

enum ipt_cause {
    IPT_NO_GAP,
    IPT_GAP_OVERFLOW,
    IPT_GAP_NO_CODE,
    IPT_GAP_BAD_CODE,
    IPT_GAP_16_BIT,
    IPT_GAP_UNKNOWN_TARGET,
    IPT_GAP_MISMATCH,
    IPT_GAP_RETURN_NOT_TAKEN,
    IPT_GAP_RETURN_WITHOUT_CALL,
    IPT_GAP_ENDLESS_LOOP,
    IPT_GAP_BAD_PACKET,
    IPT_GAP_CUT_PACKET,
    IPT_GAP_MISPLACED_PACKET,
    IPT_GAP_NO_ADDRESS,
    IPT_GAP_NO_PSBEND,
};

struct ipt_gap {
    enum ipt_cause cause;
    uint64_t offset; /* of the packet at which it showed */
    bool has_address;
    uint64_t address; /* of the first instruction that is not reported */
};

const char *ipt_cause_text(enum ipt_cause cause);
