#include "sim/trace/etw_known.h"

#include <string.h>

/* Fields, as TraceLogging encodes them: a name, and the number of its type. */
#define WIDE_TEXT(name) #name "\0\x01"
#define TEXT(name)      #name "\0\x02"
#define UINT32(name)    #name "\0\x08"
#define UINT64(name)    #name "\0\x0a"
#define POINTER(name)   #name "\0\x10"
#define TIME(name)      #name "\0\x11"
#define HEX32(name)     #name "\0\x14"

/* clang-format off */
static const char process_start[] =
    UINT32(ProcessID) TIME(CreateTime) UINT32(ParentProcessID) UINT32(SessionID)
    WIDE_TEXT(ImageName);
static const char process_stop[] =
    UINT32(ProcessID) TIME(CreateTime) TIME(ExitTime) HEX32(ExitCode) UINT32(TokenElevationType)
    UINT32(HandleCount) UINT64(CommitCharge) UINT64(CommitPeak) TEXT(ImageName);
static const char thread[] =
    UINT32(ProcessID) UINT32(ThreadID) POINTER(StackBase) POINTER(StackLimit)
    POINTER(UserStackBase) POINTER(UserStackLimit) POINTER(StartAddr) POINTER(Win32StartAddr)
    POINTER(TebBase);
static const char image[] =
    POINTER(ImageBase) POINTER(ImageSize) UINT32(ProcessID) HEX32(ImageCheckSum)
    HEX32(TimeDateStamp) POINTER(DefaultBase) WIDE_TEXT(ImageName);
/* clang-format on */

static const struct etw_guid kernel_process = {
    0x22fb2cd6, 0x0e7b, 0x422b, {0xa0, 0xc7, 0x2f, 0xad, 0x1f, 0xd0, 0xe7, 0x16}};

/* The fields are those of version 0. */
static const struct {
    uint16_t id;
    const char *name;
    const char *schema;
    size_t size; /* with the literal's NUL */
} process_events[] = {
    {1, "ProcessStart", process_start, sizeof(process_start)},
    {2, "ProcessStop", process_stop, sizeof(process_stop)},
    {3, "ThreadStart", thread, sizeof(thread)},
    {4, "ThreadStop", thread, sizeof(thread)},
    {5, "ImageLoad", image, sizeof(image)},
    {6, "ImageUnload", image, sizeof(image)},
};

void etw_known_describe(struct etw_event *event)
{
    if (memcmp(&event->provider, &kernel_process, sizeof(kernel_process)) != 0) {
        return;
    }
    event->provider_name = "Microsoft-Windows-Kernel-Process";
    for (size_t i = 0; i < COUNT_OF(process_events); i++) {
        if (process_events[i].id != event->id) {
            continue;
        }
        event->name = process_events[i].name;
        if (event->header->version == 0) {
            event->schema = (struct etw_bytes){(const uint8_t *)process_events[i].schema,
                                               process_events[i].size - 1};
        }
    }
}
