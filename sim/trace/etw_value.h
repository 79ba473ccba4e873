/* One value in an ETW event's payload. The numbers are TraceLogging's. */
#pragma once

#include "sim/trace/emit.h"
#include "sim/trace/etw.h"

/* How a value is stored. */
enum etw_in_type {
    ETW_IN_NULL = 0,
    ETW_IN_WIDE_TEXT = 1,
    ETW_IN_TEXT = 2,
    ETW_IN_INT8 = 3,
    ETW_IN_UINT8 = 4,
    ETW_IN_INT16 = 5,
    ETW_IN_UINT16 = 6,
    ETW_IN_INT32 = 7,
    ETW_IN_UINT32 = 8,
    ETW_IN_INT64 = 9,
    ETW_IN_UINT64 = 10,
    ETW_IN_FLOAT = 11,
    ETW_IN_DOUBLE = 12,
    ETW_IN_BOOL32 = 13,
    ETW_IN_BINARY = 14,
    ETW_IN_GUID = 15,
    ETW_IN_POINTER = 16,
    ETW_IN_FILETIME = 17,
    ETW_IN_SYSTEMTIME = 18,
    ETW_IN_SID = 19,
    ETW_IN_HEX32 = 20,
    ETW_IN_HEX64 = 21,
    ETW_IN_COUNTED_WIDE_TEXT = 22,
    ETW_IN_COUNTED_TEXT = 23,
    ETW_IN_STRUCT = 24,
    ETW_IN_COUNTED_BINARY = 25,
};

/* How it is meant to be read. The others change nothing here. */
enum etw_out_type {
    ETW_OUT_TEXT = 2,
    ETW_OUT_BOOLEAN = 3,
    ETW_OUT_HEX = 4,
    ETW_OUT_PORT = 7,
    ETW_OUT_IPV4 = 8,
    ETW_OUT_NTSTATUS = 14,
    ETW_OUT_HRESULT = 15,
};

struct etw_type {
    uint8_t in;
    uint8_t out;
};

/* Takes a value's bytes, less any count or terminator. Fails for a struct or an unknown type. */
bool etw_value_take(struct etw_bytes *payload, uint8_t in_type, unsigned pointer_size,
                    struct etw_bytes *value);

/* `value` comes from etw_value_take. */
void etw_value_emit(struct emitter *emitter, struct etw_type type, struct etw_bytes value);

/* The bytes of UTF-16 text before its terminator, or all of them. */
size_t etw_wide_text_size(struct etw_bytes text);
