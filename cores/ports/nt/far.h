/*
 * Probes whose stubs are out of a jump's reach. They call their module's gateway.
 *
 * A gateway is kept as a probe with no number, in the batch that wrote it. Its `island` is the
 * jump, and so it drains and goes back as islands do. All of these need tracer_lock.
 */
#pragma once

#include "cores/ports/nt/probes.h"

/* The place that a request offers for a gateway. */
struct gateway_offer {
    const struct pe_section *section; /* NULL if it offers none, or none that is still there */
    const uint8_t *code;
    struct armed_probe *record; /* where the batch has room to keep it */
};

/* Returns false if the request's entry for a gateway names no place in the image's code. */
bool tracer_read_offer(const struct pe_image *image, const struct tracer_arm *request,
                       struct batch *batch, struct gateway_offer *offer);

/* The gateway as a probe to add, or NULL if an earlier request has written it. */
struct armed_probe *tracer_make_gateway(const struct pe_image *image,
                                        const struct gateway_offer *offer);

/* Lets the far thunk find the stub of a probe whose `far_return` is set, until it is forgotten. */
NTSTATUS tracer_note_far_probe(const struct armed_probe *probe);
void tracer_forget_far_probe(const struct armed_probe *probe);

/* Sets the gateways draining that no armed probe calls. */
void tracer_review_gateways(void);
