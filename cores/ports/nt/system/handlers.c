#include "cores/ports/nt/system/handlers.h"

#include <tdikrnl.h>

enum {
    PAUSE = 10000 /* 1 ms */
};

/* The context of a wrapper. A transport may still hold it, so only `state` ever changes. */
struct handler {
    LIST_ENTRY link;
    const struct filter *filter;
    PFILE_OBJECT file;
    TDI_REQUEST_KERNEL_SET_EVENT own;
    enum {
        REPLACED,
        CURRENT,
        BEING_RESTORED
    } state;
};

static KSPIN_LOCK handlers_lock;
static LIST_ENTRY handlers = {&handlers, &handlers};
static bool is_wrapping;
static uint32_t being_set;

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here. */
#define FOR_EACH_HANDLER(name)                                                                     \
    for (struct handler *name = (struct handler *)handlers.Flink; &name->link != &handlers;        \
         name = (struct handler *)name->link.Flink)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Wrappers. On x86 each must pop as many arguments as its type has. ---- */

#define WORDS_1  uintptr_t a
#define WORDS_2  WORDS_1, uintptr_t b
#define WORDS_6  WORDS_2, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define WORDS_7  WORDS_6, uintptr_t g
#define WORDS_8  WORDS_7, uintptr_t h
#define WORDS_9  WORDS_8, uintptr_t i
#define WORDS_10 WORDS_9, uintptr_t j

/* The handler may close its file, and with that free its context. */
#define DEFINE_WRAPPER(name, words, length, ...)                                                   \
    static NTSTATUS NTAPI name(const struct handler *handler, words)                               \
    {                                                                                              \
        NTSTATUS(NTAPI *const own)(PVOID, words) = handler->own.EventHandler;                      \
        const uint32_t tag = tracer_tag_of(ACTIVITY_NET_INDICATE);                                 \
                                                                                                   \
        tracer_note(ACTIVITY_NET_INDICATE, ADDRESS(&tag), handler->filter->number,                 \
                    ADDRESS(handler->file), (ULONG)handler->own.EventType, (ULONG)(length));       \
                                                                                                   \
        const NTSTATUS status = own(handler->own.EventContext, __VA_ARGS__);                       \
                                                                                                   \
        tracer_note_completion(tag, &tag, status, 0);                                              \
        return status;                                                                             \
    }

DEFINE_WRAPPER(on_error, WORDS_1, 0, a)
DEFINE_WRAPPER(on_error_or_room, WORDS_2, 0, a, b)
DEFINE_WRAPPER(on_disconnect, WORDS_6, 0, a, b, c, d, e, f)
DEFINE_WRAPPER(on_chained_receive, WORDS_6, c, a, b, c, d, e, f)
DEFINE_WRAPPER(on_receive, WORDS_7, d, a, b, c, d, e, f, g)
DEFINE_WRAPPER(on_connect, WORDS_8, 0, a, b, c, d, e, f, g, h)
DEFINE_WRAPPER(on_chained_datagram, WORDS_9, f, a, b, c, d, e, f, g, h, i)
DEFINE_WRAPPER(on_datagram, WORDS_10, g, a, b, c, d, e, f, g, h, i, j)

static void *const wrappers[] = {
    [TDI_EVENT_CONNECT] = on_connect,
    [TDI_EVENT_DISCONNECT] = on_disconnect,
    [TDI_EVENT_ERROR] = on_error,
    [TDI_EVENT_RECEIVE] = on_receive,
    [TDI_EVENT_RECEIVE_DATAGRAM] = on_datagram,
    [TDI_EVENT_RECEIVE_EXPEDITED] = on_receive,
    [TDI_EVENT_SEND_POSSIBLE] = on_error_or_room,
    [TDI_EVENT_CHAINED_RECEIVE] = on_chained_receive,
    [TDI_EVENT_CHAINED_RECEIVE_DATAGRAM] = on_chained_datagram,
    [TDI_EVENT_CHAINED_RECEIVE_EXPEDITED] = on_chained_receive,
    [TDI_EVENT_ERROR_EX] = on_error_or_room,
};

/* ---- Setting ---- */

static KIRQL lock(void)
{
    KIRQL irql;

    KeAcquireSpinLock(&handlers_lock, &irql);
    return irql;
}

static bool is_for(const struct handler *handler, const FILE_OBJECT *file, LONG type)
{
    return handler->file == file && handler->own.EventType == type;
}

/* While one is restored, a newer one is still recorded, so that it gets the last word. */
static struct handler *begin_setting(const struct handler *wanted)
{
    const KIRQL irql = lock();
    struct handler *found = NULL;
    bool is_needed = is_wrapping;

    FOR_EACH_HANDLER (handler) {
        if (is_for(handler, wanted->file, wanted->own.EventType)) {
            is_needed |= handler->state != REPLACED;
            found = handler->own.EventHandler == wanted->own.EventHandler &&
                            handler->own.EventContext == wanted->own.EventContext
                        ? handler
                        : found;
        }
    }
    struct handler *added = is_needed && !found ? tracer_allocate(sizeof(*added)) : NULL;

