/* Calling a plugin, while holding off its unload. */
#include "cores/ports/nt/modules.h"
#include "cores/ports/nt/plugins.h"
#include "cores/ports/nt/stack.h"

NTSYSAPI LOGICAL NTAPI KeIsExecutingDpc(VOID);
NTSYSAPI PCHAR NTAPI PsGetProcessImageFileName(PEPROCESS Process);

_Static_assert((size_t)STP_MAX_FRAMES == LOG_MAX_FRAMES, "frames");
_Static_assert(RTL_FIELD_SIZE(struct stp_frame, module_path) == TRACER_PATH_LENGTH, "paths");

struct plugin_thread {
    struct {
        uint32_t load_number; /* of the plugin whose values these are */
        uint64_t values[STP_TLS_SLOTS];
    } tls[TRACER_MAX_PLUGINS];

    char process_name[sizeof(((struct stp_caller *)NULL)->process_name)];
    const struct traced_call *frames_of; /* A nested call takes their place. */
    uint8_t frame_count;
    struct stp_frame frames[STP_MAX_FRAMES];
    uint8_t walked[STACK_ITEM_SIZE];
};

/* ---- What a thread keeps ---- */

static struct plugin_thread *plugin_thread_of(struct thread_state *thread)
{
    if (thread && !thread->for_plugins && KeGetCurrentIrql() <= DISPATCH_LEVEL) {
        struct plugin_thread *made = tracer_allocate(sizeof(*made));
        struct plugin_thread *none = NULL;

        if (!made) {
            return NULL;
        }
        RtlZeroMemory(made, offsetof(struct plugin_thread, frames));
        if (!atomic_compare_exchange_strong(&thread->for_plugins, &none, made)) {
            tracer_free(made); /* A DPC was quicker. */
        }
    }
    return thread ? thread->for_plugins : NULL;
}

uint64_t *tracer_plugin_tls(unsigned number, uint8_t slot)
{
    struct plugin_thread *own =
        slot < STP_TLS_SLOTS ? plugin_thread_of(tracer_thread_state()) : NULL;

    if (own && own->tls[number].load_number != tracer_plugins[number].load_number) {
        RtlZeroMemory(own->tls[number].values, sizeof(own->tls[number].values));
        own->tls[number].load_number = tracer_plugins[number].load_number;
    }
    return own ? &own->tls[number].values[slot] : NULL;
}

/* The system process has no program. */
static void learn_process_name(struct plugin_thread *own)
{
    PEPROCESS process = IoThreadToProcess(PsGetCurrentThread());
    PUNICODE_STRING path;

    if (own->process_name[0] != '\0' || KeGetCurrentIrql() != PASSIVE_LEVEL) {
        return;
    }
    if (NT_SUCCESS(SeLocateProcessImageName(process, &path))) {
        const UNICODE_STRING name = tracer_file_name(path);

        tracer_narrow_path(own->process_name, sizeof(own->process_name), &name);
        ExFreePool(path);
    }
    if (own->process_name[0] == '\0') {
        strncpy(own->process_name, PsGetProcessImageFileName(process),
                sizeof(own->process_name) - 1);
    }
}

static void learn_frames(struct plugin_thread *own, const struct traced_call *call, uint32_t pid)
{
    struct log_items items = {own->walked, 0, sizeof(own->walked)};
    const struct log_address *walked = (const void *)log_items_next(&items);

    tracer_add_stack(&items, NULL, STACK_MAY_PAGE_IN);
    own->frames_of = call;
    own->frame_count = (uint8_t)((items.size - sizeof(struct log_item)) / sizeof(*walked));
    for (unsigned i = 0; i < own->frame_count; i++) {
        const struct image_place place = tracer_find_image(pid, (uintptr_t)walked[i].address);
        const char *path = place.image ? place.image->path : "";

        own->frames[i].address = walked[i].address;
        own->frames[i].module_base = place.base;
        RtlCopyMemory(own->frames[i].module_path, path, strlen(path) + 1);
    }
}

/* ---- Calls ---- */

/* The first look keeps an unload from starving. After the second, the plugin stays. */
static bool enter(struct plugin *plugin)
{
    if (!plugin->takes_calls || !ExAcquireRundownProtection(&plugin->calls)) {
        return false;
    }
    if (!plugin->takes_calls) {
        ExReleaseRundownProtection(&plugin->calls);
        return false;
    }
    return true;
}

volatile bool *tracer_take_plugin_guard(struct thread_state *thread)
{
    volatile bool *guard = thread && KeGetCurrentIrql() <= DISPATCH_LEVEL
                               ? &thread->is_in_plugin[KeIsExecutingDpc() != 0]
                               : NULL;

    if (!guard || *guard) {
        return NULL;
    }
    *guard = true;
    return guard;
}

struct service_news {
    struct plugin_thread *own;
    struct traced_call *call;
    enum log_kind kind;
    ULONG_PTR routine;
    struct stp_machine_state *state;
};

static void tell(const struct plugin *plugin, uint32_t id, const struct service_news *news)
{
    typeof(StpCallbackEntry) *callback =
        news->kind == LOG_ENTRY ? plugin->on_entry : plugin->on_return;
    struct plugin_thread *own = news->own;
    struct stp_caller caller = {.process_id = HandleToULong(PsGetCurrentProcessId())};

    RtlCopyMemory(caller.process_name, own->process_name, sizeof(caller.process_name));
    if (!callback || !plugin->is_target || !plugin->is_target(&caller)) {
        return;
    }
    if (own->frames_of != news->call) {
        learn_frames(own, news->call, HandleToULong(PsGetCurrentProcessId()));
    }
    caller.frames = own->frames;
    caller.frame_count = own->frame_count;
    callback(news->routine, id, news->state, &caller);
}

static void tell_all(const struct plugin_interest *interest, const struct service_news *news)
{
    learn_process_name(news->own);
    for (unsigned number = 0; number < TRACER_MAX_PLUGINS; number++) {
        struct plugin *plugin = &tracer_plugins[number];

        if (!enter(plugin)) {
            continue;
        }
        uint32_t *offered_to = &news->call->offered_to[number];

        if ((interest->mask & 1U << number) &&
            (news->kind == LOG_ENTRY || *offered_to == plugin->load_number)) {
            *offered_to = plugin->load_number;
            tell(plugin, interest->ids[number], news);
        }
        ExReleaseRundownProtection(&plugin->calls);
    }
}

void tracer_tell_plugins(const struct plugin_interest *interest, struct thread_state *thread,
                         struct traced_call *call, enum log_kind kind, ULONG_PTR routine,
                         struct stp_machine_state *state)
{
    if (kind == LOG_ENTRY && thread->for_plugins && thread->for_plugins->frames_of == call) {
        thread->for_plugins->frames_of = NULL; /* They are of an earlier call in its place. */
    }
    volatile bool *guard = interest->mask != 0 ? tracer_take_plugin_guard(thread) : NULL;

    if (!guard) {
        return;
    }
    const struct service_news news = {plugin_thread_of(thread), call, kind, routine, state};

    if (news.own) {
        tell_all(interest, &news);
    }
    *guard = false;
}

void tracer_give_plugin_event(unsigned number, void *event, ULONG size, const GUID *provider)
{
    struct plugin *plugin = &tracer_plugins[number];
    volatile bool *guard = tracer_take_plugin_guard(tracer_thread_state());

    if (!guard) {
        return;
    }
    if (enter(plugin)) {
        if (plugin->on_event) {
            plugin->on_event(event, size, provider, 0);
        }
        ExReleaseRundownProtection(&plugin->calls);
    }
    *guard = false;
}
