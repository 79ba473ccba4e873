#include "sim/views/tests/sample.h"

#include "sim/trace/parameters.h"

static struct trace_writer *writer;
static struct log_event next;
static uint8_t data[LOG_MAX_DATA];
static struct log_items items = {data, 0, sizeof(data)};

struct trace_writer *sample_begin(const char *arch)
{
    g_autoptr(json_t) info = json_pack("{ss}", "arch", arch);

    next = (struct log_event){.pid = 4, .tid = 8};
    writer = trace_writer_create("trace", info, NULL);
    return writer;
}

void sample_end(void)
{
    g_autoptr(json_t) end = json_pack("{ss s{si}}", "outcome", "ok", "events", "dropped", 0);

    assert_true(trace_writer_finish(writer, end, NULL));
}

void sample_switch(uint32_t pid, uint32_t tid)
{
    next.pid = pid;
    next.tid = tid;
}

void sample_service(const char *words)
{
    g_auto(GStrv) names = g_strsplit(words, " ", -1);
    g_autofree char *function = g_strconcat("Nt", names[0], NULL);
    struct trace_parameter parameters[LOG_MAX_ARGUMENTS];
    const struct trace_probe probe = {
        .provider = "syscall",
        .module = "nt",
        .function = function,
        .has_entry = true,
        .has_return = true,
        .has_arguments = true,
        .returns_status = true,
        .parameters = parameters,
        .parameter_count = g_strv_length(names) - 1,
    };

    for (size_t i = 0; i < probe.parameter_count; i++) {
        parameters[i] =
            (struct trace_parameter){names[i + 1], parameter_type(names[0], names[i + 1])};
    }
    trace_writer_add_probes(writer, &probe, 1);
}

void sample_item(enum log_item_type type, unsigned argument, const void *bytes, size_t size)
{
    log_items_add(&items, type, argument, bytes, size);
}

void sample_number(unsigned argument, uint64_t value)
{
    sample_item(LOG_ITEM_VALUE, argument, &value, sizeof(value));
}

void sample_event(struct log_event event)
{
    next.time += 1000;
    event.time = next.time;
    event.pid = next.pid;
    event.tid = next.tid;
    event.data = data;
    event.data_size = (uint16_t)items.size;
    trace_writer_add_event(writer, &event);
    items.size = 0;
}

const struct output *sample_check(const struct output *output)
{
    assert_status(output, 0);
    return output;
}
