/* The key 'processor-trace', whose settings are those of a WPR profile's element. */
#include "cores/control/pt.h"
#include "cores/ipt/windows.h"
#include "sim/scenario/read/reader.h"

enum {
    SMALLEST_BUFFER = IPT_SMALLEST_BUFFER >> 10, /* All three are in KiB. */
    LARGEST_EVENT_BUFFER = 32,
    LARGEST_RING = 16 << 10,
    MTC_PERIOD = 3, /* 320 ns */
};

static uint32_t read_events(struct reader *reader, const struct node *list)
{
#define NAME(event, name) " " name
    const char *const names = &PT_EVENTS(NAME)[1];
    const struct node *item;
    uint32_t events = 0;

    FOR_EACH_ITEM (item, reader, list) {
        events |= 1U << read_choice(reader, item, names, 0);
    }
    if (list && events == 0) {
        reader_want(reader, list, "an event such as CSwitch, or a list of them");
    }
    return events;
}

static unsigned read_size(struct reader *reader, const struct node *node, uint64_t largest)
{
    const uint64_t size = read_number(reader, node, SMALLEST_BUFFER, largest, LARGEST_EVENT_BUFFER);

    if (size & (size - 1)) {
        reader_want(reader, node, "a power of two, in KiB");
    }
    return g_bit_storage(size / SMALLEST_BUFFER) - 1;
}

void read_processor_trace(struct reader *reader, const struct node *node)
{
    if (!node ||
        !read_mapping(reader, node, "events code-mode buffer-size timing lossless bandwidth")) {
        return;
    }
    struct step *step = step_new(PLAN_START_PT);
    struct plan_pt *trace = &step->head.operands.pt;
    union ipt_settings settings = {.version = IPT_VERSION, .mtc_period = MTC_PERIOD};

    trace->events = read_events(reader, node_get(node, "events"));
    trace->is_lossless = read_flag(reader, node_get(node, "lossless"), false);
    settings.code_mode = read_choice(reader, node_get(node, "code-mode"), "User Kernel UserKernel",
                                     trace->events != 0 ? IPT_CODE_BOTH : IPT_CODE_USER);
    settings.timing =
        read_choice(reader, node_get(node, "timing"), "none mtc cyc", IPT_TIMING_NONE);
    settings.size = read_size(reader, node_get(node, "buffer-size"),
                              trace->events != 0 ? LARGEST_EVENT_BUFFER : LARGEST_RING);
    trace->settings = settings.bits;
    if (trace->is_lossless && (trace->events != 0 || settings.code_mode != IPT_CODE_USER ||
                               settings.timing != IPT_TIMING_NONE)) {
        reader_fail(reader, node_get(node, "lossless")->line,
                    "a lossless trace is of user mode alone, with no events and no timing");
    }
    reader->scenario->pt_bandwidth =
        (uint32_t)read_number(reader, node_get(node, "bandwidth"), 1, UINT16_MAX, 0);
    reader->scenario->pt_line = step->line = node->key_line;
    step->title = g_strdup("'processor-trace'");
    g_ptr_array_add(reader->scenario->setup, step);
}
