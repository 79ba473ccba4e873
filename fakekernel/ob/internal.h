/* What the object manager's own files share. */
#pragma once

#include "fakekernel/ob/ob.h"

#define OBJ_PROTECT_CLOSE 0x1
#define OB_HANDLE_FLAGS   (OBJ_INHERIT | OBJ_PROTECT_CLOSE)

typedef struct _OB_HANDLE_ENTRY {
    PVOID Object;
    ACCESS_MASK Access;
    ULONG Flags; /* OB_HANDLE_FLAGS */
} OB_HANDLE_ENTRY;

/* A lookup by name. It owns what it points to, except `Insert` and the parse context. */
typedef struct _OB_LOOKUP {
    PVOID Root; /* NULL for an absolute path */
    UNICODE_STRING Path;
    PVOID Insert; /* an object to put at the path, if nothing is there */
    OB_PARSE Parse;
} OB_LOOKUP;

extern OBJECT_TYPE ObpDirectoryType;
extern OBJECT_TYPE ObpLinkType;
extern PVOID ObpRootDirectory;

/*
 * table.c. A handle is one of `Process`, unless it is a kernel handle and the mode is KernelMode.
 */
NTSTATUS ObpAddEntry(PEPROCESS Process, const OB_HANDLE_ENTRY *Entry, PHANDLE Handle);
/* Also references the object. */
NTSTATUS ObpReadEntry(PEPROCESS Process, HANDLE Handle, KPROCESSOR_MODE Mode,
                      OB_HANDLE_ENTRY *Entry);
NTSTATUS ObpRemoveEntry(PEPROCESS Process, HANDLE Handle, KPROCESSOR_MODE Mode, PVOID *Object);
NTSTATUS ObpSetEntryFlags(HANDLE Handle, KPROCESSOR_MODE Mode, ULONG Flags);
HANDLE ObpMarkKernelHandle(HANDLE Handle);

/* handle.c */
/* Where a new handle goes, and what it allows. */
typedef struct _OB_NEW_HANDLE {
    PVOID Object;
    PEPROCESS Target;
    PEPROCESS Source; /* NULL unless it is a duplicate */
    ACCESS_MASK Access;
    ULONG Flags; /* OBJ_ flags */
} OB_NEW_HANDLE;

/* Counts one more handle, with a reference of its own, or one fewer. */
VOID ObpHoldOpen(PVOID Object);
VOID ObpLetGo(PVOID Object);
NTSTATUS ObpAddHandle(const OB_NEW_HANDLE *New, PHANDLE Handle);
/* A handle for the current process. It takes over a reference, also on failure. */
NTSTATUS ObpOpen(PVOID Object, ACCESS_MASK Access, ULONG Flags, PHANDLE Handle);
/* As ObpReadEntry, and it knows the pseudo-handles. */
NTSTATUS ObpResolveHandle(PEPROCESS Process, HANDLE Handle, KPROCESSOR_MODE Mode,
                          OB_HANDLE_ENTRY *Entry);
NTSTATUS ObpCloseHandle(PEPROCESS Process, HANDLE Handle, KPROCESSOR_MODE Mode);

/* filter.c. Adds the handle as drivers allow. It takes over a reference, also on failure. */
NTSTATUS ObpCreateHandle(OB_NEW_HANDLE *New, PHANDLE Handle);

/* namespace.c. The result is referenced, and `Lookup->Parse.Access` is what a handle may have. */
NTSTATUS ObpLookUp(OB_LOOKUP *Lookup, PVOID *Object);
VOID ObpEndLookup(OB_LOOKUP *Lookup);

/* directory.c */
PVOID ObpAllocateDirectory(VOID);
/* Gives the entry of that name, referenced. If there is none, `Insert` becomes it, unless NULL. */
NTSTATUS ObpFindOrInsert(PVOID Directory, PCUNICODE_STRING Name, PVOID Insert, PVOID *Found);
VOID ObpRemoveNameIfUnused(PVOID Object);
VOID ObpCreateRootDirectory(VOID);

/* security.c */
ACCESS_MASK ObpMapAccess(const OBJECT_TYPE *Type, ACCESS_MASK Access);
