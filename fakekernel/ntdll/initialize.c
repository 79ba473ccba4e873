/*
 * What happens as a process or a thread starts and ends: thread-local data, and DLLs' entry points.
 */
#include "cores/pe/linkage.h"
#include "fakekernel/ntdll/internal.h"

#include <ntimage.h>

enum {
    LdrpVisited = 0x1000 /* in an entry's flags */
};

typedef BOOLEAN(NTAPI *PDLL_ENTRY_POINT)(PVOID Base, ULONG Reason, PVOID Reserved);

static RTL_CRITICAL_SECTION LdrpLock = STATIC_CRITICAL_SECTION;
static ULONG LdrpTlsCount;
static BOOLEAN LdrpIsShuttingDown;

static const IMAGE_TLS_DIRECTORY *LdrpTlsOf(const LDR_DATA_TABLE_ENTRY *Entry)
{
    const struct pe_image *Image = LdrpImageOf(Entry);
    const ULONG Rva = pe_image_directory(Image, IMAGE_DIRECTORY_ENTRY_TLS).rva;

    return Rva != 0 ? pe_image_at(Image, Rva, sizeof(IMAGE_TLS_DIRECTORY)) : NULL;
}

static PVOID LdrpAllocate(SIZE_T Size)
{
    return RtlAllocateHeap(&RtlpProcessHeap, HEAP_ZERO_MEMORY | HEAP_GENERATE_EXCEPTIONS, Size);
}

static VOID LdrpAllocateTls(VOID)
{
    PVOID *Blocks = LdrpTlsCount != 0 ? LdrpAllocate(LdrpTlsCount * sizeof(PVOID)) : NULL;

    FOR_EACH_MODULE (Entry) {
        const IMAGE_TLS_DIRECTORY *Tls = Blocks ? LdrpTlsOf(Entry) : NULL;

        if (Tls) {
            const SIZE_T Size = Tls->EndAddressOfRawData - Tls->StartAddressOfRawData;

            Blocks[Entry->TlsIndex] = LdrpAllocate(Size + Tls->SizeOfZeroFill);
            RtlCopyMemory(Blocks[Entry->TlsIndex], (PVOID)Tls->StartAddressOfRawData, Size);
        }
    }
    RtlCurrentTeb()->ThreadLocalStoragePointer = Blocks;
}

static VOID LdrpFreeTls(VOID)
{
    PVOID *Blocks = RtlCurrentTeb()->ThreadLocalStoragePointer;

    for (ULONG Index = 0; Index < LdrpTlsCount; Index++) {
        RtlFreeHeap(&RtlpProcessHeap, 0, Blocks[Index]);
    }
    RtlFreeHeap(&RtlpProcessHeap, 0, (PVOID)Blocks);
}

static BOOLEAN LdrpCallModule(const LDR_DATA_TABLE_ENTRY *Entry, ULONG Reason)
{
    const IMAGE_TLS_DIRECTORY *Tls = LdrpTlsOf(Entry);
    const PIMAGE_TLS_CALLBACK *Callback =
        Tls ? (PIMAGE_TLS_CALLBACK *)Tls->AddressOfCallBacks : NULL;
    /* Not NULL means that the DLL came with the process, or goes with it. */
    PVOID Reserved =
        Reason == DLL_PROCESS_ATTACH || Reason == DLL_PROCESS_DETACH ? RtlCurrentPeb() : NULL;

    while (Callback && *Callback) {
        (*Callback++)(Entry->DllBase, Reason, NULL);
    }
    return !Entry->EntryPoint || Entry->DllBase == RtlCurrentPeb()->ImageBaseAddress ||
           ((PDLL_ENTRY_POINT)Entry->EntryPoint)(Entry->DllBase, Reason, Reserved);
}

/* A module attaches after those that it imports, and detaches before them. */
static VOID LdrpCallModules(ULONG Reason)
{
    const LIST_ENTRY *Head = &RtlCurrentPeb()->Ldr->InInitializationOrderModuleList;
    const BOOLEAN Attaches = Reason == DLL_PROCESS_ATTACH || Reason == DLL_THREAD_ATTACH;
    const LIST_ENTRY *Links = Head;

    while ((Links = Attaches ? Links->Flink : Links->Blink) != Head) {
        if (!LdrpCallModule(
                CONTAINING_RECORD(Links, LDR_DATA_TABLE_ENTRY, InInitializationOrderLinks),
                Reason) &&
            Reason == DLL_PROCESS_ATTACH) {
            NtTerminateProcess(NtCurrentProcess(), STATUS_DLL_INIT_FAILED);
        }
    }
}

static VOID LdrpOrderModule(LDR_DATA_TABLE_ENTRY *Entry);

static void LdrpOrderExporter(void *LastName, const struct pe_import *Import)
{
    if (Import->module != *(PCSTR *)LastName) {
        *(PCSTR *)LastName = Import->module;
        LdrpOrderModule(LdrpFindModuleByAnsiName(Import->module));
    }
}

static VOID LdrpOrderModule(LDR_DATA_TABLE_ENTRY *Entry)
{
    PCSTR LastName = NULL;

    if (Entry && !(Entry->Flags & LdrpVisited)) {
        Entry->Flags |= LdrpVisited;
        pe_imports_visit(LdrpImageOf(Entry), LdrpOrderExporter, (PVOID)&LastName);
        InsertTailList(&RtlCurrentPeb()->Ldr->InInitializationOrderModuleList,
                       &Entry->InInitializationOrderLinks);
    }
}

static VOID LdrpInitializeProcess(PEB *Peb)
{
    Peb->ProcessHeap = &RtlpProcessHeap;
    LdrpOpenImages();
    FOR_EACH_MODULE (Entry) {
        const IMAGE_TLS_DIRECTORY *Tls = LdrpTlsOf(Entry);

        if (Tls) {
            Entry->TlsIndex = (USHORT)LdrpTlsCount++;
            *(PULONG)Tls->AddressOfIndex = Entry->TlsIndex;
        }
        LdrpOrderModule(Entry);
    }
    Peb->Ldr->Initialized = TRUE;
}

VOID NTAPI LdrInitializeThunk(PVOID Context, PVOID Argument1, PVOID Argument2)
{
    RtlEnterCriticalSection(&LdrpLock);
    const BOOLEAN IsFirst = !RtlCurrentPeb()->Ldr->Initialized;

    if (IsFirst) {
        LdrpInitializeProcess(RtlCurrentPeb());
    }
    LdrpAllocateTls();
    LdrpCallModules(IsFirst ? DLL_PROCESS_ATTACH : DLL_THREAD_ATTACH);
    RtlLeaveCriticalSection(&LdrpLock);
}

VOID LdrShutdownThread(VOID)
{
    RtlEnterCriticalSection(&LdrpLock);
    LdrpCallModules(DLL_THREAD_DETACH);
    LdrpFreeTls();
    RtlLeaveCriticalSection(&LdrpLock);
}

/* The other threads end first, while they cannot hold the locks that a DLL is sure to need. */
VOID LdrShutdownProcess(NTSTATUS ExitStatus)
{
    RtlEnterCriticalSection(&LdrpLock);
    RtlLockHeap(&RtlpProcessHeap);
    if (!LdrpIsShuttingDown) {
        LdrpIsShuttingDown = TRUE;
        NtTerminateProcess(NULL, ExitStatus);
        LdrpCallModules(DLL_PROCESS_DETACH);
    }
}
