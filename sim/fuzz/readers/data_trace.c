/* Writes a seed for the trace target, with each kind of parameter, data item and ETW field. */
#include <stdlib.h>

#include "cores/log/data.h"
#include "cores/pe/image.h"
#include "sim/trace/etw.h"
#include "sim/trace/writer.h"

enum {
    SERVICE,
    MESSAGE,
    PID = 4,
    LAST_FIELD_TYPE = 25,
    SCHEMA_ITEM_SIZE = 2 * ETW_ITEM_ALIGNMENT,
    FIELD_IS_ARRAY = 0x40,
    FIELD_HAS_FORMAT = 0x80,
};

static const struct trace_parameter parameters[] = {
    {"a", "string"},    {"b", "object"}, {"c", "out:io"},       {"d", "out:handle"},
    {"e", "time"},      {"f", "word"},   {"g", "handle"},       {"h", "size"},
    {"i", "count"},     {"j", "bool"},   {"k", "status"},       {"l", "ioctl"},
    {"m", "out:count"}, {"n", "offset"}, {"o", "flags:access"}, {"p", "enum:disposition"},
};

static const struct trace_probe probes[] = {
    [SERVICE] = {.provider = "syscall",
                 .module = "nt",
                 .function = "NtCreateFile",
                 .has_entry = true,
                 .has_return = true,
                 .has_arguments = true,
                 .returns_status = true,
                 .parameters = parameters,
                 .parameter_count = COUNT_OF(parameters)},
    [MESSAGE] = {.provider = "etw", .module = "Lamp", .function = "Lit", .has_entry = true},
};

static uint8_t data[LOG_MAX_DATA];
static struct log_items items = {data, 0, sizeof(data)};

/* It takes the items that were added since the last one. */
static void add_event(struct trace_writer *writer, uint32_t probe, enum log_kind kind)
{
    static uint64_t time;
    struct log_event event = {.time = ++time,
                              .probe = probe,
                              .kind = (uint8_t)kind,
                              .pid = PID,
                              .data = data,
                              .data_size = (uint16_t)items.size};

    for (; kind == LOG_ENTRY && event.argument_count < COUNT_OF(parameters);
         event.argument_count++) {
        event.arguments[event.argument_count] = 1U + event.argument_count;
    }
    trace_writer_add_event(writer, &event);
    items.size = 0;
}

static void add_call(struct trace_writer *writer, uint32_t rva)
{
    const struct log_frame frames[] = {{0, rva}, {0, rva + 1}, {LOG_NO_MODULE, rva}};
    const struct log_object object = {.root = 1, .attributes = UINT8_MAX};
    const struct log_io_status io_status = {.information = 1};
    const int64_t value = -1;

    log_items_add(&items, LOG_ITEM_CUT_TEXT, 0, u"\\a\n\u00e9", sizeof(u"\\a\n\u00e9"));
    log_items_add(&items, LOG_ITEM_OBJECT, 1, &object, sizeof(object));
    log_items_add(&items, LOG_ITEM_TEXT, 1, u"name", sizeof(u"name"));
    log_items_add(&items, LOG_ITEM_VALUE, 4, &value, sizeof(value));
    log_items_add(&items, LOG_ITEM_BAD_POINTER, 5, NULL, 0);
    log_items_add(&items, LOG_ITEM_PAGED_OUT, 13, NULL, 0);
    log_items_add(&items, LOG_ITEM_STACK, LOG_STACK_IS_CUT, frames, sizeof(frames));
    add_event(writer, SERVICE, LOG_ENTRY);
    log_items_add(&items, LOG_ITEM_IO_STATUS, 2, &io_status, sizeof(io_status));
    log_items_add(&items, LOG_ITEM_VALUE, 3, &value, sizeof(value));
    add_event(writer, SERVICE, LOG_RETURN);
}

