/* The object manager, as the rest of the kernel uses it. */
#pragma once

#include "fakekernel/ke/ke.h"

/* An open that has reached an object whose type parses names. */
typedef struct _OB_PARSE {
    PCUNICODE_STRING Path; /* all of it */
    /* Empty, or starts with a backslash. If `IsRelative`, it is the name as the caller gave it. */
    UNICODE_STRING Rest;
    BOOLEAN IsRelative;   /* The object is the caller's RootDirectory. */
    POBJECT_TYPE Type;    /* what the caller wants; NULL for any */
    ULONG Attributes;     /* OBJ_ flags */
    KPROCESSOR_MODE Mode; /* for access checks: OBJ_FORCE_ACCESS_CHECK makes it UserMode */
    ACCESS_MASK Access;   /* with generic rights mapped. The handle gets what is left here. */
    PSECURITY_DESCRIPTOR SecurityDescriptor; /* a copy of the caller's, or NULL */
    PVOID Context;                           /* the opener's: what it is depends on `Type` */
    UNICODE_STRING NewPath; /* for STATUS_REPARSE: in pool, and the object manager frees it */
} OB_PARSE;

typedef struct _OBJECT_TYPE {
    /*
     * An exported type must point to itself. With mingw-w64's headers `*PsThreadType` follows one
     * pointer more than with Microsoft's, and both kinds of driver have to find the type.
     */
    POBJECT_TYPE Self;
    PCWSTR Name;
    GENERIC_MAPPING Mapping;
    ACCESS_MASK ValidAccess;
    /* Gives the rights that a new handle gets along with those that it has been granted. */
    ACCESS_MASK (*ImpliedAccess)(ACCESS_MASK Granted);

    BOOLEAN IsWaitable; /* There is a DISPATCHER_HEADER at `WaitOffset`. */
    USHORT WaitOffset;
    BOOLEAN DeleteMayWait; /* `Delete` needs PASSIVE_LEVEL. */

    /*
     * Runs, with no lock held, if the path goes on below `Object` or the open has a context. It
     * checks access, and gives a referenced `Result`, or STATUS_REPARSE, or an error.
     */
    NTSTATUS (*Parse)(PVOID Object, OB_PARSE *Parse, PVOID *Result);
    /* The full name, in pool, of an object that the namespace does not hold. */
    NTSTATUS (*QueryName)(PVOID Object, PUNICODE_STRING Name);
    /* The object whose security descriptor stands for this one's, as a device's does for a file. */
    PVOID (*SecuredBy)(PVOID Object);
    VOID (*SecurityChanged)(PVOID Object);
    VOID (*LastHandleClosed)(PVOID Object);
    VOID (*Delete)(PVOID Object);
} OBJECT_TYPE;

/* The object follows it. */
typedef struct DECLSPEC_ALIGN(16) _OBJECT_HEADER {
    POBJECT_TYPE Type;
    _Atomic LONG References;
    _Atomic LONG Handles;
    BOOLEAN Permanent; /* keeps its name without a handle */
    UNICODE_STRING Name;
    PVOID Directory; /* NULL while it has no name */
    LIST_ENTRY DirectoryEntry;
    PSECURITY_DESCRIPTOR SecurityDescriptor; /* self-relative; NULL allows everything */
    WORK_QUEUE_ITEM Deletion;
} OBJECT_HEADER;

static inline OBJECT_HEADER *ObpHeaderOf(const VOID *Object)
{
    return (OBJECT_HEADER *)Object - 1;
}

/* object.c */
/* A zeroed object with one reference, or NULL. */
PVOID ObAllocateObject(POBJECT_TYPE Type, SIZE_T Size);
/* Fails once the count has reached zero, for an object that its Delete will take off a list. */
BOOLEAN FASTCALL ObReferenceObjectSafe(PVOID Object);

/*
 * open.c: for system services. `Attributes` and `Handle` are the caller's pointers, and the mode is
 * ExGetPreviousMode's. Those that take an object take over one reference to it, also on failure.
 */
/*
 * `Attributes` may be NULL, and so may an `Object` that could not be allocated. With OBJ_OPENIF,
 * STATUS_OBJECT_NAME_EXISTS means that the handle is to another object.
 */
