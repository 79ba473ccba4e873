#include "cores/ports/nt/system/logger.h"

#include "cores/log/data.h"
#include "cores/log/file.h"
#include "cores/ports/nt/system/activity.h"

enum {
    DRAIN_PERIOD = 200000, /* 20 ms */
    DRAINS_IN_A_FLUSH = 50,
    CALIBRATION_TIME = 500000, /* 50 ms */
    MARK_FIELDS = 3,           /* and then its text */
};

enum command {
    NO_COMMAND,
    FLUSH,
    STOP,
};

static struct logger {
    struct tracer_log request;
    HANDLE handle;
    NTSTATUS status; /* the first failure */
    uint32_t tid;
    uint64_t dropped; /* here, less what the buffers had lost before */

    PKTHREAD thread;
    _Atomic enum command command;
    KEVENT wake;
    KEVENT answered;

    struct log_reader reader;
    uint8_t data[LOG_MAX_DATA];
    struct log_file file;
} *logger;

void *_Atomic tracer_log_thread;

static uint64_t lost_in_earlier_files;

/* ---- The thread ---- */

static bool write(void *context, const void *bytes, size_t size)
{
    IO_STATUS_BLOCK result;

    logger->status = ZwWriteFile(logger->handle, NULL, NULL, NULL, &result, (PVOID)bytes,
                                 (ULONG)size, NULL, NULL);
    return NT_SUCCESS(logger->status);
}

/* A program wrote the event, so only the numbers and the text of a mark get into the file. */
static void take_mapped(void *context, const struct log_event *logged)
{
    const struct log_item *text = log_item_next(logged, NULL);
    const uint32_t tag = tracer_tag_of(ACTIVITY_MARK);
    struct log_event mark = *logged;

    if (!(tag & FBT_ENTRY)) {
        return;
    }
    if (mark.kind != LOG_NOTE || mark.argument_count != MARK_FIELDS ||
        fbt_tag_number(tag) >= logger->request.probe_count ||
        (text && (text->type != LOG_ITEM_TEXT || text->argument != MARK_FIELDS))) {
        logger->dropped++;
        return;
    }
    mark.probe = fbt_tag_number(tag);
    mark.arguments[mark.argument_count++] = 0;
    mark.data_size = text ? sizeof(*text) + text->size : 0;
    log_file_add_event(&logger->file, &mark);
}

/* The filters have left out our requests. This leaves out our calls. */
static void take(void *context, const struct log_event *event)
{
    tracer_drain_mapped(event->time, take_mapped, NULL);
    if (event->probe >= logger->request.probe_count || event->kind >= LOG_KIND_COUNT ||
        event->kind == LOG_MESSAGE) {
        logger->dropped++;
    } else if (event->tid != logger->tid || log_kind_has_fields(event->kind)) {
        log_file_add_event(&logger->file, event);
    }
}

static void drain(void)
{
    const uint64_t now = __builtin_ia32_rdtsc();

    log_reader_drain(&logger->reader, take, NULL);
    tracer_drain_mapped(now, take_mapped, NULL);
}

static struct log_moment read_clocks(void)
{
    LARGE_INTEGER frequency;
    const LARGE_INTEGER count = KeQueryPerformanceCounter(&frequency);
    const uint64_t ticks = __builtin_ia32_rdtsc();

    return (struct log_moment){ticks, log_nanoseconds(count.QuadPart, frequency.QuadPart)};
}

/* Writing through keeps the disk's requests in this thread, and out of a lazy writer's. */
static NTSTATUS open_file(void)
{
    static struct log_clock clock;
    UNICODE_STRING path;
    OBJECT_ATTRIBUTES attributes;
    IO_STATUS_BLOCK result;

    if (clock.scale == 0) {
        const struct log_moment first = read_clocks();

        tracer_sleep(CALIBRATION_TIME);
        clock = log_clock_between(first, read_clocks());
    }
    logger->file.write = write;
    logger->file.clock = clock;
    RtlInitUnicodeString(&path, logger->request.path);
    InitializeObjectAttributes(&attributes, &path, OBJ_KERNEL_HANDLE | OBJ_CASE_INSENSITIVE, NULL,
                               NULL);
    return ZwCreateFile(&logger->handle, FILE_APPEND_DATA | SYNCHRONIZE, &attributes, &result, NULL,
                        0, FILE_SHARE_READ, FILE_OPEN,
                        FILE_SYNCHRONOUS_IO_NONALERT | FILE_NON_DIRECTORY_FILE | FILE_WRITE_THROUGH,
                        NULL, 0);
}