/* A TraceLogging event with one field. Its payload passes for a count, a size or short text. */
static void add_field(struct trace_writer *writer, unsigned type, uint8_t format)
{
    struct {
        struct etw_header header;
        struct etw_item item;
        uint16_t schema_size;
        uint8_t schema[SCHEMA_ITEM_SIZE - sizeof(uint16_t)];
        uint16_t payload[12];
    } WIRE_FORMAT event = {
        .header = {.size = sizeof(event), .flags = ETW_FLAG_EXTENDED},
        .schema = {0, 'E', 0, 'f', 0, (uint8_t)(type | FIELD_HAS_FORMAT), format, 'm', 'e', 'm',
                   'b', 'r', 0, 4},
        .payload = {2, 2, 'a'},
    };

    event.schema_size = sizeof(event.schema_size) + sizeof(event.schema);
    event.item = (struct etw_item){sizeof(event.item) + event.schema_size, ETW_ITEM_SCHEMA, 0,
                                   event.schema_size};
    log_items_add(&items, LOG_ITEM_ETW, 0, &event, sizeof(event));
    add_event(writer, MESSAGE, LOG_MESSAGE);
}

/* Its schema is not in the event: ntsim knows the provider, Microsoft-Windows-Kernel-Process. */
static void add_process_start(struct trace_writer *writer)
{
    const struct {
        struct etw_header header;
        uint32_t payload[8];
    } WIRE_FORMAT event = {
        .header = {.size = sizeof(event),
                   .id = 1,
                   .provider = {0x22fb2cd6,
                                0x0e7b,
                                0x422b,
                                {0xa0, 0xc7, 0x2f, 0xad, 0x1f, 0xd0, 0xe7, 0x16}}},
    };

    log_items_add(&items, LOG_ITEM_ETW, 0, &event, sizeof(event));
    add_event(writer, MESSAGE, LOG_MESSAGE);
}

static void add_messages(struct trace_writer *writer)
{
    const struct {
        struct etw_message_header header;
        struct etw_guid guid;
        uint32_t argument;
    } WIRE_FORMAT message = {
        .header = {sizeof(message), 0, ETW_MESSAGE_MARKER, 1, ETW_MESSAGE_GUID}};

    log_items_add(&items, LOG_ITEM_ETW, 0, &message, sizeof(message));
    add_event(writer, MESSAGE, LOG_MESSAGE);
    for (unsigned type = 1; type <= LAST_FIELD_TYPE; type++) {
        add_field(writer, type, 1);
    }
    add_field(writer, 1 | FIELD_IS_ARRAY, 0);
}

/* Returns the RVA of its first section, or 0. */
static uint32_t add_module(struct trace_writer *writer, const char *path)
{
    g_autofree char *file = g_path_get_basename(path);
    g_autofree char *bytes = NULL;
    struct pe_image image;
    size_t size;

    if (!g_file_get_contents(path, &bytes, &size, NULL) ||
        pe_image_open(&image, bytes, size, PE_LAYOUT_FILE) != PE_OK || !pe_image_codeview(&image)) {
        return 0;
    }
    const struct pe_codeview *codeview = pe_image_codeview(&image);
    const uint32_t code = image.sections[0].rva;
    struct trace_module module = {
        .name = "module",
        .file = file,
        .base = image.preferred_base,
        .size = image.optional->image_size,
        .timestamp = image.file->timestamp,
        .pdb = codeview->path,
        .age = codeview->age,
        .sections = &code,
        .section_count = 1,
    };

    memcpy(module.guid, codeview->guid, sizeof(module.guid));
    trace_writer_add_module(writer, &module);
    return code;
}

int main(int argc, char **argv)
{
    g_autoptr(json_t) info = json_pack("{ss}", "arch", "x64");
    g_autoptr(json_t) end = json_pack("{ss s{si}}", "outcome", "ok", "events", "dropped", 0);
    struct trace_writer *writer = argc == 3 ? trace_writer_create(argv[2], info, NULL) : NULL;
    const uint32_t code = writer ? add_module(writer, argv[1]) : 0;

    if (code == 0) {
        fputs("usage: data_trace IMAGE TRACE, where the image names a PDB\n", stderr);
        return EXIT_FAILURE;
    }
    trace_writer_add_probes(writer, probes, COUNT_OF(probes));
    trace_writer_add_process(writer, PID, "program.exe");
    add_call(writer, code);
    add_messages(writer);
    add_process_start(writer);
    return trace_writer_finish(writer, end, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
