/* The tracer's filter devices. They change no request, and look into no buffer. */
#pragma once

#include "cores/ports/nt/system/activity.h"

/* A filter's activities start with these, in this order. */
enum filter_activity {
    FILTER_ATTACH,
    FILTER_DETACH,
    FILTER_PNP,
    FILTER_POWER,
    FILTER_PAGING_FILE,
};

/* The extension of a filter device. */
struct filter {
    const struct filter_class *class;
    PDEVICE_OBJECT lower;
    uint32_t number; /* by which events name it */

    LIST_ENTRY link;
    PDEVICE_OBJECT device;
    PDEVICE_OBJECT base;  /* of the stack, with a reference */
    bool is_class_filter; /* Plug and Play has added it, and only that takes it away. */
    bool is_detached;
    KMUTEX paging_lock;
    uint32_t paging_files;
    UNICODE_STRING name;
    WCHAR name_buffer[TRACER_PATH_LENGTH];
};

struct filter_class {
    enum activity first;
    /* For all requests but those of Plug and Play and of power. */
    NTSTATUS (*dispatch)(const struct filter *filter, PIRP irp);
    bool is_removed_by_pnp; /* If not, the deletion of the device below does that. */
};

static inline enum activity filter_activity(const struct filter *filter, enum filter_activity which)
{
    return filter->class->first + (unsigned)which;
}

/* ---- filter.c. It needs PASSIVE_LEVEL. ---- */

void tracer_init_filters(void);

/* Does nothing if the stack has our filter. `named` gives the name. */
NTSTATUS tracer_attach_filter(const struct filter_class *class, PDEVICE_OBJECT target,
                              PDEVICE_OBJECT named, bool is_class_filter);
void tracer_remove_filter(struct filter *filter);
void tracer_remove_filter_of(PDEVICE_OBJECT target);

/* Logs the attachments that there are, of the class with this first activity. */
void tracer_announce_filters(enum activity first);

/* Fails with STATUS_DEVICE_BUSY if a request stays pending, or a device is attached above. */
NTSTATUS tracer_detach_filters(void);
/* No thread is in the tracer. */
void tracer_delete_filters(void);

/* ---- pass.c ---- */

/* Requests and handlers that will come back into the tracer. */
extern _Atomic uint32_t tracer_under_way;

DRIVER_DISPATCH tracer_dispatch_filtered;

/* With FBT_RETURN in `tag`, it logs the completion. */
NTSTATUS tracer_pass(const struct filter *filter, PIRP irp, uint32_t tag);

/* Passes a request on and waits for it. The caller completes it. */
NTSTATUS tracer_pass_and_wait(const struct filter *filter, PIRP irp);

/* Logs a request, whose first two fields are its id and the filter, and passes it on. */
#define tracer_pass_as(activity, filter, irp, ...)                                                 \
    ({                                                                                             \
        const uint32_t request_tag = tracer_tag_of(activity);                                      \
        if (request_tag & FBT_ENTRY) {                                                             \
            tracer_write_fields(request_tag, LOG_NOTE,                                             \
                                FIELDS(ADDRESS(irp), (filter)->number, ##__VA_ARGS__));            \
        }                                                                                          \
        tracer_pass(filter, irp, request_tag);                                                     \
    })

/* ---- fs.c, fast_io.c, classes.c and net.c ---- */

extern FAST_IO_DISPATCH tracer_fast_io;
DRIVER_ADD_DEVICE tracer_add_device;

NTSTATUS tracer_start_fs(void);
NTSTATUS tracer_start_disk(void);
NTSTATUS tracer_start_net(void);
NTSTATUS tracer_start_kbd(void);
void tracer_stop_fs(void);
void tracer_stop_disk(void);
void tracer_stop_net(void);
void tracer_stop_kbd(void);
