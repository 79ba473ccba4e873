#include "cores/ipt/gap.h"

const char *ipt_cause_text(enum ipt_cause cause)
{
    static const char *const texts[] = {
        [IPT_NO_GAP] = "no gap",
        [IPT_GAP_OVERFLOW] = "the CPU lost packets in an overflow",
        [IPT_GAP_NO_CODE] = "there is no code for this address",
        [IPT_GAP_BAD_CODE] = "the bytes here are no instruction that can complete",
        [IPT_GAP_16_BIT] = "16-bit code is not decoded",
        [IPT_GAP_UNKNOWN_TARGET] = "the files do not tell where this branch leads",
        [IPT_GAP_MISMATCH] = "the packet does not fit the code, which may not be what ran",
        [IPT_GAP_RETURN_NOT_TAKEN] = "a compressed return has its bit clear",
        [IPT_GAP_RETURN_WITHOUT_CALL] = "a compressed return has no call",
        [IPT_GAP_ENDLESS_LOOP] = "the code loops for ever, but the trace goes on",
        [IPT_GAP_BAD_PACKET] = "the bytes are no packet",
        [IPT_GAP_CUT_PACKET] = "the trace ends inside a packet",
        [IPT_GAP_MISPLACED_PACKET] = "the packet cannot follow those before it",
        [IPT_GAP_NO_ADDRESS] = "the packet lacks its address",
        [IPT_GAP_NO_PSBEND] = "a PSB has no PSBEND",
    };

    return texts[cause];
}
