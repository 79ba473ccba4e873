/* What the files of ntdll.dll share. */
#pragma once

#include "fakekernel/arch/rtl.h"
#include "fakekernel/ntdll/ntdll.h"

#define STATIC_CRITICAL_SECTION {.LockCount = -1}

#define FOR_EACH_MODULE(Entry)                                                                     \
    FOR_EACH_ENTRY (LDR_DATA_TABLE_ENTRY, Entry, &RtlCurrentPeb()->Ldr->InLoadOrderModuleList,     \
                    InLoadOrderLinks)

extern struct _RTL_HEAP RtlpProcessHeap;

/* loader.c */
VOID LdrpOpenImages(VOID);
const struct pe_image *LdrpImageOf(const LDR_DATA_TABLE_ENTRY *Entry);
LDR_DATA_TABLE_ENTRY *LdrpFindModuleByAnsiName(PCSTR Name);

/* initialize.c. These tell the DLLs and the TLS callbacks. */
VOID LdrShutdownThread(VOID);
VOID LdrShutdownProcess(NTSTATUS ExitStatus);
