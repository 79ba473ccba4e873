/* The core's decoder, given pieces, and code that changes with the process and the time. */
#pragma once

#include "cores/ipt/flow.h"
#include "sim/pt/code/code.h"
#include "sim/pt/piece.h"

/* Takes what comes of the pieces. All but `on_gap` may be NULL; the core says what they mean. */
struct pt_sink {
    void (*begin)(void *context);
    void (*on_block)(void *context, const struct ipt_block *block, unsigned count);
    void (*on_event)(void *context, enum ipt_event event, uint64_t address);
    void (*on_gap)(void *context, const struct ipt_gap *gap);
    void (*end)(void *context);
    void *context;
};

typedef struct pt_decoder {
    struct pt_code *code;
    struct pt_sink sink; /* The user sets it before the first piece. */
    struct pt_piece piece;
    struct pt_moment moment; /* of the code */
    GHashTable *pages;       /* what pt_code_identify gave for those that were read */
    struct pt_joiner joiner;
    struct ipt_flow flow;
} pt_decoder_t;

/* `filters` may be NULL. */
struct pt_decoder *pt_decoder_new(struct pt_code *code, const GArray *filters);
void pt_decoder_free(struct pt_decoder *decoder);

struct pt_visitor pt_decoder_visitor(struct pt_decoder *decoder);

/* For a sink: what lies at an address now. */
struct pt_location pt_decoder_locate(const struct pt_decoder *decoder, uint64_t address);

/* Tells of a gap on standard error. */
void pt_warn_of_gap(const struct pt_piece *piece, const struct ipt_gap *gap);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_decoder_t, pt_decoder_free)
