/*
 * From branches to a tree of calls. A return goes back to the call that has its address, whatever
 * lies between. Any other way into a function is told by the functions' bounds.
 */
#pragma once

#include "sim/pt/decoder.h"

typedef struct pt_calls pt_calls_t;

/* It becomes the decoder's sink. */
struct pt_calls *pt_calls_new(struct pt_decoder *decoder, GError **error);
void pt_calls_free(struct pt_calls *calls);

/* As a trace file. */
bool pt_calls_write(struct pt_calls *calls, const char *path, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_calls_t, pt_calls_free)
