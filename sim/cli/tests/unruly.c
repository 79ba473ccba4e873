/*
 * A driver whose every string is meant to break out of its place in an output. At last it leaks
 * pool with such a tag, to get a post-mortem.
 */
#include "sim/cli/tests/unruly.h"
#include "cores/ports/nt/ddk/etw.h"

DRIVER_INITIALIZE DriverEntry;

#define WIDE(text) L"" text

/* TraceLogging's metadata starts with its own size. */
#define METADATA(name, text)                                                                       \
    static const struct __attribute__((packed)) {                                                  \
        USHORT size;                                                                               \
        char bytes[sizeof(text) - 1];                                                              \
    }(name) = {sizeof(name), text}

METADATA(Traits, "Provider" UNRULY_TEXT "\0");
METADATA(Schema, "\0Event" UNRULY_TEXT "\0Field" UNRULY_TEXT "\0\x02");

static VOID WriteEvent(VOID)
{
    static const GUID Guid = {.Data1 = 0x5a3b1e05};
    static const char Value[] = "Value" UNRULY_TEXT;
    const EVENT_DESCRIPTOR Event = {.Channel = ETW_CHANNEL_TRACELOGGING};
    EVENT_DATA_DESCRIPTOR Data[] = {
        etw_data(&Traits, sizeof(Traits), EVENT_DATA_DESCRIPTOR_TYPE_PROVIDER_METADATA),
        etw_data(&Schema, sizeof(Schema), EVENT_DATA_DESCRIPTOR_TYPE_EVENT_METADATA),
        etw_data(Value, sizeof(Value), EVENT_DATA_DESCRIPTOR_TYPE_NONE),
    };
    REGHANDLE Provider;

    if (NT_SUCCESS(EtwRegister(&Guid, NULL, NULL, &Provider))) {
        EtwSetInformation(Provider, EventProviderSetTraits, (PVOID)&Traits, sizeof(Traits));
        EtwWriteTransfer(Provider, &Event, NULL, NULL, ARRAYSIZE(Data), Data);
        EtwUnregister(Provider);
    }
}

static VOID OpenPath(VOID)
{
    static UNICODE_STRING Path = RTL_CONSTANT_STRING(WIDE("\\Path" UNRULY_TEXT));
    OBJECT_ATTRIBUTES Attributes = {.Length = sizeof(Attributes), .ObjectName = &Path};
    IO_STATUS_BLOCK Io;
    HANDLE File;

    ZwOpenFile(&File, GENERIC_READ, &Attributes, &Io, 0, 0);
}

/* The test gives it another name in the PDB. */
static __attribute__((noinline)) VOID FunctionWhoseNameHasRoomForTheUnrulyText(VOID)
{
    DbgPrint("%s", "Print" UNRULY_TEXT);
    OpenPath();
    WriteEvent();
}

static VOID NTAPI Unload(PDRIVER_OBJECT Driver)
{
}

NTSTATUS NTAPI DriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    const ULONG Tag = 0xff0a5b1b; /* an escape, a bracket, a newline and no character */

    FunctionWhoseNameHasRoomForTheUnrulyText();
    Driver->DriverUnload = Unload;
    return ExAllocatePoolWithTag(NonPagedPool, 1, Tag) ? STATUS_SUCCESS : STATUS_NO_MEMORY;
}
