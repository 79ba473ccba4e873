/* Binding a driver's imports to the kernel, to libraries and to other drivers. */
#include "cores/pe/linkage.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/loader.h"

enum {
    LongestModuleName = 64,
    MostMissingImports = 0x8000,
};

typedef struct _MI_EXPORTER {
    SINGLE_LIST_ENTRY Link;
    MM_IMAGE *Image;
} MI_EXPORTER;

typedef struct _MI_BINDING {
    MM_IMAGE *Image;
    NTSTATUS Status;
    PCSTR LastModule; /* Imports come in runs from one module, which is looked up once. */
    const MM_IMAGE *LastExporter;
} MI_BINDING;

static _Atomic ULONG MiMissingImports;

ULONG_PTR MmReportMissingImport(ULONG File, ULONG Slot)
{
    if (MiMissingImports >= MostMissingImports - BOOT_MAX_CPUS) {
        return 0;
    }
    const ULONG_PTR Address = ARCH_VOID_SPACE + (ULONG_PTR)MiMissingImports++ * PAGE_SIZE;

    KdSendNotice(NOTICE_MISSING_IMPORT, &(struct notice_import){Address, File, Slot});
    return Address;
}

BOOLEAN MiIsMissingImport(const VOID *Address)
{
    return ((ULONG_PTR)Address - ARCH_VOID_SPACE) / PAGE_SIZE < MiMissingImports;
}

