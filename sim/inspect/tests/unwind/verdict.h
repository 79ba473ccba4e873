/* Judging our answer by Wine's. docs/references.md gives the grounds for each rule. */
#pragma once

#include "sim/inspect/tests/unwind/answer.h"
#include "sim/inspect/tests/unwind/subject.h"

enum verdict {
    VERDICT_SAME,
    VERDICT_DIRECT_TAIL_CALL,
    VERDICT_INDIRECT_TAIL_CALL,
    VERDICT_BND_RETURN,
    VERDICT_LEA_WITH_SIB,
    VERDICT_WITHIN_PROLOGUE,
    VERDICT_NO_CODES,
    VERDICT_ILLEGAL_EPILOGUE,
    VERDICT_UNEXPLAINED,
    VERDICT_COUNT,
};

const char *verdict_text(enum verdict verdict);

/* `wine` has Wine's answer for each of the subject's instructions. */
enum verdict verdict_for(const struct subject *subject, size_t index, const struct answer *ours,
                         const struct answer *const *wine);
