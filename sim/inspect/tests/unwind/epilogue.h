/*
 * What the CPU would do in an epilogue, worked out with Zydis and without our decoder or unwinder.
 */
#pragma once

#include "sim/inspect/tests/unwind/answer.h"
#include "sim/inspect/tests/unwind/subject.h"

struct epilogue {
    size_t last;             /* the index of its return or jump */
    struct instruction exit; /* that instruction */
    struct answer after;     /* has neither an establisher nor a handler */
};

/*
 * Runs from the subject's instruction `index`. Returns false unless there is an optional `add rsp`
 * or `lea rsp`, any number of pops, and a return or a jump. A jump is taken to be a tail call.
 */
bool epilogue_run(const struct subject *subject, size_t index, struct epilogue *epilogue);

/*
 * True if the instructions before `last` take down the frame that `body` describes, which is an
 * answer from the unwind codes. That tells a tail call from a jump within the function.
 */
bool epilogue_undoes(const struct subject *subject, size_t last, const struct answer *body);