/* Takes over a reference. */
static NTSTATUS MiAddExporter(MM_IMAGE *Importer, MM_IMAGE *Image)
{
    MI_EXPORTER *Exporter = MiAllocateFromSlab(sizeof(*Exporter));

    if (!Exporter) {
        MmUnloadImage(Image);
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Exporter->Image = Image;
    PushEntryList(&Importer->Exporters, &Exporter->Link);
    return STATUS_SUCCESS;
}

VOID MiReleaseExporters(MM_IMAGE *Image)
{
    while (Image->Exporters.Next) {
        MI_EXPORTER *Exporter =
            CONTAINING_RECORD(PopEntryList(&Image->Exporters), MI_EXPORTER, Link);

        MmUnloadImage(Exporter->Image);
        MiFreeToSlab(Exporter);
    }
}

/* A forwarder names its module without the extension. */
static BOOLEAN MiHasName(const MM_IMAGE *Image, PCUNICODE_STRING Name, BOOLEAN IsStem)
{
    return RtlPrefixUnicodeString(Name, &Image->BaseName, TRUE) &&
           Image->BaseName.Buffer[Name->Length / sizeof(WCHAR)] == (IsStem ? L'.' : 0);
}

/* The kernel has these modules' exports too. A forwarder's stem ends at a dot. */
static BOOLEAN MiIsKernelAlias(PCSTR Text, SIZE_T Length)
{
    return _strnicmp(Text, "hal.dll", Length + 1) == 0 ||
           _strnicmp(Text, "wmilib.sys", Length + 1) == 0;
}

/* Gives a reference. */
static NTSTATUS MiOpenModule(PCSTR Text, SIZE_T Length, BOOLEAN IsStem, MM_IMAGE **Module)
{
    static const PCWSTR Extensions[] = {L".sys", L".dll"};
    WCHAR Buffer[LongestModuleName + COUNT_OF(L".sys")];
    UNICODE_STRING Name = {(USHORT)(Length * sizeof(WCHAR)), sizeof(Buffer), Buffer};
    NTSTATUS Status = STATUS_DLL_NOT_FOUND;

    if (Length > LongestModuleName) {
        return Status;
    }
    for (SIZE_T Index = 0; Index < Length; Index++) {
        Buffer[Index] = (UCHAR)Text[Index];
    }
    const BOOLEAN IsKernel = MiIsKernelAlias(Text, Length);

    FOR_EACH_ENTRY (MM_IMAGE, Image, &PsLoadedModuleList, Links) {
        if (IsKernel ? Image == MmKernelImage() : MiHasName(Image, &Name, IsStem)) {
            Image->References++;
            *Module = Image;
            return STATUS_SUCCESS;
        }
    }
    if (!IsStem) {
        return MiLoadLibrary(&Name, Module);
    }
    for (ULONG Index = 0; Index < COUNT_OF(Extensions) && Status == STATUS_DLL_NOT_FOUND; Index++) {
        UNICODE_STRING Whole = Name;

        RtlAppendUnicodeToString(&Whole, Extensions[Index]);
        Status = MiLoadLibrary(&Whole, Module);
    }
    return Status;
}

/* NULL if it is missing, which is no error until an import from it is used. */
static const MM_IMAGE *MiFindExporter(MI_BINDING *Binding, PCSTR Name, SIZE_T Length,
                                      BOOLEAN IsStem)
{
    MM_IMAGE *Module;
    const NTSTATUS Status = MiOpenModule(Name, Length, IsStem, &Module);

    if (Status == STATUS_DLL_NOT_FOUND) {
        return NULL;
    }
    Binding->Status = NT_SUCCESS(Status) ? MiAddExporter(Binding->Image, Module) : Status;
    return NT_SUCCESS(Binding->Status) ? Module : NULL;
}

/* Follows forwarders. They are read as naming a DLL, but here that may be a driver too. */
static PUCHAR MiFindExport(MI_BINDING *Binding, const MM_IMAGE *Exporter, struct pe_import Wanted)
{
    CHAR Module[PE_MAX_FORWARDED_MODULE];

    for (ULONG Forwards = 0; Exporter && Forwards <= PE_MAX_FORWARDS; Forwards++) {
        if (Exporter == MmKernelImage() && !Wanted.name) {
            break; /* This kernel's ordinals are not Windows'. */
        }
        const ULONG Rva = pe_export_for(&Exporter->Pe, &Wanted);

        if (Rva != 0) {
            return Exporter->Base + Rva;
        }
        if (!pe_follow_forwarder(&Exporter->Pe, &Wanted, Module)) {
            break;
        }
        Exporter = MiFindExporter(Binding, Module, (SIZE_T)(strrchr(Module, '.') - Module), TRUE);
    }
    return NULL;
}

static void MiBindImport(void *Context, const struct pe_import *Import)
{
    MI_BINDING *Binding = Context;

    if (!NT_SUCCESS(Binding->Status)) {
        return;
    }
    if (Import->module != Binding->LastModule) {
        Binding->LastModule = Import->module;
        Binding->LastExporter =
            MiFindExporter(Binding, Import->module, strlen(Import->module), FALSE);
    }
    ULONG_PTR Address = (ULONG_PTR)MiFindExport(Binding, Binding->LastExporter, *Import);

    if (Address == 0 && NT_SUCCESS(Binding->Status)) {
        Address = MmReportMissingImport(Binding->Image->File, Import->slot);
        Binding->Status = Address != 0 ? STATUS_SUCCESS : STATUS_DRIVER_ENTRYPOINT_NOT_FOUND;
    }
    RtlCopyMemory(Binding->Image->Base + Import->slot, &Address, sizeof(Address));
}

NTSTATUS MiBindImports(MM_IMAGE *Image, const struct pe_image *File)
{
    MI_BINDING Binding = {.Image = Image};

    return pe_imports_visit(File, MiBindImport, &Binding) == PE_OK ? Binding.Status
                                                                   : STATUS_INVALID_IMAGE_FORMAT;
}

PVOID NTAPI MmGetSystemRoutineAddress(PUNICODE_STRING Name)
{
    const MM_IMAGE *Kernel = MmKernelImage();
    ANSI_STRING Narrow;

    if (!NT_SUCCESS(RtlUnicodeStringToAnsiString(&Narrow, Name, TRUE))) {
        return NULL;
    }
    const ULONG Rva = pe_export_by_name(&Kernel->Pe, Narrow.Buffer);
    RtlFreeAnsiString(&Narrow);
    return Rva ? Kernel->Base + Rva : NULL;
}
