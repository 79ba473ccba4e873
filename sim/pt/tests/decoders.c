#include "sim/pt/tests/decoders.h"

#include <intel-pt.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/pt/large_pages.h"

struct listener {
    const struct subject *subject;
    GArray *addresses;
    struct decoded decoded;
};

static size_t read_code(void *context, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct subject *subject = ((const struct listener *)context)->subject;
    const uint64_t offset = MIN(address - subject->base, subject->code_size);

    size = MIN(size, subject->code_size - offset);
    memcpy(bytes, subject->code + offset, size);
    return size;
}

static void on_block(void *context, const struct ipt_block *block, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        const uint64_t address = ipt_block_address(block, i);

        g_array_append_val(((struct listener *)context)->addresses, address);
    }
}

static void on_gap(void *context, const struct ipt_gap *gap)
{
    struct decoded *decoded = &((struct listener *)context)->decoded;

    if (decoded->gap_count++ == 0) {
        decoded->first_gap = *gap;
    }
}

struct decoded decode_ours(const struct subject *subject, size_t piece, GArray *addresses)
{
    struct listener listener = {.subject = subject, .addresses = addresses};
    /* Not from the heap, where a sanitizer would touch all of it. */
    struct ipt_flow *flow =
        mmap(NULL, sizeof(*flow), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t done = 0;
    size_t given = 0;

    g_assert(flow != MAP_FAILED);
    pt_prefer_large_pages(flow, subject->trace_size);
    flow->walker.options = (struct ipt_options){.read_code = read_code,
                                                .on_block = addresses ? on_block : NULL,
                                                .on_gap = on_gap,
                                                .context = &listener,
                                                .filters = {subject->filter},
                                                .filter_count = subject->filter.last != 0};
    do {
        given += MIN(piece, subject->trace_size - given);
        done +=
            ipt_flow_feed(flow, subject->trace + done, given - done, given == subject->trace_size);
        g_assert(given - done <= IPT_MOST_LEFT_OVER);
    } while (given < subject->trace_size);
    g_assert(done == given);
    listener.decoded.instructions = flow->walker.instructions;
    munmap(flow, sizeof(*flow));
    return listener.decoded;
}

static struct pt_config configure(const struct subject *subject)
{
    return (struct pt_config){.size = sizeof(struct pt_config),
                              .begin = (uint8_t *)subject->trace,
                              .end = (uint8_t *)subject->trace + subject->trace_size,
                              .cpuid_0x15_eax = 1,
                              .cpuid_0x15_ebx = subject->rates.tsc_per_crystal,
                              .mtc_freq = subject->rates.mtc_period,
                              .nom_freq = subject->rates.tsc_per_bus_cycle};
}

/* libipt caches blocks only for code that is in a file. Close the result when done. */
static int add_code(const struct subject *subject, struct pt_image *image,
                    struct pt_image_section_cache *cache)
{
    const int file = memfd_create("code", MFD_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    const bool is_added =
        write(file, subject->code, subject->code_size) == (ssize_t)subject->code_size &&
        pt_image_add_cached(image, cache,
                            pt_iscache_add_file(cache, path, 0, subject->code_size, subject->base),
                            NULL) >= 0;

    g_assert(is_added);
    return file;
}

static int read_changing_code(uint8_t *bytes, size_t size, const struct pt_asid *space,
                              uint64_t address, void *context)
{
    const struct listener *listener = context;
    const struct subject *subject = listener->subject;

    return (int)subject->read(subject->context, listener->addresses->len, address, bytes, size)
               ?: -pte_nomap;
}

struct decoded decode_libipt_instructions(const struct subject *subject, GArray *addresses)
{
    const struct pt_config config = configure(subject);
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    const int file = subject->read ? -1 : add_code(subject, pt_insn_get_image(decoder), cache);
    struct listener listener = {.subject = subject, .addresses = addresses};
    struct decoded decoded = {0};

    if (subject->read) {
        pt_image_set_callback(pt_insn_get_image(decoder), read_changing_code, &listener);
    }
    for (int status; (status = pt_insn_sync_forward(decoder)) != -pte_eos;) {
        while (status >= 0) {
            struct pt_event event = {0};
            struct pt_insn insn;

            if (status & pts_event_pending) {
                status = pt_insn_event(decoder, &event, sizeof(event));
                decoded.gap_count += event.type == ptev_overflow;
                continue;
            }
            status = pt_insn_next(decoder, &insn, sizeof(insn));
            if (status >= 0) {
                g_array_append_val(addresses, insn.ip);
                decoded.instructions++;
            }
        }
        decoded.gap_count += status != -pte_eos;
        pt_insn_time(decoder, &decoded.time, NULL, NULL);
    }
    pt_insn_free_decoder(decoder);
    pt_iscache_free(cache);
    if (file >= 0) {
        close(file);
    }
    return decoded;
}

struct decoded decode_libipt_blocks(const struct subject *subject)
{
    const struct pt_config config = configure(subject);
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    const int file = add_code(subject, pt_blk_get_image(decoder), cache);
    struct decoded decoded = {0};

    for (int status; (status = pt_blk_sync_forward(decoder)) != -pte_eos;) {
        while (status >= 0) {
            if (status & pts_event_pending) {
                struct pt_event event = {0};

                status = pt_blk_event(decoder, &event, sizeof(event));
                decoded.gap_count += event.type == ptev_overflow;
            } else {
                struct pt_block block = {0};

                status = pt_blk_next(decoder, &block, sizeof(block));
                decoded.instructions += block.ninsn;
            }
        }
        decoded.gap_count += status != -pte_eos;
    }
    pt_blk_free_decoder(decoder);
    pt_iscache_free(cache);
    close(file);
    return decoded;
}
