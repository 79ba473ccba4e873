/*
 * The events of the whole-system providers. One list numbers them for the tracer, and names them
 * for its controllers. docs/system-tracing.md describes them.
 */
#pragma once

#include "cores/log/trace_format.h"

/* clang-format off */
#define FILTER_ACTIVITIES(EVENT, PROVIDER, provider)                                               \
    EVENT(PROVIDER##_ATTACH, provider, "attach", "attach", {"Device", "count"}, {"Name", "string"})\
    EVENT(PROVIDER##_DETACH, provider, "detach", "detach", {"Device", "count"})                    \
    EVENT(PROVIDER##_PNP, provider, "pnp", "pnp", {"Device", "count"}, {"Minor", "enum:pnp"})      \
    EVENT(PROVIDER##_POWER, provider, "power", "power", {"Device", "count"},                       \
          {"Minor", "enum:power"})                                                                 \
    EVENT(PROVIDER##_PAGING_FILE, provider, "paging-file", "paging-file", {"Device", "count"},     \
          {"Count", "count"})

#define ON_FILE  {"Device", "count"}, {"File", "pointer"}
#define TRANSFER {"Offset", "signed"}, {"Length", "count"}
#define AN_IMAGE {"Pid", "count"}, {"Base", "pointer"}, {"Size", "size"}, {"Name", "string"}

/* Each has its provider, its name, its kind and its fields. A request also has a completion. */
#define ACTIVITIES(EVENT, REQUEST)                                                                 \
    FILTER_ACTIVITIES(EVENT, FS, "fs")                                                             \
    REQUEST(FS_CREATE, "fs", "create", "irp", ON_FILE, {"Related", "pointer"},                     \
            {"Disposition", "enum:disposition"}, {"Name", "string"})                        \
    REQUEST(FS_READ, "fs", "read", "irp", ON_FILE, TRANSFER, {"Paging", "bool"})                   \
    REQUEST(FS_WRITE, "fs", "write", "irp", ON_FILE, TRANSFER, {"Paging", "bool"})                 \
    REQUEST(FS_FLUSH, "fs", "flush", "irp", ON_FILE)                                               \
    REQUEST(FS_QUERY, "fs", "query", "irp", ON_FILE, {"Class", "enum:file-class"})                 \
    REQUEST(FS_SET, "fs", "set", "irp", ON_FILE, {"Class", "enum:file-class"})                     \
    REQUEST(FS_LIST, "fs", "list", "irp", ON_FILE)                                                 \
    REQUEST(FS_CLEANUP, "fs", "cleanup", "irp", ON_FILE)                                           \
    REQUEST(FS_CLOSE, "fs", "close", "irp", ON_FILE)                                               \
    REQUEST(FS_MOUNT, "fs", "mount", "irp", {"Device", "count"})                                   \
    REQUEST(FS_OTHER, "fs", "other", "irp", ON_FILE, {"Major", "hex"}, {"Minor", "hex"})           \
    REQUEST(FS_FAST_READ, "fs", "fast-read", "fast-io", ON_FILE, TRANSFER)                         \
    REQUEST(FS_FAST_WRITE, "fs", "fast-write", "fast-io", ON_FILE, TRANSFER)                       \
    REQUEST(FS_FAST_QUERY, "fs", "fast-query", "fast-io", ON_FILE, {"Class", "enum:file-class"})   \
                                                                                                   \
    FILTER_ACTIVITIES(EVENT, DISK, "disk")                                                         \
    REQUEST(DISK_READ, "disk", "read", "irp", {"Device", "count"}, TRANSFER)                       \
    REQUEST(DISK_WRITE, "disk", "write", "irp", {"Device", "count"}, TRANSFER)                     \
    REQUEST(DISK_FLUSH, "disk", "flush", "irp", {"Device", "count"})                               \
    REQUEST(DISK_CONTROL, "disk", "control", "irp", {"Device", "count"}, {"Code", "ioctl"})        \
                                                                                                   \
    FILTER_ACTIVITIES(EVENT, NET, "net")                                                           \
    REQUEST(NET_OPEN, "net", "open", "irp", ON_FILE)                                               \
    REQUEST(NET_CLOSE, "net", "close", "irp", ON_FILE)                                             \
    REQUEST(NET_SEND, "net", "send", "irp", ON_FILE, {"Length", "count"})                          \
    REQUEST(NET_RECEIVE, "net", "receive", "irp", ON_FILE, {"Length", "count"})                    \
    REQUEST(NET_SET_HANDLER, "net", "set-handler", "irp", ON_FILE, {"Event", "enum:tdi-event"})    \
    REQUEST(NET_OTHER, "net", "other", "irp", ON_FILE, {"Minor", "enum:tdi-request"})              \
    REQUEST(NET_INDICATE, "net", "indicate", "handler", ON_FILE, {"Event", "enum:tdi-event"},      \
            {"Length", "count"})                                                                   \
                                                                                                   \
    FILTER_ACTIVITIES(EVENT, KBD, "kbd")                                                           \
    REQUEST(KBD_READ, "kbd", "read", "irp", {"Device", "count"})                                   \
                                                                                                   \
    EVENT(SWITCH, "sched", "switch", "switch", {"FromPid", "count"}, {"FromTid", "count"},         \
          {"ToPid", "count"}, {"ToTid", "count"})                                                  \
    EVENT(WAIT_OBJECT, "wait", "object", "wait-object", {"Index", "count"}, {"Object", "pointer"}) \
                                                                                                   \
    EVENT(PROCESS_CREATE, "proc", "process-create", "process-create", {"Pid", "count"},            \
          {"Parent", "count"}, {"Name", "string"})                                                 \
    EVENT(PROCESS_EXIT, "proc", "process-exit", "process-exit", {"Pid", "count"})                  \
    EVENT(THREAD_CREATE, "proc", "thread-create", "thread-create", {"Pid", "count"},               \
          {"Tid", "count"})                                                                        \
    EVENT(THREAD_EXIT, "proc", "thread-exit", "thread-exit", {"Pid", "count"}, {"Tid", "count"})   \
    EVENT(IMAGE_LOAD, "proc", "image-load", "image-load", AN_IMAGE)                                \
    EVENT(PROCESS_RUNDOWN, "proc", "process-rundown", "process-rundown", {"Pid", "count"},         \
          {"Parent", "count"}, {"Name", "string"})                                                 \
    EVENT(THREAD_RUNDOWN, "proc", "thread-rundown", "thread-rundown", {"Pid", "count"},            \
          {"Tid", "count"})                                                                        \
    EVENT(IMAGE_RUNDOWN, "proc", "image-rundown", "image-rundown", AN_IMAGE)                       \
                                                                                                   \
    EVENT(MARK, "mark", "event", "mark", {"Code", "count"}, {"First", "size"}, {"Second", "size"}, \
          {"Text", "string"})
/* clang-format on */

enum activity {
#define ACTIVITY_ENUMERATOR(id, ...) ACTIVITY_##id,
    ACTIVITIES(ACTIVITY_ENUMERATOR, ACTIVITY_ENUMERATOR)
#undef ACTIVITY_ENUMERATOR
    ACTIVITY_COUNT
};

enum {
    ACTIVITY_WAIT_FUNCTION_COUNT = 7
};

/* Their module is the kernel. */
extern const struct trace_probe activity_probes[ACTIVITY_COUNT];

/* The kernel's exports on which `wait` puts function-boundary probes. */
extern const struct trace_probe activity_wait_functions[ACTIVITY_WAIT_FUNCTION_COUNT];

/* Two activities come from a probe that watches a function of the kernel's. */
enum activity_watch {
    ACTIVITY_WATCH_SWITCH = 4, /* These are bits of FBT_WATCHES. */
    ACTIVITY_WATCH_OBJECTS = 8,
};

#define ACTIVITY_SWITCH_FUNCTION  "SwapContext"
#define ACTIVITY_OBJECTS_FUNCTION "KeWaitForMultipleObjects"
