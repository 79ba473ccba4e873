/* The object manager. */
#pragma once

#include "fakekernel/ke/ke.h"

typedef struct _OBJECT_TYPE {
    VOID (*LastHandleClosed)(PVOID Object);
    VOID (*Delete)(PVOID Object);
    BOOLEAN DeleteMayWait;
    BOOLEAN IsWaitable;  /* The object starts with a DISPATCHER_HEADER. */
    BOOLEAN ParsesNames; /* A path may go on below the object. */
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
    WORK_QUEUE_ITEM Deletion;
} OBJECT_HEADER;

static inline OBJECT_HEADER *ObpHeaderOf(const VOID *Object)
{
    return (OBJECT_HEADER *)Object - 1;
}

/* object.c. A zeroed object with one reference, or NULL. */
PVOID ObAllocateObject(POBJECT_TYPE Type, SIZE_T Size);

/* handle.c */
VOID ObInitializeHandles(VOID);
/* The handle takes over one of the caller's references, also on failure. */
NTSTATUS ObCreateHandle(PVOID Object, ACCESS_MASK Access, PHANDLE Handle);
NTSTATUS ObOpenByName(const OBJECT_ATTRIBUTES *Attributes, POBJECT_TYPE Type, ACCESS_MASK Access,
                      PHANDLE Handle);

/* namespace.c */
VOID ObInitializeNamespace(VOID);
/* The name holds a reference of its own. */
NTSTATUS ObInsertName(PVOID Object, PCUNICODE_STRING Path);
VOID ObRemoveName(PVOID Object);
/*
 * Finds and references an object of `Type`. If the type parses names, `Rest` gets what follows the
 * object in the path; the caller frees it with RtlFreeUnicodeString.
 */
NTSTATUS ObLookupName(PCUNICODE_STRING Path, POBJECT_TYPE Type, PVOID *Object,
                      PUNICODE_STRING Rest);
