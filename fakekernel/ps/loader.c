/*
 * Mapping a program and the DLLs that it imports, and binding them. A DLL is looked for beside the
 * program, and then in the system's folder. ntdll runs their initializers.
 */
#include "cores/pe/linkage.h"
#include "fakekernel/drivers/ramfs.h"
#include "fakekernel/io/io.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/mm/user.h"
#include "fakekernel/ps/psp.h"

typedef struct _PSP_BINDING {
    PEPROCESS Process;
    const PSP_MODULE *Importer;
    PCSTR ExporterName; /* of the last import */
    PSP_MODULE *Exporter;
    NTSTATUS Status;
} PSP_BINDING;

static const UNICODE_STRING PspSystemFolder = RTL_CONSTANT_STRING(L"\\??\\C:\\Windows\\System32\\");
static const UNICODE_STRING PspNtdllName = RTL_CONSTANT_STRING(L"ntdll.dll");

static NTSTATUS PspOpenImage(PUNICODE_STRING Path, PVOID *Section)
{
    OBJECT_ATTRIBUTES Attributes =
        RTL_CONSTANT_OBJECT_ATTRIBUTES(Path, OBJ_CASE_INSENSITIVE | OBJ_KERNEL_HANDLE);
    IO_STATUS_BLOCK Io;
    HANDLE Handle;
    PVOID File;
    NTSTATUS Status =
        IoCreateFile(&Handle, FILE_READ_DATA | FILE_EXECUTE | SYNCHRONIZE, &Attributes, &Io, NULL,
                     0, FILE_SHARE_READ | FILE_SHARE_DELETE, FILE_OPEN,
                     FILE_NON_DIRECTORY_FILE | FILE_SYNCHRONOUS_IO_NONALERT, NULL, 0,
                     CreateFileTypeNone, NULL, IO_NO_PARAMETER_CHECKING);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = ObReferenceObjectByHandle(Handle, 0, NULL, KernelMode, &File, NULL);
    if (NT_SUCCESS(Status)) {
        Status = MmCreateImageSectionFromFile(File, Section);
        ObDereferenceObject(File);
    }
    ObCloseHandle(Handle, KernelMode);
    return Status;
}

static VOID PspFreeModule(PSP_MODULE *Module)
{
    if (Module->Section) {
        ObDereferenceObject(Module->Section);
    }
    RtlFreeUnicodeString(&Module->Path);
    ExFreePool(Module);
}

/* The path is `Folder` and `Name`, which may be NULL. */
static NTSTATUS PspMapModule(PEPROCESS Process, PCUNICODE_STRING Folder, PCUNICODE_STRING Name,
                             PSP_MODULE **Mapped)
{
    PSP_MODULE *Module = MmAllocateZeroed(sizeof(*Module), "PsMd");

    if (!Module) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = ObJoinNames(&Module->Path, Folder, Name);
    if (NT_SUCCESS(Status)) {
        Status = PspOpenImage(&Module->Path, &Module->Section);
    }
    if (NT_SUCCESS(Status)) {
        Status = MmMapUserImage(Process, Module->Section, (PVOID *)&Module->Base);
    }
    if (!NT_SUCCESS(Status)) {
        PspFreeModule(Module);
        return Status;
    }
    Module->Name = IoLastComponent(&Module->Path);
    Module->File = MmSectionImage(Module->Section);
    InsertTailList(&Process->Modules, &Module->Links);
    *Mapped = Module;
    return STATUS_SUCCESS;
}

static BOOLEAN PspIsAbsent(NTSTATUS Status)
{
    return Status == STATUS_OBJECT_NAME_NOT_FOUND || Status == STATUS_OBJECT_PATH_NOT_FOUND ||
           Status == STATUS_OBJECT_NAME_INVALID;
}

/* Leaves the exporter NULL if there is no such file. */
static NTSTATUS PspFindExporter(PSP_BINDING *Binding, PCUNICODE_STRING Name)
{
    const PSP_MODULE *Program = PspProgramOf(Binding->Process);
    const USHORT FolderSize = Program->Path.Length - Program->Name.Length;
    const UNICODE_STRING Folder = {FolderSize, FolderSize, Program->Path.Buffer};
    ULONG Count = 0;

    FOR_EACH_ENTRY (PSP_MODULE, Module, &Binding->Process->Modules, Links) {
        if (RtlEqualUnicodeString(&Module->Name, Name, TRUE)) {
            Binding->Exporter = Module;
            return STATUS_SUCCESS;
        }
        Count++;
    }
    if (Count == LdrModuleLimit) {
        return STATUS_IMPLEMENTATION_LIMIT;
    }
    NTSTATUS Status = PspMapModule(Binding->Process, &Folder, Name, &Binding->Exporter);
    if (PspIsAbsent(Status)) {
        Status = PspMapModule(Binding->Process, &PspSystemFolder, Name, &Binding->Exporter);
    }
    return PspIsAbsent(Status) ? STATUS_SUCCESS : Status;
}

static NTSTATUS PspChangeExporter(PSP_BINDING *Binding, PCSTR Name)
{
    ANSI_STRING Narrow;
    UNICODE_STRING Wide;

    Binding->ExporterName = Name;
    Binding->Exporter = NULL;
    RtlInitAnsiString(&Narrow, Name);
    NTSTATUS Status = RtlAnsiStringToUnicodeString(&Wide, &Narrow, TRUE);
    if (NT_SUCCESS(Status)) {
        Status = PspFindExporter(Binding, &Wide);
        RtlFreeUnicodeString(&Wide);
    }
    return Status;
}

