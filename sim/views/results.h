/*
 * Which calls will end as a filter wants. An entry can come long before its end, so a first pass
 * over the trace finds out, and keeps a bit for each entry.
 */
#pragma once

#include "sim/views/filter.h"

/* NULL, with `error` set, if the file cannot be read twice or is too large. */
GArray *results_find(const char *path, const struct filter *filter, GError **error);

/* Entries are numbered from 0, among all of the trace's. */
static inline bool results_keep(const GArray *results, uint64_t entry)
{
    return entry / CHAR_BIT < results->len &&
           g_array_index(results, uint8_t, entry / CHAR_BIT) >> entry % CHAR_BIT & 1;
}