    if (added) {
        found = added;
        *found = *wanted;
        InsertTailList(&handlers, &found->link);
    }
    being_set++;
    KeReleaseSpinLock(&handlers_lock, irql);
    return is_needed ? found : NULL;
}

/*
 * `set` is NULL if the transport got the client's own. Once the file is closed it is not in the
 * list.
 */
static void end_setting(const struct handler *wanted, const struct handler *set, NTSTATUS status)
{
    const KIRQL irql = lock();

    FOR_EACH_HANDLER (handler) {
        if (NT_SUCCESS(status) && is_for(handler, wanted->file, wanted->own.EventType)) {
            handler->state = handler == set ? CURRENT : REPLACED;
        }
    }
    being_set--;
    KeReleaseSpinLock(&handlers_lock, irql);
}

NTSTATUS tracer_pass_handler(const struct filter *filter, PIRP irp)
{
    PIO_STACK_LOCATION location = IoGetCurrentIrpStackLocation(irp);
    PTDI_REQUEST_KERNEL_SET_EVENT request = (PVOID)&location->Parameters;
    const struct handler wanted = {.filter = filter, location->FileObject, *request, REPLACED};
    const bool is_known = (ULONG)request->EventType < COUNT_OF(wrappers);
    struct handler *set = is_known ? begin_setting(&wanted) : NULL;

    if (set && request->EventHandler) {
        *request =
            (TDI_REQUEST_KERNEL_SET_EVENT){request->EventType, wrappers[request->EventType], set};
    }
    const NTSTATUS status = tracer_pass_as(ACTIVITY_NET_SET_HANDLER, filter, irp,
                                           ADDRESS(wanted.file), (ULONG)wanted.own.EventType);

    if (is_known) {
        end_setting(&wanted, set, status);
    }
    return status;
}

void tracer_retire_handlers(const FILE_OBJECT *file)
{
    const KIRQL irql = lock();

    FOR_EACH_HANDLER (handler) {
        handler->state = handler->file == file ? REPLACED : handler->state;
    }
    KeReleaseSpinLock(&handlers_lock, irql);
}

void tracer_forget_handlers(const FILE_OBJECT *file)
{
    const KIRQL irql = lock();

    for (PLIST_ENTRY link = handlers.Flink; link != &handlers;) {
        struct handler *handler = (struct handler *)link;

        link = link->Flink;
        if (!file || handler->file == file) {
            RemoveEntryList(&handler->link);
            tracer_free(handler);
        }
    }
    KeReleaseSpinLock(&handlers_lock, irql);
}

/* ---- Restoring ---- */

void tracer_wrap_handlers(void)
{
    is_wrapping = true;
}

/* Returns false if there was no memory. */
static bool restore(const struct handler *handler)
{
    PDEVICE_OBJECT lower = handler->filter->lower;
    IO_STATUS_BLOCK result;
    KEVENT done;

    KeInitializeEvent(&done, NotificationEvent, FALSE);

    PIRP irp = TdiBuildInternalDeviceControlIrp(TDI_SET_EVENT_HANDLER, lower, handler->file, &done,
                                                &result);

    if (!irp) {
        return false;
    }
    PIO_STACK_LOCATION request = IoGetNextIrpStackLocation(irp);

    request->MinorFunction = TDI_SET_EVENT_HANDLER;
    request->FileObject = handler->file;
    *(PTDI_REQUEST_KERNEL_SET_EVENT)&request->Parameters = handler->own;
    if (IoCallDriver(lower, irp) == STATUS_PENDING) {
        tracer_wait(&done);
    }
    return true;
}

/* Its file gets a reference, which keeps the handler from being freed. */
static struct handler *take_current(bool *is_any_being_set)
{
    const KIRQL irql = lock();
    struct handler *found = NULL;

    is_wrapping = false;
    *is_any_being_set = being_set != 0;
    FOR_EACH_HANDLER (handler) {
        if (!found && handler->state == CURRENT) {
            found = handler;
            found->state = BEING_RESTORED;
            ObReferenceObject(found->file);
        }
    }
    KeReleaseSpinLock(&handlers_lock, irql);
    return found;
}

void tracer_unwrap_handlers(void)
{
    bool must_wait;

    for (struct handler *handler; (handler = take_current(&must_wait)) != NULL || must_wait;) {
        if (handler) {
            must_wait = !restore(handler);

            const KIRQL irql = lock();

            if (handler->state == BEING_RESTORED) {
                handler->state = must_wait ? CURRENT : REPLACED;
            }
            KeReleaseSpinLock(&handlers_lock, irql);
            ObDereferenceObject(handler->file);
        }
        if (must_wait) {
            tracer_sleep(PAUSE);
        }
    }
}
