/* NT's list of loaded modules, which the DDK headers lack. Include the DDK first. */
#pragma once

enum {
    SystemModuleInformation = 11
};

typedef struct _SYSTEM_MODULE {
    PVOID Reserved[2];
    PVOID Base;
    ULONG Size;
    ULONG Flags;
    USHORT LoadOrder;
    USHORT InitOrder;
    USHORT LoadCount;
    USHORT NameOffset; /* of the file's name in `Path` */
    CHAR Path[256];
} SYSTEM_MODULE;

typedef struct _SYSTEM_MODULES {
    ULONG Count;
    SYSTEM_MODULE Modules[];
} SYSTEM_MODULES;

NTSYSAPI NTSTATUS NTAPI ZwQuerySystemInformation(ULONG Class, PVOID Buffer, ULONG Size,
                                                 PULONG Needed);

/* The start of a PEB, of its loader's data, and of each entry in that list. */
typedef struct _USER_MODULE {
    LIST_ENTRY Links;
    LIST_ENTRY OtherLinks[2];
    PVOID Base;
    PVOID EntryPoint;
    ULONG Size;
    UNICODE_STRING Path;
} USER_MODULE;

typedef struct _PEB_LOADER_START {
    ULONG Reserved[2];
    HANDLE SsHandle;
    LIST_ENTRY Modules;
} PEB_LOADER_START;

typedef struct _PEB_START {
    PVOID Reserved[3];
    PEB_LOADER_START *Ldr;
} PEB_START;
