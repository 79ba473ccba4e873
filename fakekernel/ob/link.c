/* Symbolic links. The object is the target's name. */
#include "fakekernel/ex/reply.h"
#include "fakekernel/ob/internal.h"

#define LINK_READ (STANDARD_RIGHTS_READ | SYMBOLIC_LINK_QUERY)

static VOID ObpDeleteLink(PVOID Link)
{
    RtlFreeUnicodeString(Link);
}

OBJECT_TYPE ObpLinkType = {
    .Name = L"SymbolicLink",
    .Mapping = {LINK_READ, STANDARD_RIGHTS_WRITE, LINK_READ, SYMBOLIC_LINK_ALL_ACCESS},
    .ValidAccess = SYMBOLIC_LINK_ALL_ACCESS,
    .Delete = ObpDeleteLink,
};

NTSTATUS NTAPI IoCreateSymbolicLink(PUNICODE_STRING Name, PUNICODE_STRING Target)
{
    PUNICODE_STRING Link = ObAllocateObject(&ObpLinkType, sizeof(*Link));

    if (!Link) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = ObJoinNames(Link, Target, NULL);
    if (NT_SUCCESS(Status)) {
        Status = ObInsertName(Link, Name);
    }
    ObDereferenceObject(Link);
    return Status;
}

NTSTATUS NTAPI IoDeleteSymbolicLink(PUNICODE_STRING Name)
{
    PVOID Link;
    const NTSTATUS Status =
        ObReferenceObjectByName(Name, 0, NULL, DELETE, &ObpLinkType, KernelMode, NULL, &Link);

    if (NT_SUCCESS(Status)) {
        ObMakeTemporaryObject(Link);
        ObDereferenceObject(Link);
    }
    return Status;
}

NTSTATUS NTAPI NtCreateSymbolicLinkObject(PHANDLE Handle, ACCESS_MASK Access,
                                          POBJECT_ATTRIBUTES Attributes, PUNICODE_STRING Target)
{
    PUNICODE_STRING Link = ObAllocateObject(&ObpLinkType, sizeof(*Link));
    const NTSTATUS Status = Link ? ExCaptureString(Link, Target) : STATUS_SUCCESS;

    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Link);
        return Status;
    }
    return ObInsertForCaller(Link, Attributes, Access, Handle);
}

NTSTATUS NTAPI NtOpenSymbolicLinkObject(PHANDLE Handle, ACCESS_MASK Access,
                                        POBJECT_ATTRIBUTES Attributes)
{
    return ObOpenForCaller(Attributes, &ObpLinkType, Access, NULL, Handle);
}

/* A caller that asks for the size gets a terminator too, and must have room for it. */
NTSTATUS NTAPI NtQuerySymbolicLinkObject(HANDLE Handle, PUNICODE_STRING Target, PULONG Needed)
{
    UNICODE_STRING Room;
    PUNICODE_STRING Link;
    NTSTATUS Status = ExCopyFromCaller(&Room, Target, sizeof(Room));

    if (NT_SUCCESS(Status)) {
        Status = ObReferenceForCaller(Handle, SYMBOLIC_LINK_QUERY, &ObpLinkType, &Link);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const ULONG Size = Needed ? Link->MaximumLength : Link->Length;
    Status = Size <= Room.MaximumLength ? ExCopyToCaller(Room.Buffer, Link->Buffer, Size)
                                        : STATUS_BUFFER_TOO_SMALL;
    if (NT_SUCCESS(Status)) {
        Status = ExCopyToCaller(&Target->Length, &Link->Length, sizeof(Link->Length));
    }
    ObDereferenceObject(Link);
    return ExReturn(Status, Needed, &Size, sizeof(Size));
}
