/* Binding a driver's imports to the kernel and to other drivers. */
#include "cores/pe/linkage.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/mm.h"

static ULONG_PTR MiNextMissingImport = ARCH_VOID_SPACE;

BOOLEAN MiIsMissingImport(const VOID *Address)
{
    return (ULONG_PTR)Address >= ARCH_VOID_SPACE && (ULONG_PTR)Address < MiNextMissingImport;
}

static BOOLEAN MiHasName(const MM_IMAGE *Image, PCSTR Name)
{
    const WCHAR *Own = Image->BaseName.Buffer;

    while (*Own && RtlUpcaseUnicodeChar(*Own) == RtlUpcaseUnicodeChar((UCHAR)*Name)) {
        Own++;
        Name++;
    }
    return *Own == 0 && *Name == 0;
}

static const MM_IMAGE *MiFindExporter(PCSTR Name)
{
    FOR_EACH_ENTRY (MM_IMAGE, Image, &PsLoadedModuleList, Links) {
        if (MiHasName(Image, Name)) {
            return Image;
        }
    }
    return _stricmp(Name, "hal.dll") == 0 ? MmKernelImage() : NULL;
}

static ULONG MiFindExport(const MM_IMAGE *Exporter, const struct pe_import *Import)
{
    if (Import->name) {
        return pe_export_by_name(&Exporter->Pe, Import->name);
    }
    /* This kernel's ordinals are not Windows'. */
    return Exporter == MmKernelImage() ? 0 : pe_export_by_ordinal(&Exporter->Pe, Import->ordinal);
}

static void MiBindImport(void *Context, const struct pe_import *Import)
{
    const MM_IMAGE *Image = Context;
    const MM_IMAGE *Exporter = MiFindExporter(Import->module);
    const ULONG Rva = Exporter ? MiFindExport(Exporter, Import) : 0;
    ULONG_PTR Address = MiNextMissingImport;

    if (Rva != 0) {
        Address = (ULONG_PTR)Exporter->Base + Rva;
    } else {
        MiNextMissingImport += PAGE_SIZE;
        KdSendNotice(NOTICE_MISSING_IMPORT,
                     &(struct notice_import){Address, Image->File, Import->slot});
    }
    RtlCopyMemory(Image->Base + Import->slot, &Address, sizeof(Address));
}

NTSTATUS MiBindImports(const MM_IMAGE *Image, const struct pe_image *File)
{
    return pe_imports_visit(File, MiBindImport, (PVOID)Image) == PE_OK
               ? STATUS_SUCCESS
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
