/* A new process's PEB, its parameters and its list of modules, all in one block of user memory. */
#include "fakekernel/mm/user.h"
#include "fakekernel/ps/psp.h"

/* The modules' entries follow it, and then the strings. */
typedef struct _PSP_ENVIRONMENT {
    PEB Peb;
    PEB_LDR_DATA Loader;
    RTL_USER_PROCESS_PARAMETERS Parameters;
    WCHAR NoVariables[2];
    LDR_DATA_TABLE_ENTRY Modules[];
} PSP_ENVIRONMENT;

/* Copies a string to `*Free`, and terminates it. */
static UNICODE_STRING PspPlaceString(PWCHAR *Free, UNICODE_STRING String)
{
    const UNICODE_STRING Copy = {String.Length, String.Length + sizeof(WCHAR), *Free};

    RtlCopyMemory(Copy.Buffer, String.Buffer, String.Length);
    *Free += Copy.MaximumLength / sizeof(WCHAR);
    return Copy;
}

/* The last `Length` bytes. */
static UNICODE_STRING PspTailOf(PCUNICODE_STRING String, USHORT Length)
{
    const USHORT Cut = String->Length - Length;

    return (UNICODE_STRING){Length, String->MaximumLength - Cut,
                            String->Buffer + Cut / sizeof(WCHAR)};
}

static UNICODE_STRING PspDosPathOf(PCUNICODE_STRING Path)
{
    static const UNICODE_STRING Prefix = RTL_CONSTANT_STRING(L"\\??\\");

    return RtlPrefixUnicodeString(&Prefix, Path, FALSE)
               ? PspTailOf(Path, Path->Length - Prefix.Length)
               : *Path;
}

static VOID PspDescribeModule(PEB_LDR_DATA *Loader, LDR_DATA_TABLE_ENTRY *Entry,
                              const PSP_MODULE *Module, PWCHAR *Free)
{
    const struct pe_optional_header *Header = Module->File->optional;

    Entry->DllBase = Module->Base;
    Entry->EntryPoint = Header->entry_point ? Module->Base + Header->entry_point : NULL;
    Entry->SizeOfImage = Header->image_size;
    Entry->FullDllName = PspPlaceString(Free, PspDosPathOf(&Module->Path));
    Entry->BaseDllName = PspTailOf(&Entry->FullDllName, Module->Name.Length);
    Entry->LoadCount = MAXUSHORT; /* for good */
    Entry->TimeDateStamp = Module->File->file->timestamp;
    InitializeListHead(&Entry->HashLinks);
    InsertTailList(&Loader->InLoadOrderModuleList, &Entry->InLoadOrderLinks);
    InsertTailList(&Loader->InMemoryOrderModuleList, &Entry->InMemoryOrderLinks);
}

/* A program starts in its own folder. */
static VOID PspDescribeParameters(PSP_ENVIRONMENT *Block, const EPROCESS *Process, PWCHAR *Free)
{
    RTL_USER_PROCESS_PARAMETERS *Parameters = &Block->Parameters;
    UNICODE_STRING Folder = Block->Modules[0].FullDllName;

    Folder.Length -= Block->Modules[0].BaseDllName.Length;
    Parameters->MaximumLength = sizeof(*Parameters);
    Parameters->Length = sizeof(*Parameters);
    Parameters->Flags = RTL_USER_PROCESS_PARAMETERS_NORMALIZED;
    Parameters->CurrentDirectory = PspPlaceString(Free, Folder);
    Parameters->ImagePathName = Block->Modules[0].FullDllName;
    Parameters->CommandLine = PspPlaceString(Free, Process->CommandLine);
    Parameters->Environment = Block->NoVariables;
}

static MAY_FAULT VOID PspFillEnvironment(PSP_ENVIRONMENT *Block, const EPROCESS *Process,
                                         ULONG ModuleCount)
{
    PWCHAR Free = (PWCHAR)&Block->Modules[ModuleCount];
    LDR_DATA_TABLE_ENTRY *Entry = Block->Modules;
    PEB *Peb = &Block->Peb;

    Block->Loader.Length = sizeof(Block->Loader);
    InitializeListHead(&Block->Loader.InLoadOrderModuleList);
    InitializeListHead(&Block->Loader.InMemoryOrderModuleList);
    InitializeListHead(&Block->Loader.InInitializationOrderModuleList);
    FOR_EACH_ENTRY (PSP_MODULE, Module, &Process->Modules, Links) {
        PspDescribeModule(&Block->Loader, Entry++, Module, &Free);
    }
    PspDescribeParameters(Block, Process, &Free);

    Peb->ImageBaseAddress = Process->ImageBase;
    Peb->Ldr = &Block->Loader;
    Peb->ProcessParameters = &Block->Parameters;
    Peb->NumberOfProcessors = (ULONG)KeNumberProcessors;
    Peb->OSMajorVersion = NtMajorVersion;
    Peb->OSMinorVersion = NtMinorVersion;
    Peb->OSBuildNumber = NtBuild;
    Peb->OSPlatformId = VER_PLATFORM_WIN32_NT;
    Peb->ImageSubsystem = PspProgramOf(Process)->File->optional->subsystem;
}

NTSTATUS PspCreatePeb(PEPROCESS Process)
{
    SIZE_T Size = sizeof(PSP_ENVIRONMENT) + Process->CommandLine.Length +
                  PspProgramOf(Process)->Path.Length + 2 * sizeof(WCHAR);
    ULONG ModuleCount = 0;
    PVOID Block = NULL;
    KAPC_STATE Attachment;

    FOR_EACH_ENTRY (PSP_MODULE, Module, &Process->Modules, Links) {
        Size += sizeof(LDR_DATA_TABLE_ENTRY) + Module->Path.Length + sizeof(WCHAR);
        ModuleCount++;
    }
    NTSTATUS Status = MmAllocateUserMemory(Process, &Block, &Size,
                                           MEM_RESERVE | MEM_COMMIT | MEM_TOP_DOWN, PAGE_READWRITE);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    KeStackAttachProcess(&Process->Pcb, &Attachment);
    __try {
        PspFillEnvironment(Block, Process, ModuleCount);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        Status = (NTSTATUS)GetExceptionCode();
    }
    KeUnstackDetachProcess(&Attachment);
    Process->Peb = Block;
    return Status;
}
