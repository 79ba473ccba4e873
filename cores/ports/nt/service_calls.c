/* The callbacks on a system call's entry and return. They log it, and tell the plugins. */
#include "cores/ports/nt/capture.h"
#include "cores/ports/nt/logging.h"
#include "cores/ports/nt/services.h"
#include "cores/ports/nt/stack.h"

static void drop(uint32_t tag)
{
    tracer_log_drop((unsigned)__builtin_popcount(fbt_tag_events(tag)));
}

/* An APC that interrupts this logs its own calls without their data. */
static __attribute__((noinline)) void log_call(struct thread_state *thread,
                                               const struct traced_call *call, enum log_kind kind,
                                               uintptr_t result)
{
    const bool has_data = !thread->is_data_in_use && kind != LOG_UNWIND;
    const uint8_t *captures = tracer_services[call->service]->captures;
    struct log_items items = {thread->data, 0, sizeof(thread->data)};
    struct log_event event = {
        .probe = fbt_tag_number(call->tag), .kind = (uint8_t)kind, .value = result};

    for (; kind == LOG_ENTRY && event.argument_count < call->argument_count;
         event.argument_count++) {
        event.arguments[event.argument_count] = call->arguments[event.argument_count];
    }
    if (has_data) {
        thread->is_data_in_use = true;
        if (kind == LOG_ENTRY) {
            tracer_capture_inputs(&items, call, captures);
        } else {
            tracer_capture_outputs(&items, call, captures, (NTSTATUS)result);
        }
        if (tracer_logs_stacks && (kind == LOG_ENTRY || !(call->tag & FBT_ENTRY))) {
            tracer_add_stack(&items, NULL, STACK_MAY_PAGE_IN);
        }
        event.data = items.bytes;
        event.data_size = (uint16_t)items.size;
    }
    tracer_log(&event);
    thread->is_data_in_use &= !has_data;
}

static struct traced_call *newest(struct thread_state *thread)
{
    return thread->depth != 0 ? &thread->calls[thread->depth - 1] : NULL;
}

static void end_newest(struct thread_state *thread, enum log_kind kind, uintptr_t result)
{
    struct traced_call *call = newest(thread);

    if (call->tag & FBT_RETURN) {
        log_call(thread, call, kind, result);
    }
    call->frame = UINTPTR_MAX;
    thread->depth--;
}

/* An exception has left those calls. A stack that lies lower may be another one. */
static void end_calls_below(struct thread_state *thread, uintptr_t frame)
{
    while (newest(thread) && newest(thread)->frame <= frame) {
        ULONG_PTR bottom;
        ULONG_PTR top;

        IoGetStackLimits(&bottom, &top);
        if (newest(thread)->frame < bottom) {
            return;
        }
        thread->too_deep = 0;
        end_newest(thread, LOG_UNWIND, 0);
    }
}

static struct traced_call *begin_call(struct thread_state *thread, uint32_t index, uint32_t tag,
                                      uintptr_t frame)
{
    end_calls_below(thread, frame);
    if (thread->depth == TRACER_NESTED_SERVICES) {
        thread->too_deep++;
        return NULL;
    }
    struct traced_call *call = &thread->calls[thread->depth++];

    atomic_signal_fence(memory_order_seq_cst);
    call->service = index;
    call->tag = tag;
    RtlZeroMemory(call->offered_to, sizeof(call->offered_to));
    call->frame = frame;
    return call;
}

/* STrace's header reads zeros if there are more registers than arguments. */
static struct stp_machine_state machine_state(ULONG count, ULONG_PTR *registers,
                                              ULONG register_count, void *stack)
{
    return (struct stp_machine_state){count, min(count, register_count), stack, registers};
}

VOID NTAPI tracer_on_service_entry(ULONG_PTR routine, ULONG index, ULONG count,
                                   PULONG_PTR registers, ULONG register_count, PVOID stack)
{
    const struct traced_service *service = tracer_services[index];
    const uint32_t tag = service->tag;
    struct stp_machine_state state = machine_state(count, registers, register_count, stack);
    struct thread_state *thread = tracer_thread_state();
    struct traced_call *call = thread ? begin_call(thread, index, tag, (uintptr_t)&state) : NULL;

    if (!call) {
        drop(tag);
        return;
    }
    call->argument_count = min(count, TRACER_SERVICE_ARGUMENTS);
    for (uint32_t i = 0; i < call->argument_count; i++) {
        call->arguments[i] = *stp_argument(&state, i);
    }
    if (tag & FBT_ENTRY) {
        log_call(thread, call, LOG_ENTRY, 0);
    }
    tracer_tell_plugins(&service->plugins, thread, call, LOG_ENTRY, routine, &state);
}

/* The trace has the result that the caller gets, which a plugin may have changed. */
VOID NTAPI tracer_on_service_return(ULONG_PTR routine, ULONG index, ULONG count,
                                    PULONG_PTR registers, ULONG register_count, PVOID stack)
{
    struct stp_machine_state state = machine_state(count, registers, register_count, stack);
    struct thread_state *thread = tracer_thread_state();
    uint32_t depth = thread ? thread->depth : 0;

    if (depth != 0 && thread->too_deep != 0) {
        thread->too_deep--;
        return;
    }
    while (depth != 0 && thread->calls[depth - 1].service != index) {
        depth--;
    }
    if (depth == 0) {
        return; /* It began before the callbacks were there. */
    }
    while (thread->depth > depth) {
        end_newest(thread, LOG_UNWIND, 0);
    }
    tracer_tell_plugins(&tracer_services[index]->plugins, thread, newest(thread), LOG_RETURN,
                        routine, &state);
    end_newest(thread, LOG_RETURN, registers[0]);
}
