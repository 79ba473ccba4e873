/* Events as objects, with handles and names. */
#include "fakekernel/ex/waitable.h"

typedef struct _EVENT_BASIC_INFORMATION {
    EVENT_TYPE EventType;
    LONG EventState;
} EVENT_BASIC_INFORMATION;

OBJECT_TYPE ExpEventType = EX_WAITABLE_TYPE(L"Event", EVENT_MODIFY_STATE, .Self = &ExpEventType);
POBJECT_TYPE ExpEventTypePointer = &ExpEventType; /* exported as ExEventObjectType */

NTSTATUS NTAPI NtCreateEvent(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                             EVENT_TYPE Type, BOOLEAN State)
{
    if (Type != NotificationEvent && Type != SynchronizationEvent) {
        return STATUS_INVALID_PARAMETER;
    }
    PKEVENT Event = ObAllocateObject(&ExpEventType, sizeof(*Event));
    if (Event) {
        KeInitializeEvent(Event, Type, State);
    }
    return ObInsertForCaller(Event, Attributes, Access, Handle);
}

NTSTATUS NTAPI NtOpenEvent(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes)
{
    return ObOpenForCaller(Attributes, &ExpEventType, Access, NULL, Handle);
}

static NTSTATUS ExpSetEvent(PVOID Event, LONG Unused, PLONG Previous)
{
    *Previous = KeSetEvent(Event, IO_NO_INCREMENT, FALSE);
    return STATUS_SUCCESS;
}

static NTSTATUS ExpPulseEvent(PVOID Event, LONG Unused, PLONG Previous)
{
    *Previous = KePulseEvent(Event, IO_NO_INCREMENT, FALSE);
    return STATUS_SUCCESS;
}

static NTSTATUS ExpResetEvent(PVOID Event, LONG Unused, PLONG Previous)
{
    *Previous = KeResetEvent(Event);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtSetEvent(HANDLE Handle, PLONG Previous)
{
    return ExpChangeState(Handle, &ExpEventType, ExpSetEvent, 0, Previous);
}

NTSTATUS NTAPI NtPulseEvent(HANDLE Handle, PLONG Previous)
{
    return ExpChangeState(Handle, &ExpEventType, ExpPulseEvent, 0, Previous);
}

NTSTATUS NTAPI NtResetEvent(HANDLE Handle, PLONG Previous)
{
    return ExpChangeState(Handle, &ExpEventType, ExpResetEvent, 0, Previous);
}

NTSTATUS NTAPI NtClearEvent(HANDLE Handle)
{
    return NtResetEvent(Handle, NULL);
}

static ULONG ExpDescribeEvent(PVOID Object, PVOID Information)
{
    PKEVENT Event = Object;

    *(EVENT_BASIC_INFORMATION *)Information = (EVENT_BASIC_INFORMATION){
        Event->Header.Type == EventNotificationObject ? NotificationEvent : SynchronizationEvent,
        KeReadStateEvent(Event),
    };
    return sizeof(EVENT_BASIC_INFORMATION);
}

NTSTATUS NTAPI NtQueryEvent(HANDLE Handle, ULONG Class, PVOID Buffer, ULONG Size, PULONG Needed)
{
    return ExpQueryState(Handle, &ExpEventType, ExpDescribeEvent, Class, Buffer, Size, Needed);
}

/* The handle keeps the event alive. */
static PKEVENT ExpOpenOrCreateEvent(PUNICODE_STRING Name, EVENT_TYPE Type, PHANDLE Handle)
{
    OBJECT_ATTRIBUTES Attributes =
        RTL_CONSTANT_OBJECT_ATTRIBUTES(Name, OBJ_OPENIF | OBJ_KERNEL_HANDLE);
    PVOID Event = NULL;

    if (NT_SUCCESS(ZwCreateEvent(Handle, EVENT_ALL_ACCESS, &Attributes, Type, TRUE)) &&
        NT_SUCCESS(ObReferenceObjectByHandle(*Handle, 0, NULL, KernelMode, &Event, NULL))) {
        ObDereferenceObject(Event);
    }
    return Event;
}

PKEVENT NTAPI IoCreateNotificationEvent(PUNICODE_STRING Name, PHANDLE Handle)
{
    return ExpOpenOrCreateEvent(Name, NotificationEvent, Handle);
}

PKEVENT NTAPI IoCreateSynchronizationEvent(PUNICODE_STRING Name, PHANDLE Handle)
{
    return ExpOpenOrCreateEvent(Name, SynchronizationEvent, Handle);
}

/* Windows' standard events. These always say that memory is plentiful. */
VOID ExpCreateConditionEvents(VOID)
{
    static const struct {
        PCWSTR Name;
        BOOLEAN State;
    } Conditions[] = {
        {L"\\KernelObjects\\HighMemoryCondition", TRUE},
        {L"\\KernelObjects\\LowMemoryCondition", FALSE},
    };

    for (ULONG Index = 0; Index < COUNT_OF(Conditions); Index++) {
        UNICODE_STRING Name;
        OBJECT_ATTRIBUTES Attributes = RTL_CONSTANT_OBJECT_ATTRIBUTES(&Name, OBJ_PERMANENT);
        HANDLE Handle;

        RtlInitUnicodeString(&Name, Conditions[Index].Name);
        if (NT_SUCCESS(ZwCreateEvent(&Handle, 0, &Attributes, NotificationEvent,
                                     Conditions[Index].State))) {
            ZwClose(Handle);
        }
    }
}
