/* What ipt.sys gives for a process, with its header or, as ipttool saves it, without. */
#include <inttypes.h>

#include "cores/ipt/windows.h"
#include "sim/pt/input/input.h"

enum {
    LARGEST_RING = IPT_SMALLEST_BUFFER << 15
};

static bool is_entry(const uint8_t *bytes, size_t size)
{
    const struct ipt_trace_entry *entry = (const void *)bytes;

    return size >= sizeof(*entry) && entry->thread != 0 && entry->thread <= UINT32_MAX &&
           entry->timing <= IPT_TIMING_CYC && entry->mtc_period <= PT_LONGEST_MTC_PERIOD &&
           entry->size <= LARGEST_RING && entry->offset <= entry->size;
}

/* A raw trace may start with a few bytes and many PADs, which look like an empty entry. */
static bool are_entries(const uint8_t *bytes, size_t size)
{
    const size_t step = sizeof(struct ipt_trace_entry);

    for (; is_entry(bytes, size); bytes += step, size -= step) {
        if (((const struct ipt_trace_entry *)bytes)->size != 0) {
            return true;
        }
    }
    return false;
}

static bool has_header(const uint8_t *bytes, size_t size)
{
    const struct ipt_trace_header *header = (const void *)bytes;

    return size >= sizeof(*header) && header->version == IPT_VERSION && header->is_valid <= 1 &&
           are_entries(bytes + sizeof(*header), size - sizeof(*header));
}

static bool matches(const uint8_t *bytes, size_t size)
{
    return has_header(bytes, size) || are_entries(bytes, size);
}

static bool visit_entry(const struct pt_visitor *visitor, const struct ipt_trace_entry *entry,
                        size_t stored)
{
    const struct pt_piece piece = {
        .has_thread = true,
        .tid = (uint32_t)entry->thread,
        .rates = {.mtc_period = (uint8_t)entry->mtc_period,
                  .tsc_per_crystal = entry->tsc_per_crystal},
    };

    /* With its end missing, the older part of a ring does not lead to the newer. */
    if (stored < entry->size) {
        stored = MIN(stored, entry->offset);
    }
    return pt_visit_ring(visitor, &piece, (const uint8_t *)(entry + 1), stored,
                         MIN(entry->offset, stored));
}

static bool visit(struct pt_input *input, const struct pt_visitor *visitor, GError **error)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(input->whole, &size);
    size_t done = 0;

    if (has_header(bytes, size)) {
        const struct ipt_trace_header *header = (const void *)bytes;

        done = sizeof(*header);
        size = MIN(size, done + header->size);
        if (!header->is_valid) {
            warn("%s: its header says that it is not valid", input->path);
        }
    }
    while (done < size) {
        const struct ipt_trace_entry *entry = (const void *)(bytes + done);

        if (!is_entry(bytes + done, size - done)) {
            warn("%s: there is no thread's entry at byte %zu; the rest is left out", input->path,
                 done);
            break;
        }
        done += sizeof(*entry);
        if (entry->size > size - done) {
            warn("%s: it ends inside the ring of thread %" PRIu64, input->path, entry->thread);
        }
        if (!visit_entry(visitor, entry, MIN(entry->size, size - done))) {
            break;
        }
        done += entry->size;
        pt_advance(visitor, MIN(done, size), size);
    }
    return true;
}

const struct pt_kind pt_thread_rings = {
    .name = "a trace from ipt.sys",
    .if_empty = "none of its threads' rings has a PSB packet to start from",
    .matches = matches,
    .visit = visit,
};
