/* From blocks and events to the branches that were taken, each with its time and thread. */
#pragma once

#include "sim/pt/decoder.h"

/* Each with its name in JSON. */
#define PT_BRANCH_KINDS(KIND)                                                                      \
    KIND(JUMP, "jump")         /* with a condition or without */                                   \
    KIND(INDIRECT, "indirect") /* a jump, or any far transfer */                                   \
    KIND(CALL, "call")                                                                             \
    KIND(RETURN, "return")                                                                         \
    KIND(INTERRUPT, "interrupt") /* or an exception, before the instruction at `from` */           \
    KIND(START, "start")         /* has no `from` */                                               \
    KIND(STOP, "stop")           /* These two have no `to`. */                                     \
    KIND(GAP, "gap")

enum pt_branch_kind {
#define PT_BRANCH_ENUMERATOR(kind, name) PT_##kind,
    PT_BRANCH_KINDS(PT_BRANCH_ENUMERATOR)
#undef PT_BRANCH_ENUMERATOR
};

/* An address that is not known is 0. */
struct pt_branch {
    enum pt_branch_kind kind;
    uint64_t from;
    uint64_t to;
    uint64_t next; /* where a call or an interrupt is to come back to */
    /* Ticks of the TSC. Until a piece has told those, it goes on by one for each instruction. */
    uint64_t time;
    uint32_t pid;
    uint32_t tid;
    const struct ipt_gap *gap; /* for that kind */
};

/* It starts as zeros, but for the first three. */
struct pt_branches {
    const struct pt_decoder *decoder;
    void (*on_branch)(void *context, const struct pt_branch *branch);
    void *context;

    struct pt_branch latest;
    bool awaits_target;
    bool has_condition;
    size_t threads_passed;
};

struct pt_sink pt_branches_sink(struct pt_branches *branches);

const char *pt_branch_kind_name(enum pt_branch_kind kind);
