/* How a run ended. Each value is also the exit status. */
#pragma once

enum outcome {
    OUTCOME_OK = 0,
    OUTCOME_FAILED = 1,
    OUTCOME_BAD_INPUT = 2, /* only an exit status */
    OUTCOME_BUGCHECK = 3,
    OUTCOME_TRIPLE_FAULT = 4,
    OUTCOME_HANG = 5,
    OUTCOME_UNSUPPORTED = 6,
    OUTCOME_SKIPPED = 77, /* This machine cannot run it. */
    OUTCOME_INTERRUPTED = 130,
};

static inline const char *outcome_name(enum outcome outcome)
{
    switch (outcome) {
    case OUTCOME_OK:
        return "ok";
    case OUTCOME_FAILED:
        return "failed";
    case OUTCOME_BUGCHECK:
        return "bugcheck";
    case OUTCOME_TRIPLE_FAULT:
        return "triple-fault";
    case OUTCOME_HANG:
        return "hang";
    case OUTCOME_UNSUPPORTED:
        return "unsupported";
    case OUTCOME_SKIPPED:
        return "skipped";
    default:
        return "interrupted";
    }
}
