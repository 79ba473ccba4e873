/* What can be asked about an object or a handle, and set on a handle. */
#include "fakekernel/ex/reply.h"
#include "fakekernel/ob/internal.h"

typedef struct _OBJECT_HANDLE_FLAG_INFORMATION {
    BOOLEAN Inherit;
    BOOLEAN ProtectFromClose;
} OBJECT_HANDLE_FLAG_INFORMATION;

POBJECT_TYPE NTAPI ObGetObjectType(PVOID Object)
{
    return ObpHeaderOf(Object)->Type;
}

static NTSTATUS ObpReplyWithName(PVOID Object, EX_REPLY *Reply, PULONG Needed)
{
    OBJECT_NAME_INFORMATION Information = {0};
    UNICODE_STRING Name;
    const NTSTATUS Status = ObQueryFullName(Object, &Name);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Reply->Size = sizeof(Information);
    if (Name.Length != 0) {
        ExAppendString(Reply, &Name, &Information.Name);
    }
    RtlFreeUnicodeString(&Name);
    if (Reply->Size <= Reply->Room) {
        ExWriteReply(Reply, 0, &Information, sizeof(Information));
    }
    return ExFinishReply(Reply, STATUS_INFO_LENGTH_MISMATCH, Needed);
}

NTSTATUS NTAPI ObQueryNameString(PVOID Object, POBJECT_NAME_INFORMATION Buffer, ULONG Size,
                                 PULONG Needed)
{
    EX_REPLY Reply = {.Buffer = (PUCHAR)Buffer, .Room = Size, .Trusted = TRUE};
    return ObpReplyWithName(Object, &Reply, Needed);
}

static NTSTATUS ObpReplyWithType(PVOID Object, EX_REPLY *Reply, PULONG Needed)
{
    PUBLIC_OBJECT_TYPE_INFORMATION Information = {0};
    UNICODE_STRING Name;

    RtlInitUnicodeString(&Name, ObGetObjectType(Object)->Name);
    Reply->Size = sizeof(Information);
    ExAppendString(Reply, &Name, &Information.TypeName);
    ExWriteReply(Reply, 0, &Information, sizeof(Information));
    return ExFinishReply(Reply, STATUS_INFO_LENGTH_MISMATCH, Needed);
}

static NTSTATUS ObpQuery(const OB_HANDLE_ENTRY *Entry, OBJECT_INFORMATION_CLASS Class, PVOID Buffer,
                         ULONG Size, PULONG Needed)
{
    const OBJECT_HEADER *Header = ObpHeaderOf(Entry->Object);
    EX_REPLY Reply = ExStartReply(Buffer, Size, 0);

    switch (Class) {
    case ObjectBasicInformation: {
        const PUBLIC_OBJECT_BASIC_INFORMATION Basic = {
            .Attributes = Entry->Flags | (Header->Permanent ? OBJ_PERMANENT : 0),
            .GrantedAccess = Entry->Access,
            .HandleCount = Header->Handles,
            .PointerCount = Header->References - 1, /* without this query's */
        };
        return ExReturnExactly(Buffer, Size, &Basic, sizeof(Basic), Needed);
    }
    case ObjectNameInformation:
        return ObpReplyWithName(Entry->Object, &Reply, Needed);
    case ObjectTypeInformation:
        return ObpReplyWithType(Entry->Object, &Reply, Needed);
    case ObjectHandleFlagInformation: {
        const OBJECT_HANDLE_FLAG_INFORMATION Flags = {(Entry->Flags & OBJ_INHERIT) != 0,
                                                      (Entry->Flags & OBJ_PROTECT_CLOSE) != 0};

        ExAppendReply(&Reply, &Flags, sizeof(Flags));
        return ExFinishReply(&Reply, STATUS_INFO_LENGTH_MISMATCH, Needed);
    }
    default:
        return STATUS_INVALID_INFO_CLASS;
    }
}

NTSTATUS NTAPI NtQueryObject(HANDLE Handle, OBJECT_INFORMATION_CLASS Class, PVOID Buffer,
                             ULONG Size, PULONG Needed)
{
    OB_HANDLE_ENTRY Entry;
    NTSTATUS Status = ObpResolveHandle(PsGetCurrentProcess(), Handle, ExGetPreviousMode(), &Entry);

    if (NT_SUCCESS(Status)) {
        Status = ObpQuery(&Entry, Class, Buffer, Size, Needed);
        ObDereferenceObject(Entry.Object);
    }
    return Status;
}

NTSTATUS NTAPI ObSetHandleAttributes(HANDLE Handle, const OBJECT_HANDLE_FLAG_INFORMATION *Flags,
                                     KPROCESSOR_MODE Mode)
{
    return ObpSetEntryFlags(Handle, Mode,
                            (Flags->Inherit ? OBJ_INHERIT : 0) |
                                (Flags->ProtectFromClose ? OBJ_PROTECT_CLOSE : 0));
}

NTSTATUS NTAPI NtSetInformationObject(HANDLE Handle, OBJECT_INFORMATION_CLASS Class, PVOID Buffer,
                                      ULONG Size)
{
    OBJECT_HANDLE_FLAG_INFORMATION Flags;

    if (Class != ObjectHandleFlagInformation) {
        return STATUS_INVALID_INFO_CLASS;
    }
    const NTSTATUS Status = Size == sizeof(Flags) ? ExCopyFromCaller(&Flags, Buffer, Size)
                                                  : STATUS_INFO_LENGTH_MISMATCH;
    return NT_SUCCESS(Status) ? ObSetHandleAttributes(Handle, &Flags, ExGetPreviousMode()) : Status;
}