static void serve(void)
{
    enum command command = NO_COMMAND;

    for (unsigned round = 1; command != STOP; round++) {
        tracer_wait_at_most(&logger->wake, DRAIN_PERIOD);
        command = atomic_exchange(&logger->command, NO_COMMAND);
        drain();
        if (command == FLUSH || round % DRAINS_IN_A_FLUSH == 0) {
            log_file_flush(&logger->file);
        }
        if (command == FLUSH) {
            KeSetEvent(&logger->answered, IO_NO_INCREMENT, FALSE);
        }
    }
    const uint64_t lost = log_reader_lost(&logger->reader) + tracer_mapped_lost();

    log_file_end(&logger->file, logger->dropped + lost - lost_in_earlier_files);
    lost_in_earlier_files = lost;
}

static VOID NTAPI run(PVOID context)
{
    tracer_log_thread = KeGetCurrentThread();
    logger->tid = HandleToULong(PsGetCurrentThreadId());
    logger->status = open_file();
    KeSetEvent(&logger->answered, IO_NO_INCREMENT, FALSE);
    if (NT_SUCCESS(logger->status)) {
        serve();
        ZwClose(logger->handle);
    }
    tracer_log_thread = NULL;
    PsTerminateSystemThread(STATUS_SUCCESS);
}

/* ---- Requests ---- */

static void ask(enum command command)
{
    logger->command = command;
    KeSetEvent(&logger->wake, IO_NO_INCREMENT, FALSE);
}

static NTSTATUS start_thread(void)
{
    OBJECT_ATTRIBUTES attributes;
    HANDLE handle;

    InitializeObjectAttributes(&attributes, NULL, OBJ_KERNEL_HANDLE, NULL, NULL);

    const NTSTATUS status =
        PsCreateSystemThread(&handle, SYNCHRONIZE, &attributes, NULL, NULL, run, NULL);

    if (NT_SUCCESS(status)) {
        ObReferenceObjectByHandle(handle, SYNCHRONIZE, NULL, KernelMode, (PVOID *)&logger->thread,
                                  NULL);
        ZwClose(handle);
        tracer_wait(&logger->answered);
    }
    return NT_SUCCESS(status) ? logger->status : status;
}

NTSTATUS tracer_start_log(const struct tracer_log *request)
{
    const struct log_buffer *log = fbt_thunk_engine.log;

    if (logger || request->path[COUNT_OF(request->path) - 1] != 0) {
        return logger ? STATUS_DEVICE_BUSY : STATUS_INVALID_PARAMETER;
    }
    logger = tracer_allocate_zeros(sizeof(*logger));
    if (!logger) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    logger->request = *request;
    KeInitializeEvent(&logger->wake, SynchronizationEvent, FALSE);
    KeInitializeEvent(&logger->answered, SynchronizationEvent, FALSE);
    log_reader_open(&logger->reader, fbt_thunk_engine.log,
                    log_buffer_size(log->cpu_count, log->slot_count));
    logger->reader.data = logger->data;

    const NTSTATUS status = start_thread();

    if (!NT_SUCCESS(status)) {
        tracer_stop_log();
    }
    return status;
}

NTSTATUS tracer_flush_log(void)
{
    if (!logger) {
        return STATUS_INVALID_DEVICE_STATE;
    }
    ask(FLUSH);
    tracer_wait(&logger->answered);
    return logger->status;
}

NTSTATUS tracer_stop_log(void)
{
    if (!logger) {
        return STATUS_INVALID_DEVICE_STATE;
    }
    if (logger->thread) {
        ask(STOP);
        tracer_wait(logger->thread);
        ObDereferenceObject(logger->thread);
    }
    const NTSTATUS status = logger->status;

    tracer_free(logger);
    logger = NULL;
    return status;
}