NTSTATUS ObInsertForCaller(PVOID Object, const OBJECT_ATTRIBUTES *Attributes, ACCESS_MASK Access,
                           PHANDLE Handle);
NTSTATUS ObOpenForCaller(const OBJECT_ATTRIBUTES *Attributes, POBJECT_TYPE Type, ACCESS_MASK Access,
                         PVOID ParseContext, PHANDLE Handle);
/* For an object that was found without a name. `Flags` are OBJ_ flags. It checks access. */
NTSTATUS ObOpenPointerForCaller(PVOID Object, ULONG Flags, ACCESS_MASK Access, PHANDLE Handle);
/* `Object` is the address of any kind of pointer. */
NTSTATUS ObReferenceForCaller(HANDLE Handle, ACCESS_MASK Access, POBJECT_TYPE Type, PVOID Object);

/* The first two again, with a given mode. `Handle` is the kernel's own pointer. */
NTSTATUS ObInsertByName(PVOID Object, const OBJECT_ATTRIBUTES *Attributes, KPROCESSOR_MODE Mode,
                        ACCESS_MASK Access, PHANDLE Handle);
NTSTATUS NTAPI ObOpenObjectByName(POBJECT_ATTRIBUTES Attributes, POBJECT_TYPE Type,
                                  KPROCESSOR_MODE Mode, PACCESS_STATE AccessState,
                                  ACCESS_MASK Access, PVOID ParseContext, PHANDLE Handle);

/* table.c. The system process needs neither call: its table is the kernel's. */
/* With a `Parent`, the process inherits its OBJ_INHERIT handles. */
NTSTATUS ObCreateHandleTable(PEPROCESS Process, PEPROCESS Parent);
/* Closes every handle and frees the table, if there is one. At PASSIVE_LEVEL. */
VOID ObDeleteHandleTable(PEPROCESS Process);
ULONG ObCountHandles(PEPROCESS Process);

/* handle.c */
NTSTATUS NTAPI ObCloseHandle(HANDLE Handle, KPROCESSOR_MODE Mode);
/* A kernel handle, which takes over one of the caller's references, also on failure. */
NTSTATUS ObCreateHandle(PVOID Object, ACCESS_MASK Access, PHANDLE Handle);

/* query.c */
POBJECT_TYPE NTAPI ObGetObjectType(PVOID Object);

/* security.c */
/*
 * Maps generic rights and MAXIMUM_ALLOWED by `Type`. For UserMode, also checks the result against
 * the security descriptor of `Object`.
 */
NTSTATUS ObCheckAccess(PVOID Object, const OBJECT_TYPE *Type, KPROCESSOR_MODE Mode,
                       ACCESS_MASK *Access);

/*
 * Gives a new object a descriptor, if there is an explicit one or `Parent` has one. With a parent,
 * it is a container and inherits. `Explicit` is in nonpaged memory.
 */
NTSTATUS ObAssignSecurity(PVOID Object, PSECURITY_DESCRIPTOR Explicit, PVOID Parent);

/* namespace.c */
VOID ObInitializeNamespace(VOID);
/* The name is permanent, and holds a reference of its own. */
NTSTATUS ObInsertName(PVOID Object, PCUNICODE_STRING Path);
VOID ObRemoveName(PVOID Object);
/* The full name in pool, for RtlFreeUnicodeString. It is empty if the object has none. */
NTSTATUS ObQueryFullName(PVOID Object, PUNICODE_STRING Name);
/* Makes a terminated string in nonpaged pool out of two. `Second` may be NULL. */
NTSTATUS ObJoinNames(PUNICODE_STRING Result, PCUNICODE_STRING First, PCUNICODE_STRING Second);
/* Puts a backslash and a component in front of a path in pool. On failure the path is empty. */
NTSTATUS ObPrependComponent(PUNICODE_STRING Path, PCUNICODE_STRING Component);
/* Takes a backslash, if one comes first, and a component off the front of `Rest`. */
UNICODE_STRING ObTakeComponent(PUNICODE_STRING Rest);
