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
