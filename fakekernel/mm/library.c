/* Kernel DLLs. They load for their first importer and unload after their last, or on request. */
#include "cores/pe/linkage.h"
#include "cores/ports/nt/ddk/dynamic_trace.h"
#include "fakekernel/drivers/ramfs.h"
#include "fakekernel/io/io.h"
#include "fakekernel/mm/loader.h"

MM_LOAD_SYSTEM_IMAGE MmLoadSystemImage;
MM_UNLOAD_SYSTEM_IMAGE MmUnloadSystemImage;

enum {
    /* Libraries that import each other end here too, before the stack does. */
    DeepestLibrary = 4
};

/*
 * Only a file that the host has supplied, since it must be able to name the code. It makes no
 * system call, so that loading a plugin adds nothing to a trace.
 */
static NTSTATUS MiFindBootFile(PUNICODE_STRING Path, RAMFS_BOOT_FILE *Contents)
{
    OBJECT_ATTRIBUTES Attributes =
        RTL_CONSTANT_OBJECT_ATTRIBUTES(Path, OBJ_KERNEL_HANDLE | OBJ_CASE_INSENSITIVE);
    IO_STATUS_BLOCK IoStatus;
    PFILE_OBJECT File;
    HANDLE Handle;
    NTSTATUS Status = IoCreateFile(&Handle, FILE_EXECUTE, &Attributes, &IoStatus, NULL, 0,
                                   FILE_SHARE_VALID_FLAGS, FILE_OPEN, FILE_NON_DIRECTORY_FILE, NULL,
                                   0, CreateFileTypeNone, NULL, IO_NO_PARAMETER_CHECKING);

    if (!NT_SUCCESS(Status)) {
        return STATUS_DLL_NOT_FOUND;
    }
    Status = ObReferenceObjectByHandle(Handle, 0, NULL, KernelMode, (PVOID *)&File, NULL);
    if (NT_SUCCESS(Status)) {
        Status = RamFsQueryBootFile(File, Contents) ? STATUS_SUCCESS : STATUS_DLL_NOT_FOUND;
        ObDereferenceObject(File);
    }
    ObCloseHandle(Handle, KernelMode);
    return Status;
}

static NTSTATUS MiFindLibrary(PCUNICODE_STRING Name, RAMFS_BOOT_FILE *Contents)
{
    static const UNICODE_STRING Folder = RTL_CONSTANT_STRING(L"" MM_DRIVER_FOLDER);
    UNICODE_STRING Path;
    NTSTATUS Status = ObJoinNames(&Path, &Folder, Name);

    if (NT_SUCCESS(Status)) {
        Status = MiFindBootFile(&Path, Contents);
        RtlFreeUnicodeString(&Path);
    }
    return Status;
}

static PVOID MiLibraryRoutine(const MM_IMAGE *Library, PCSTR Name)
{
    const ULONG Rva = pe_export_by_name(&Library->Pe, Name);
    return Rva != 0 ? Library->Base + Rva : NULL;
}

static NTSTATUS MiStartLibrary(const MM_IMAGE *Library)
{
    static const UNICODE_STRING Services =
        RTL_CONSTANT_STRING(L"\\Registry\\Machine\\System\\CurrentControlSet\\Services\\");
    NTSTATUS(NTAPI * Initialize)(PUNICODE_STRING) = MiLibraryRoutine(Library, "DllInitialize");
    const WCHAR *Dot = wcschr(Library->BaseName.Buffer, L'.');
    UNICODE_STRING Service = Library->BaseName;
    UNICODE_STRING Path;

    if (!Initialize) {
        return STATUS_SUCCESS;
    }
    if (Dot) {
        Service.Length = (USHORT)((SIZE_T)(Dot - Service.Buffer) * sizeof(WCHAR));
    }
    NTSTATUS Status = ObJoinNames(&Path, &Services, &Service);
    if (NT_SUCCESS(Status)) {
        Status = Initialize(&Path);
        RtlFreeUnicodeString(&Path);
        MmDiscardInitSections(Library);
    }
    return Status;
}

NTSTATUS MiLoadLibrary(PCUNICODE_STRING Name, MM_IMAGE **Library)
{
    static ULONG Depth;
    RAMFS_BOOT_FILE Contents;
    NTSTATUS Status = MiFindLibrary(Name, &Contents);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Depth == DeepestLibrary) {
        DbgPrint("nt: %wZ is in a circle of imports, or in a chain of more than %d\n", Name,
                 DeepestLibrary);
        return STATUS_DRIVER_UNABLE_TO_LOAD;
    }
    Depth++;
    Status = MmLoadImage(Contents.Bytes, Contents.Size, Contents.File, Name, Library);
    Depth--;
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = MiStartLibrary(*Library);
    if (!NT_SUCCESS(Status)) {
        MmUnloadImage(*Library);
        return Status;
    }
    (*Library)->IsLibrary = TRUE;
    return Status;
}

MM_IMAGE *MiTakeOverLibrary(ULONG File)
{
    FOR_EACH_ENTRY (MM_IMAGE, Image, &PsLoadedModuleList, Links) {
        if (Image->IsLibrary && Image->File == File && !MiLibraryRoutine(Image, "DllInitialize")) {
            Image->IsLibrary = FALSE;
            Image->References++;
            return Image;
        }
    }
    return NULL;
}

BOOLEAN MiStopLibrary(const MM_IMAGE *Library)
{
    NTSTATUS(NTAPI * Unload)(VOID) = MiLibraryRoutine(Library, "DllUnload");
    return Unload && NT_SUCCESS(Unload());
}

/* As on Windows, Driver Verifier looks only at drivers. */
NTSTATUS NTAPI MmLoadSystemImage(PUNICODE_STRING Path, PUNICODE_STRING Prefix, PUNICODE_STRING Name,
                                 ULONG Flags, PVOID *Handle, PVOID *Base)
{
    const UNICODE_STRING FileName = IoLastComponent(Path);
    RAMFS_BOOT_FILE Contents;
    MM_IMAGE *Image;

    if (Prefix || Name || Flags != 0) {
        return STATUS_NOT_SUPPORTED;
    }
    NTSTATUS Status = MiFindBootFile(Path, &Contents);

    if (NT_SUCCESS(Status)) {
        Status = MmLoadImage(Contents.Bytes, Contents.Size, Contents.File, &FileName, &Image);
    }
    if (NT_SUCCESS(Status)) {
        Image->IsVerified = FALSE;
        *Handle = Image;
        *Base = Image->Base;
    }
    return Status;
}

NTSTATUS NTAPI MmUnloadSystemImage(PVOID Handle)
{
    MmUnloadImage(Handle);
    return STATUS_SUCCESS;
}
