/* Runs a function on the host CPU with its patch and without, and compares the two. */
#pragma once

#include "sim/fuzz/emulate/report.h"
#include "sim/fuzz/patch/function.h"

enum verdict {
    VERDICT_SAME,
    VERDICT_DIFFERENT,
    VERDICT_OPEN, /* The plain function depends on something that a patch may change. */
};

struct judge;

struct judge *judge_open(enum architecture arch, GError **error);
void judge_close(struct judge *judge);

/* `function` is patched. False if the sandbox fails. */
bool judge_run(struct judge *judge, const struct function *function, const struct subject *focus,
               const struct patch_case *item, enum verdict *verdict, GError **error);

/* These two are about the last run. */
bool judge_saw_fault(const struct judge *judge);
void judge_print(const struct judge *judge, const struct function *function,
                 const struct patch_case *item, FILE *out);
