#include "sim/inspect/services.h"

#include "sim/trace/parameters.h"

#define PREFIX "Nt"

struct service {
    const char *name;
    const char *argument_names;

    /* Made from those on first use. */
    size_t count;
    struct trace_parameter parameters[TRACER_SERVICE_ARGUMENTS];
};

static struct service services[] = {
#define SERVICE(Name, ...) {.name = PREFIX #Name, .argument_names = "" #__VA_ARGS__},
#include "fakekernel/services.inc"
};

/* What a type of docs/trace-format.md means to the tracer. Others are a word, and point nowhere. */
static const struct kind {
    const char *prefix;
    uint8_t size; /* or 0 for a word */
    enum tracer_capture capture;
} kinds[] = {
    {"bool", sizeof(uint8_t), TRACER_CAPTURE_NOTHING},
    {"count", sizeof(uint32_t), TRACER_CAPTURE_NOTHING},
    {"hex", sizeof(uint32_t), TRACER_CAPTURE_NOTHING},
    {"status", sizeof(uint32_t), TRACER_CAPTURE_NOTHING},
    {"ioctl", sizeof(uint32_t), TRACER_CAPTURE_NOTHING},
    {"flags:", sizeof(uint32_t), TRACER_CAPTURE_NOTHING},
    {"enum:", sizeof(uint32_t), TRACER_CAPTURE_NOTHING},
    {"string", 0, TRACER_CAPTURE_STRING},
    {"object", 0, TRACER_CAPTURE_OBJECT},
    {"time", 0, TRACER_CAPTURE_64},
    {"offset", 0, TRACER_CAPTURE_64},
    {"word", 0, TRACER_CAPTURE_WORD_TWICE},
    {"out:handle", 0, TRACER_CAPTURE_OUT_WORD},
    {"out:count", 0, TRACER_CAPTURE_OUT_32},
    {"out:offset", 0, TRACER_CAPTURE_OUT_64},
    {"out:io", 0, TRACER_CAPTURE_OUT_IO_STATUS},
    {"", 0, TRACER_CAPTURE_NOTHING},
};

static const struct kind *kind_of(const struct trace_parameter *parameter)
{
    const struct kind *kind = kinds;

    while (!g_str_has_prefix(parameter->type, kind->prefix)) {
        kind++;
    }
    return kind;
}

static struct service *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        if (strcmp(services[i].name, name) == 0) {
            return &services[i];
        }
    }
    return NULL;
}

static const struct service *find_parsed(const char *name)
{
    struct service *service = find(name);
    g_auto(GStrv) names = g_strsplit(service->argument_names, ", ", 0);

    for (; names[service->count]; service->count++) {
        const char *own = g_intern_string(names[service->count]);

        service->parameters[service->count] =
            (struct trace_parameter){own, parameter_type(name + strlen(PREFIX), own)};
    }
    return service;
}

bool service_exists(const char *name)
{
    return g_str_has_prefix(name, PREFIX) && find(name);
}

void service_describe(const char *name, struct trace_probe *probe)
{
    const struct service *service = find_parsed(name);

    probe->parameters = service->parameters;
    probe->parameter_count = service->count;
    probe->returns_status = strcmp(name, "NtGetCurrentProcessorNumber") != 0;
}

struct argument_layout service_arguments(const char *name, size_t word_size)
{
    const struct service *service = find_parsed(name);
    struct argument_layout layout = {.stack = (uint8_t)service->count,
                                     .count = (uint8_t)service->count};

    for (uint8_t i = 0; i < layout.count; i++) {
        layout.arguments[i] =
            (struct argument){i, kind_of(&service->parameters[i])->size ?: (uint8_t)word_size};
    }
    return layout;
}

void service_as_source(const char *name, struct tracer_source *source)
{
    const struct service *service = find_parsed(name);

    g_strlcpy(source->service.name, name + strlen(PREFIX), sizeof(source->service.name));
    for (size_t i = 0; i < service->count; i++) {
        source->service.captures[i] = (uint8_t)kind_of(&service->parameters[i])->capture;
    }
}
