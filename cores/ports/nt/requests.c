#include "cores/ports/nt/requests.h"

#include "cores/ports/nt/plugins.h"
#include "cores/ports/nt/probes.h"
#include "cores/ports/nt/system/activity.h"
#include "cores/ports/nt/system/logger.h"

/* The input and the reply share the one buffer. */
struct request {
    ULONG code;
    PIRP irp;
    void *buffer;
    size_t size;
};

static KMUTEX control_lock;

void tracer_init_requests(void)
{
    KeInitializeMutex(&control_lock, 0);
}

static NTSTATUS start(const struct request *request)
{
    const struct tracer_start settings = *(const struct tracer_start *)request->buffer;

    return tracer_start(&settings, request->buffer);
}

static NTSTATUS query(const struct request *request)
{
    tracer_acquire(&tracer_lock);
    *(struct tracer_state *)request->buffer = tracer_state;
    tracer_release(&tracer_lock);
    return STATUS_SUCCESS;
}

static bool are_marks_on(void)
{
    return tracer_is_logging(ACTIVITY_MARK);
}

static NTSTATUS get_calls(const struct request *request)
{
    if (request->irp->RequestorMode != KernelMode) {
        return STATUS_ACCESS_DENIED;
    }
    *(struct tracer_calls *)request->buffer =
        (struct tracer_calls){sizeof(struct tracer_calls), are_marks_on, tracer_add_mark};
    return STATUS_SUCCESS;
}

static NTSTATUS add_event(const struct request *request)
{
    const struct tracer_mark *mark = request->buffer;
    const size_t length = (request->size - sizeof(*mark)) / sizeof(WCHAR);

    if (mark->reserved != 0 || length > TRACER_TEXT_LENGTH) {
        return STATUS_INVALID_PARAMETER;
    }
    tracer_add_mark(mark, (const uint16_t *)(mark + 1), length);
    return are_marks_on() ? STATUS_SUCCESS : STATUS_INVALID_DEVICE_STATE;
}

static NTSTATUS serve(const struct request *request)
{
    void *buffer = request->buffer;

    switch (request->code) {
    case TRACER_START:
        return start(request);
    case TRACER_ARM:
        return tracer_is_hosted() ? STATUS_NOT_SUPPORTED : tracer_arm(buffer, request->size);
    case TRACER_QUERY:
        return query(request);
    case TRACER_SET_EVENTS:
        return tracer_set_events(buffer, request->size / sizeof(struct tracer_events));
    case TRACER_REMOVE:
        return tracer_remove(buffer, request->size / sizeof(uint32_t));
    case TRACER_STOP:
        return tracer_stop();
    case TRACER_ARM_SOURCES:
        return tracer_arm_sources(buffer, request->size / sizeof(struct tracer_source));
    case TRACER_LOAD_PLUGIN:
        return tracer_load_plugin(buffer, request->size);
    case TRACER_UNLOAD_PLUGIN:
        return tracer_unload_plugin(buffer, request->size);
    case TRACER_HIDE_NAMES:
        return tracer_hide_names(buffer, request->size);
    case TRACER_GET_CALLS:
        return get_calls(request);
    case TRACER_START_LOG:
        return tracer_start_log(buffer);
    case TRACER_FLUSH_LOG:
        return tracer_flush_log();
    case TRACER_STOP_LOG:
        return tracer_stop_log();
    default:
        return tracer_map_log(IoGetCurrentIrpStackLocation(request->irp)->FileObject, buffer);
    }
}

/* What each needs of the tracer, and of its buffer. */
static const struct rule {
    ULONG code;
    enum {
        ANY_STATE,
        RUNNING,
        EXTENSION,
        FILES
    } needs;
    size_t least_input;
    size_t unit; /* of the input, unless it is 0 */
    size_t reply;
} rules[] = {
    {TRACER_START, ANY_STATE, sizeof(struct tracer_start), 0, sizeof(struct tracer_layout)},
    {TRACER_ARM, RUNNING, 0, 0, 0},
    {TRACER_QUERY, ANY_STATE, 0, 0, sizeof(struct tracer_state)},
    {TRACER_SET_EVENTS, ANY_STATE, 0, sizeof(struct tracer_events), 0},
    {TRACER_REMOVE, ANY_STATE, 0, sizeof(uint32_t), 0},
    {TRACER_STOP, ANY_STATE, 0, 0, 0},
    {TRACER_ARM_SOURCES, RUNNING, 0, sizeof(struct tracer_source), 0},
    {TRACER_LOAD_PLUGIN, EXTENSION, 0, 0, 0},
    {TRACER_UNLOAD_PLUGIN, EXTENSION, 0, 0, 0},
    {TRACER_HIDE_NAMES, ANY_STATE, 0, 0, 0},
    {TRACER_ADD_EVENT, ANY_STATE, sizeof(struct tracer_mark), sizeof(WCHAR), 0},
    {TRACER_GET_CALLS, ANY_STATE, 0, 0, sizeof(struct tracer_calls)},
    {TRACER_START_LOG, FILES, sizeof(struct tracer_log), 0, 0},
    {TRACER_FLUSH_LOG, FILES, 0, 0, 0},
    {TRACER_STOP_LOG, FILES, 0, 0, 0},
    {TRACER_MAP_LOG, FILES, 0, 0, sizeof(uint64_t)},
};

static NTSTATUS serve_in_turn(const struct rule *rule, const struct request *request)
{
    NTSTATUS status;

    tracer_acquire(&control_lock);
    if ((rule->needs != ANY_STATE && !tracer_is_running()) ||
        (rule->needs == FILES && !tracer_is_for_files())) {
        status = STATUS_INVALID_DEVICE_STATE;
    } else if (rule->needs == EXTENSION && !tracer_kernel_api) {
        status = STATUS_DEVICE_NOT_CONNECTED;
    } else {
        status = serve(request);
    }
    tracer_release(&control_lock);
    return status;
}

NTSTATUS tracer_serve_request(PIRP irp, ULONG_PTR *reply_size)
{
    const IO_STACK_LOCATION *location = IoGetCurrentIrpStackLocation(irp);
    const struct request request = {location->Parameters.DeviceIoControl.IoControlCode, irp,
                                    irp->AssociatedIrp.SystemBuffer,
                                    location->Parameters.DeviceIoControl.InputBufferLength};
    const struct rule *rule = rules;

    while (rule->code != request.code) {
        if (++rule == rules + COUNT_OF(rules)) {
            return STATUS_INVALID_DEVICE_REQUEST;
        }
    }
    if (request.size < rule->least_input ||
        location->Parameters.DeviceIoControl.OutputBufferLength < rule->reply) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    if (rule->unit != 0 && request.size % rule->unit != 0) {
        return STATUS_INVALID_PARAMETER;
    }
    *reply_size = rule->reply;
    return request.code == TRACER_ADD_EVENT ? add_event(&request) : serve_in_turn(rule, &request);
}
