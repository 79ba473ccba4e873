#include "sim/views/histogram.h"

#include <glib.h>
#include <inttypes.h>

#include "sim/trace/duration.h"

static const char full_bar[] = "########################################";

void histogram_add(struct histogram *histogram, uint64_t nanoseconds)
{
    histogram->counts[g_bit_storage(nanoseconds) - 1]++;
}

static void print_bucket(unsigned bucket, uint64_t count, uint64_t most, FILE *out)
{
    const double start = (double)(1ULL << bucket);
    g_autofree char *from = duration_text(bucket ? start : 0);
    g_autofree char *to = duration_text(2 * start);
    const int length = (int)((double)count / (double)most * (double)strlen(full_bar));

    fprintf(out, "%10" PRIu64 "  %8s .. %-8s  %.*s\n", count, from, to, MAX(length, 1), full_bar);
}

void histogram_print(const struct histogram *histogram, FILE *out)
{
    const uint64_t *counts = histogram->counts;
    uint64_t most = 0;
    bool has_begun = false;

    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        most = MAX(most, counts[i]);
    }
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (counts[i] == 0) {
            continue;
        }
        if (has_begun && counts[i - 1] == 0) {
            fprintf(out, "%10d\n", 0);
        }
        print_bucket(i, counts[i], most, out);
        has_begun = true;
    }
}
