/*
 * Fast I/O, which has no IRP. The routines that are not here send the caller to an IRP, which the
 * filter sees.
 */
#include "cores/ports/nt/system/filter.h"
#include "cores/ports/nt/system/logger.h"

#define STATUS_DECLINED ((NTSTATUS)0xc01c0004) /* STATUS_FLT_DISALLOW_FAST_IO */

/* NULL if the device below lacks the routine, or if this is the control device. */
#define ROUTINE_BELOW(device, name)                                                                \
    ({                                                                                             \
        const FAST_IO_DISPATCH *table = (device) != tracer_control_device                          \
                                            ? lower_of(device)->DriverObject->FastIoDispatch       \
                                            : NULL;                                                \
        table && table->SizeOfFastIoDispatch > offsetof(FAST_IO_DISPATCH, name) ? table->name      \
                                                                                : NULL;            \
    })

static PDEVICE_OBJECT lower_of(const DEVICE_OBJECT *device)
{
    return ((const struct filter *)device->DeviceExtension)->lower;
}

/* The caller's status block stands for the request. Returns the tag. */
static inline uint32_t begin(enum activity activity, const DEVICE_OBJECT *device,
                             const FILE_OBJECT *file, const IO_STATUS_BLOCK *result, uint64_t first,
                             uint64_t second)
{
    const struct filter *filter = device->DeviceExtension;
    const uint32_t tag = filter->class->first == ACTIVITY_FS_ATTACH && !tracer_is_writing_log()
                             ? tracer_tag_of(activity)
                             : 0;

    if (tag & FBT_ENTRY) {
        tracer_write_fields(tag, LOG_NOTE,
                            FIELDS(ADDRESS(result), filter->number, ADDRESS(file), first, second));
    }
    return tag;
}

static inline BOOLEAN end(uint32_t tag, const IO_STATUS_BLOCK *result, BOOLEAN is_done)
{
    tracer_note_completion(tag, result, is_done ? result->Status : STATUS_DECLINED,
                           is_done ? result->Information : 0);
    return is_done;
}

#define DEFINE_TRANSFER(name, member, activity)                                                    \
    static BOOLEAN NTAPI name(PFILE_OBJECT file, PLARGE_INTEGER offset, ULONG length,              \
                              BOOLEAN wait, ULONG key, PVOID buffer, PIO_STATUS_BLOCK result,      \
                              PDEVICE_OBJECT device)                                               \
    {                                                                                              \
        const PFAST_IO_READ below = ROUTINE_BELOW(device, member);                                 \
        const uint32_t tag =                                                                       \
            below ? begin(activity, device, file, result, offset->QuadPart, length) : 0;           \
                                                                                                   \
        return below &&                                                                            \
               end(tag, result,                                                                    \
                   below(file, offset, length, wait, key, buffer, result, lower_of(device)));      \
    }

DEFINE_TRANSFER(fast_read, FastIoRead, ACTIVITY_FS_FAST_READ)
DEFINE_TRANSFER(fast_write, FastIoWrite, ACTIVITY_FS_FAST_WRITE)

#define DEFINE_QUERY(name, member, type, class)                                                    \
    static BOOLEAN NTAPI name(PFILE_OBJECT file, BOOLEAN wait, type buffer,                        \
                              PIO_STATUS_BLOCK result, PDEVICE_OBJECT device)                      \
    {                                                                                              \
        const __auto_type below = ROUTINE_BELOW(device, member);                                   \
        const uint32_t tag =                                                                       \
            below ? begin(ACTIVITY_FS_FAST_QUERY, device, file, result, class, 0) : 0;             \
                                                                                                   \
        return below && end(tag, result, below(file, wait, buffer, result, lower_of(device)));     \
    }

DEFINE_QUERY(query_basic, FastIoQueryBasicInfo, PFILE_BASIC_INFORMATION, FileBasicInformation)
DEFINE_QUERY(query_standard, FastIoQueryStandardInfo, PFILE_STANDARD_INFORMATION,
             FileStandardInformation)

static BOOLEAN NTAPI check(PFILE_OBJECT file, PLARGE_INTEGER offset, ULONG length, BOOLEAN wait,
                           ULONG key, BOOLEAN is_read, PIO_STATUS_BLOCK result,
                           PDEVICE_OBJECT device)
{
    const PFAST_IO_CHECK_IF_POSSIBLE below = ROUTINE_BELOW(device, FastIoCheckIfPossible);

    return below && below(file, offset, length, wait, key, is_read, result, lower_of(device));
}

/* Some drivers take certain codes in no other way. */
static BOOLEAN NTAPI control(PFILE_OBJECT file, BOOLEAN wait, PVOID input, ULONG input_size,
                             PVOID output, ULONG output_size, ULONG code, PIO_STATUS_BLOCK result,
                             PDEVICE_OBJECT device)
{
    const PFAST_IO_DEVICE_CONTROL below = ROUTINE_BELOW(device, FastIoDeviceControl);

    return below && below(file, wait, input, input_size, output, output_size, code, result,
                          lower_of(device));
}

/* The device below is being deleted. Plug and Play's are let go of in the removal's IRP. */
static VOID NTAPI detach(PDEVICE_OBJECT device, PDEVICE_OBJECT lower)
{
    struct filter *filter = device->DeviceExtension;

    if (!filter->class->is_removed_by_pnp) {
        tracer_remove_filter(filter);
    }
}

FAST_IO_DISPATCH tracer_fast_io = {
    .SizeOfFastIoDispatch = sizeof(FAST_IO_DISPATCH),
    .FastIoCheckIfPossible = check,
    .FastIoRead = fast_read,
    .FastIoWrite = fast_write,
    .FastIoQueryBasicInfo = query_basic,
    .FastIoQueryStandardInfo = query_standard,
    .FastIoDeviceControl = control,
    .FastIoDetachDevice = detach,
};