/* Gives the number by which the host knows the module's file, if it does. */
static BOOLEAN PspIsKnownToHost(const PSP_MODULE *Module, PULONG File)
{
    RAMFS_BOOT_FILE Contents = {0};
    const BOOLEAN IsKnown = RamFsQueryBootFile(MmSectionFile(Module->Section), &Contents);

    *File = Contents.File;
    return IsKnown;
}

/* A missing import gets a trap, as a driver's does, if the host can name it. */
static NTSTATUS PspResolveImport(const PSP_BINDING *Binding, const struct pe_import *Import,
                                 PULONG_PTR Address)
{
    PSP_BINDING Target = *Binding;
    struct pe_import Wanted = *Import;
    CHAR Name[PE_MAX_FORWARDED_MODULE];
    ULONG File;

    for (ULONG Forwards = 0; Forwards < PE_MAX_FORWARDS && Target.Exporter &&
                             pe_follow_forwarder(Target.Exporter->File, &Wanted, Name);
         Forwards++) {
        const NTSTATUS Status = PspChangeExporter(&Target, Name);

        if (!NT_SUCCESS(Status)) {
            return Status;
        }
    }
    const PSP_MODULE *Exporter = Target.Exporter;
    const ULONG Rva = Exporter ? pe_export_for(Exporter->File, &Wanted) : 0;

    if (Rva != 0) {
        *Address = (ULONG_PTR)Exporter->Base + Rva;
    } else {
        *Address = PspIsKnownToHost(Binding->Importer, &File)
                       ? MmReportMissingImport(File, Import->slot)
                       : 0;
    }
    if (*Address == 0) {
        return Exporter ? STATUS_ENTRYPOINT_NOT_FOUND : STATUS_DLL_NOT_FOUND;
    }
    return STATUS_SUCCESS;
}

static void PspBindImport(void *Context, const struct pe_import *Import)
{
    PSP_BINDING *Binding = Context;
    ULONG_PTR Address;

    if (NT_SUCCESS(Binding->Status) && Import->module != Binding->ExporterName) {
        Binding->Status = PspChangeExporter(Binding, Import->module);
    }
    if (NT_SUCCESS(Binding->Status)) {
        Binding->Status = PspResolveImport(Binding, Import, &Address);
    }
    if (NT_SUCCESS(Binding->Status)) {
        Binding->Status = MmWriteUserMemory(
            Binding->Process, Binding->Importer->Base + Import->slot, &Address, sizeof(Address));
    }
}

static NTSTATUS PspBindModule(PEPROCESS Process, const PSP_MODULE *Module)
{
    PSP_BINDING Binding = {.Process = Process, .Importer = Module};
    ULONG File;

    if (pe_imports_visit(Module->File, PspBindImport, &Binding) != PE_OK) {
        return STATUS_INVALID_IMAGE_FORMAT;
    }
    if (NT_SUCCESS(Binding.Status) && PspIsKnownToHost(Module, &File)) {
        KdSendNotice(NOTICE_LOADED,
                     &(struct notice_image){.base = (ULONG_PTR)Module->Base, .file = File});
    }
    return Binding.Status;
}

static NTSTATUS PspLoadNtdll(PEPROCESS Process)
{
    const struct {
        PCSTR Name;
        PVOID *Address;
    } Entries[] = {
        {"RtlUserThreadStart", &Process->Pcb.UserThreadStart},
        {"LdrInitializeThunk", &Process->Pcb.UserThreadInitializer},
        {"KiUserApcDispatcher", &Process->Pcb.UserApcDispatcher},
        {"KiUserExceptionDispatcher", &Process->Pcb.UserExceptionDispatcher},
    };
    PSP_MODULE *Ntdll;
    const NTSTATUS Status = PspMapModule(Process, &PspSystemFolder, &PspNtdllName, &Ntdll);

    if (!NT_SUCCESS(Status)) {
        return PspIsAbsent(Status) ? STATUS_DLL_NOT_FOUND : Status;
    }
    for (ULONG Index = 0; Index < COUNT_OF(Entries); Index++) {
        const ULONG Rva = pe_export_by_name(Ntdll->File, Entries[Index].Name);

        if (Rva == 0) {
            return STATUS_ENTRYPOINT_NOT_FOUND;
        }
        *Entries[Index].Address = Ntdll->Base + Rva;
    }
    return STATUS_SUCCESS;
}

NTSTATUS PspLoadProgram(PEPROCESS Process, PCUNICODE_STRING Path)
{
    PSP_MODULE *Program;
    NTSTATUS Status = PspMapModule(Process, Path, NULL, &Program);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if ((Program->File->file->characteristics & PE_FILE_DLL) ||
        Program->File->optional->entry_point == 0) {
        return STATUS_INVALID_IMAGE_FORMAT;
    }
    Status = PspLoadNtdll(Process);

    /* Binding adds to the list. */
    FOR_EACH_ENTRY (PSP_MODULE, Module, &Process->Modules, Links) {
        if (NT_SUCCESS(Status)) {
            Status = PspBindModule(Process, Module);
        }
    }
    return Status;
}

VOID PspNameProcessToHost(PEPROCESS Process)
{
    ULONG File;

    if (PspIsKnownToHost(PspProgramOf(Process), &File)) {
        KdSendNotice(NOTICE_PROCESS, &(struct notice_process){HandleToULong(Process->Id), File});
    }
}

VOID PspFreeModules(PEPROCESS Process)
{
    while (!IsListEmpty(&Process->Modules)) {
        PspFreeModule(CONTAINING_RECORD(RemoveHeadList(&Process->Modules), PSP_MODULE, Links));
    }
}
