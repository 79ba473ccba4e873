/* Events as objects, with handles and names. */
#include "fakekernel/ex/ex.h"

OBJECT_TYPE ExpEventType = {.IsWaitable = TRUE};
POBJECT_TYPE ExpEventTypePointer = &ExpEventType; /* exported as ExEventObjectType */

NTSTATUS NTAPI NtOpenEvent(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes)
{
    return ObOpenByName(Attributes, &ExpEventType, Access, Handle);
}

NTSTATUS NTAPI NtCreateEvent(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                             EVENT_TYPE Type, BOOLEAN State)
{
    PKEVENT Event = ObAllocateObject(&ExpEventType, sizeof(*Event));

    if (!Event) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    KeInitializeEvent(Event, Type, State);
    if (!Attributes || !Attributes->ObjectName) {
        return ObCreateHandle(Event, Access, Handle);
    }
    ObpHeaderOf(Event)->Permanent = (Attributes->Attributes & OBJ_PERMANENT) != 0;
    NTSTATUS Status = ObInsertName(Event, Attributes->ObjectName);
    if (NT_SUCCESS(Status)) {
        return ObCreateHandle(Event, Access, Handle);
    }
    ObDereferenceObject(Event);
    if (Status == STATUS_OBJECT_NAME_COLLISION && (Attributes->Attributes & OBJ_OPENIF)) {
        Status = NtOpenEvent(Handle, Access, Attributes);
        return NT_SUCCESS(Status) ? STATUS_OBJECT_NAME_EXISTS : Status;
    }
    return Status;
}

NTSTATUS NTAPI NtSetEvent(HANDLE Handle, PLONG Previous)
{
    PKEVENT Event;
    const NTSTATUS Status = ObReferenceObjectByHandle(Handle, EVENT_MODIFY_STATE, &ExpEventType,
                                                      KernelMode, (PVOID *)&Event, NULL);
    if (NT_SUCCESS(Status)) {
        const LONG State = KeSetEvent(Event, IO_NO_INCREMENT, FALSE);

        if (Previous) {
            *Previous = State;
        }
        ObDereferenceObject(Event);
    }
    return Status;
}

/* The handle keeps the event alive. */
static PKEVENT ExpOpenOrCreateEvent(PUNICODE_STRING Name, EVENT_TYPE Type, PHANDLE Handle)
{
    OBJECT_ATTRIBUTES Attributes = RTL_CONSTANT_OBJECT_ATTRIBUTES(Name, OBJ_OPENIF);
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
