/*
 * Writing a plugin for ntsim's tracer. docs/plugins.md tells how to build and run one.
 *
 * A plugin is a DLL that imports from ntoskrnl.exe at most, and exports any of the functions at the
 * end of this file. On x64 the layouts are those of STrace, so either tracer loads either's
 * plugins. x86 has the same with words of its own size.
 */
#pragma once

#include <ntifs.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    STP_TLS_SLOTS = 64,
    STP_MAX_FRAMES = 50,
    STP_MAX_ETW_FIELDS = 16,
};

enum stp_log_level {
    STP_LOG_DEBUG = 0x10,
    STP_LOG_INFO = 0x20,
    STP_LOG_WARNING = 0x40,
    STP_LOG_ERROR = 0x80,
};

/* TraceLogging's in-types. STP_FIELD adds one of its out-types. */
enum stp_field_type {
    STP_FIELD_WIDE_STRING = 1,
    STP_FIELD_STRING = 2,
    STP_FIELD_INT8 = 3,
    STP_FIELD_UINT8 = 4,
    STP_FIELD_INT16 = 5,
    STP_FIELD_UINT16 = 6,
    STP_FIELD_INT32 = 7,
    STP_FIELD_UINT32 = 8,
    STP_FIELD_INT64 = 9,
    STP_FIELD_UINT64 = 10,
    STP_FIELD_FLOAT = 11,
    STP_FIELD_DOUBLE = 12,
    STP_FIELD_BOOL32 = 13,
    STP_FIELD_GUID = 15, /* by its address, as are the last two */
    STP_FIELD_POINTER = 16,
    STP_FIELD_FILETIME = 17,
    STP_FIELD_HEX32 = 20,
    STP_FIELD_HEX64 = 21,
    STP_FIELD_UNICODE_STRING = 22,
    STP_FIELD_ANSI_STRING = 23,
};

#define STP_FIELD(in, out) ((in) | 0x80 | (out) << 8)

/* What the tracer offers. Copy it: it lasts only as long as StpInitialize. */
struct stp_apis {
    /* Values that the current thread keeps for this plugin. They start as 0. */
    bool (*set_tls)(uint64_t value, uint8_t slot);
    bool (*get_tls)(uint64_t *value, uint8_t slot);

    /* Prints as DbgPrint does, at every level. */
    NTSTATUS (*log)(uint32_t level, const char *function, const char *format, ...);

    /*
     * Writes a TraceLogging event, with a name, a type and a value for each field. A provider's
     * first event needs PASSIVE_LEVEL.
     */
    NTSTATUS (*etw_trace)(const char *provider, const GUID *guid, const char *event, uint8_t level,
                          uint8_t channel, uint64_t keywords, int field_count, ...);

    /* The name has no Nt in front. The callbacks get the low 32 bits of `id`. */
    NTSTATUS (*set_callback)(const char *service, uint64_t id);
    NTSTATUS (*unset_callback)(const char *service);

    /* The first adds a provider, and the second drops all. An event's callback calls neither. */
    NTSTATUS (*set_etw_callback)(GUID provider);
    NTSTATUS (*unset_etw_callback)(void);

    PVOID(NTAPI *get_system_routine)(PUNICODE_STRING name);

    /* Copies in chunks of 1, 2, 4 or 8 bytes, at any IRQL. It returns FALSE at a fault. */
    BOOLEAN (*access_memory)(void *safe, ULONG_PTR unsafe, SIZE_T size, SIZE_T chunk_size,
                             BOOLEAN is_read);
};

/* A call's arguments, or on return its result as the only one. A plugin may change them. */
struct stp_machine_state {
    uint32_t count;
    uint32_t register_count;
    ULONG_PTR *stack;
    ULONG_PTR *registers; /* On an x64 entry, [4] is the routine that will be called. */
};

static inline ULONG_PTR *stp_argument(const struct stp_machine_state *state, uint32_t index)
{
    return index < state->register_count ? &state->registers[index]
                                         : &state->stack[index - state->register_count];
}

struct stp_frame {
    uint64_t address;
    uint64_t module_base; /* 0 if it is in no image */
    char module_path[260];
};

struct stp_caller {
    char process_name[100]; /* its program's file, without the folder */
    uint64_t process_id;
    struct stp_frame *frames; /* innermost first; StpIsTarget gets none */
    uint8_t frame_count;
    bool is_wow64;
};

#ifndef STP_EXPORT
#define STP_EXPORT __declspec(dllexport)
#endif

/* No callback runs during these two. Whatever is still set after the second is taken away. */
STP_EXPORT void StpInitialize(struct stp_apis *apis);
STP_EXPORT void StpDeInitialize(void);

/*
 * The next two run only for callers that this one accepts. All three run on the caller's thread, at
 * its IRQL and with its previous mode. A plugin is not told of the system calls that plugins make.
 */
STP_EXPORT bool StpIsTarget(struct stp_caller *caller);
STP_EXPORT void StpCallbackEntry(ULONG_PTR service, uint32_t id, struct stp_machine_state *state,
                                 struct stp_caller *caller);
STP_EXPORT void StpCallbackReturn(ULONG_PTR service, uint32_t id, struct stp_machine_state *state,
                                  struct stp_caller *caller);

/* `event` starts with an EVENT_HEADER, unless it is a WPP message. It runs up to DISPATCH_LEVEL. */
STP_EXPORT void DtEtwpEventCallback(void *event, uint32_t size, const GUID *provider,
                                    uint32_t unused);

#ifdef __cplusplus
}
#endif
