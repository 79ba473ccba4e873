/* The system services and the exports for sections. */
#include "fakekernel/etw/etw.h"
#include "fakekernel/ex/reply.h"
#include "fakekernel/io/io.h"
#include "fakekernel/mm/services.h"
#include "fakekernel/ob/ob.h"
#include "fakekernel/ps/ps.h"

#include <ntimage.h>

enum {
    SectionBasicInformation,
    SectionImageInformation,
};

typedef struct _SECTION_BASIC_INFORMATION {
    PVOID BaseAddress;
    ULONG AllocationAttributes;
    LARGE_INTEGER MaximumSize;
} SECTION_BASIC_INFORMATION;

typedef struct _SECTION_IMAGE_INFORMATION {
    PVOID TransferAddress;
    ULONG ZeroBits;
    SIZE_T MaximumStackSize;
    SIZE_T CommittedStackSize;
    ULONG SubSystemType;
    USHORT SubSystemMinorVersion;
    USHORT SubSystemMajorVersion;
    USHORT MajorOperatingSystemVersion;
    USHORT MinorOperatingSystemVersion;
    USHORT ImageCharacteristics;
    USHORT DllCharacteristics;
    USHORT Machine;
    BOOLEAN ImageContainsCode;
    UCHAR ImageFlags;
    ULONG LoaderFlags;
    ULONG ImageFileSize;
    ULONG CheckSum;
} SECTION_IMAGE_INFORMATION;

/* With a `Handle`, that names the file. */
static NTSTATUS MiCreateSectionOfFile(const LARGE_INTEGER *Size, ULONG Protection, ULONG Attributes,
                                      HANDLE Handle, PFILE_OBJECT File, MI_SECTION **Section)
{
    const ACCESS_MASK Wanted = MiAccessForProtection(Protection);
    const ACCESS_MASK Access = (Wanted != SECTION_MAP_EXECUTE ? FILE_READ_DATA : 0) |
                               (Wanted & SECTION_MAP_WRITE ? FILE_WRITE_DATA : 0) |
                               (Wanted & SECTION_MAP_EXECUTE ? FILE_EXECUTE : 0);

    if (!Handle) {
        return MiCreateSection(Size, Protection, Attributes, File, Section);
    }
    NTSTATUS Status = ObReferenceForCaller(Handle, Access, &IopFileType, (PVOID)&File);
    if (NT_SUCCESS(Status)) {
        Status = MiCreateSection(Size, Protection, Attributes, File, Section);
        ObDereferenceObject(File);
    }
    return Status;
}

NTSTATUS NTAPI NtCreateSection(PHANDLE SectionHandle, ACCESS_MASK DesiredAccess,
                               POBJECT_ATTRIBUTES ObjectAttributes, PLARGE_INTEGER MaximumSize,
                               ULONG SectionPageProtection, ULONG AllocationAttributes,
                               HANDLE FileHandle)
{
    LARGE_INTEGER Size = {0};
    MI_SECTION *Section;
    NTSTATUS Status =
        MaximumSize ? ExCopyFromCaller(&Size, MaximumSize, sizeof(Size)) : STATUS_SUCCESS;

    if (NT_SUCCESS(Status)) {
        Status = MiCreateSectionOfFile(&Size, SectionPageProtection, AllocationAttributes,
                                       FileHandle, NULL, &Section);
    }
    return NT_SUCCESS(Status)
               ? ObInsertForCaller(Section, ObjectAttributes, DesiredAccess, SectionHandle)
               : Status;
}

/* A name and rights come with a handle, and this gives none. */
NTSTATUS NTAPI MmCreateSection(PVOID *Section, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                               PLARGE_INTEGER MaximumSize, ULONG Protection,
                               ULONG AllocationAttributes, HANDLE FileHandle, PFILE_OBJECT File)
{
    if (Attributes && Attributes->ObjectName) {
        return STATUS_INVALID_PARAMETER_3;
    }
    return MiCreateSectionOfFile(MaximumSize, Protection, AllocationAttributes,
                                 File ? NULL : FileHandle, File, (MI_SECTION **)Section);
}

NTSTATUS NTAPI NtOpenSection(PHANDLE SectionHandle, ACCESS_MASK DesiredAccess,
                             POBJECT_ATTRIBUTES ObjectAttributes)
{
    return ObOpenForCaller(ObjectAttributes, MmSectionObjectType, DesiredAccess, NULL,
                           SectionHandle);
}

static VOID MiDescribeImage(const struct pe_image *Pe, SECTION_IMAGE_INFORMATION *Information)
{
    const IMAGE_OPTIONAL_HEADER *Header = (const VOID *)Pe->optional;

    Information->TransferAddress = (PVOID)(Header->ImageBase + Header->AddressOfEntryPoint);
    Information->MaximumStackSize = Header->SizeOfStackReserve;
    Information->CommittedStackSize = Header->SizeOfStackCommit;
    Information->SubSystemType = Header->Subsystem;
    Information->SubSystemMinorVersion = Header->MinorSubsystemVersion;
    Information->SubSystemMajorVersion = Header->MajorSubsystemVersion;
    Information->MajorOperatingSystemVersion = Header->MajorOperatingSystemVersion;
    Information->MinorOperatingSystemVersion = Header->MinorOperatingSystemVersion;
    Information->ImageCharacteristics = Pe->file->characteristics;
    Information->DllCharacteristics = Header->DllCharacteristics;
    Information->Machine = Pe->file->machine;
    Information->ImageContainsCode = Header->SizeOfCode != 0 || Header->AddressOfEntryPoint != 0;
    Information->LoaderFlags = Header->LoaderFlags;
    Information->ImageFileSize = (ULONG)Pe->size;
    Information->CheckSum = Header->CheckSum;
}

NTSTATUS NTAPI NtQuerySection(HANDLE SectionHandle, ULONG InformationClass, PVOID Information,
                              SIZE_T InformationLength, PSIZE_T ReturnLength)
{
    union {
        SECTION_BASIC_INFORMATION Basic;
        SECTION_IMAGE_INFORMATION Image;
    } Answer;
    const BOOLEAN IsBasic = InformationClass == SectionBasicInformation;
    const SIZE_T Size = IsBasic ? sizeof(Answer.Basic) : sizeof(Answer.Image);
    MI_SECTION *Section;

    if (InformationClass > SectionImageInformation) {
        return STATUS_INVALID_INFO_CLASS;
    }
    if (InformationLength < Size) {
        return STATUS_INFO_LENGTH_MISMATCH;
    }
    NTSTATUS Status =
        ObReferenceForCaller(SectionHandle, SECTION_QUERY, MmSectionObjectType, (PVOID)&Section);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    RtlZeroMemory(&Answer, sizeof(Answer));
    if (IsBasic) {
        Answer.Basic.AllocationAttributes = Section->Attributes;
        Answer.Basic.MaximumSize.QuadPart = (LONGLONG)Section->Size;
    } else if (MmSectionImage(Section)) {
        MiDescribeImage(MmSectionImage(Section), &Answer.Image);
    } else {
        Status = STATUS_SECTION_NOT_IMAGE;
    }
    ObDereferenceObject(Section);
    if (NT_SUCCESS(Status)) {
        Status = ExCopyToCaller(Information, &Answer, Size);
    }
    return NT_SUCCESS(Status) ? ExReturn(Status, ReturnLength, &Size, sizeof(Size)) : Status;
}

NTSTATUS NTAPI NtExtendSection(HANDLE SectionHandle, PLARGE_INTEGER NewSectionSize)
{
    MI_SECTION *Section;
    ULONG64 Size;
    NTSTATUS Status = ExCopyFromCaller(&Size, NewSectionSize, sizeof(Size));

    if (NT_SUCCESS(Status)) {
        Status = ObReferenceForCaller(SectionHandle, SECTION_EXTEND_SIZE, MmSectionObjectType,
                                      (PVOID)&Section);
    }
    if (NT_SUCCESS(Status)) {
        Status = MiExtendSection(Section, &Size);
        ObDereferenceObject(Section);
    }
    return NT_SUCCESS(Status) ? ExCopyToCaller(NewSectionSize, &Size, sizeof(Size)) : Status;
}

/* No process inherits memory, so `Inherit` makes no difference. */
NTSTATUS NTAPI MmMapViewOfSection(PVOID Section, PEPROCESS Process, PVOID *Base, ULONG_PTR ZeroBits,
                                  SIZE_T CommitSize, PLARGE_INTEGER Offset, PSIZE_T ViewSize,
                                  SECTION_INHERIT Inherit, ULONG AllocationType, ULONG Protection)
{
    MI_VIEW_REQUEST Request = {
        .Place = {.Base = *Base, .Size = *ViewSize, .TopDown = AllocationType == MEM_TOP_DOWN},
        .Offset = Offset ? (ULONG64)Offset->QuadPart : 0,
        .CommitSize = CommitSize,
        .Protection = Protection,
    };

    if ((Inherit != ViewShare && Inherit != ViewUnmap) ||
        (AllocationType != 0 && AllocationType != MEM_TOP_DOWN) ||
        !NT_SUCCESS(MiApplyZeroBits(&Request.Place, ZeroBits))) {
        return STATUS_INVALID_PARAMETER;
    }
    const NTSTATUS Status = MiMapView(Section, Process, &Request);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    *Base = Request.Place.Base;
    *ViewSize = Request.Place.Size;
    if (Offset) {
        Offset->QuadPart = (LONGLONG)Request.Offset;
    }
    if (MmSectionImage(Section)) {
        EtwTraceUserImage(Process, Section, *Base, TRUE);
        PsNotifyUserImage(Process, MmSectionFile(Section), *Base, *ViewSize);
    }
    return Status;
}

/* Physical memory is for the kernel alone to map. */
static NTSTATUS MiReferenceSectionToMap(HANDLE Handle, ULONG Protection, MI_SECTION **Section)
{
    const NTSTATUS Status = ObReferenceForCaller(Handle, MiAccessForProtection(Protection),
                                                 MmSectionObjectType, (PVOID)Section);

    if (NT_SUCCESS(Status) && !(*Section)->Segment && ExGetPreviousMode() != KernelMode) {
        ObDereferenceObject(*Section);
        return STATUS_ACCESS_DENIED;
    }
    return Status;
}

NTSTATUS NTAPI NtMapViewOfSection(HANDLE SectionHandle, HANDLE ProcessHandle, PVOID *BaseAddress,
                                  ULONG_PTR ZeroBits, SIZE_T CommitSize,
                                  PLARGE_INTEGER SectionOffset, PSIZE_T ViewSize,
                                  SECTION_INHERIT InheritDisposition, ULONG AllocationType,
                                  ULONG Win32Protect)
{
    LARGE_INTEGER Offset = {0};
    MI_SECTION *Section;
    MI_RANGE_CALL Call;
    NTSTATUS Status =
        SectionOffset ? ExCopyFromCaller(&Offset, SectionOffset, sizeof(Offset)) : STATUS_SUCCESS;

    if (NT_SUCCESS(Status)) {
        Status = MiBeginRangeCall(&Call, ProcessHandle, BaseAddress, ViewSize);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = MiReferenceSectionToMap(SectionHandle, Win32Protect, &Section);
    if (NT_SUCCESS(Status)) {
        Status = MmMapViewOfSection(Section, Call.Process, (PVOID *)&Call.Place.Base, ZeroBits,
                                    CommitSize, &Offset, &Call.Place.Size, InheritDisposition,
                                    AllocationType, Win32Protect);
        ObDereferenceObject(Section);
    }
    if (NT_SUCCESS(Status)) {
        ExCopyToCallerIfAsked(SectionOffset, &Offset, sizeof(Offset));
    }
    return MiEndRangeCall(&Call, Status);
}

NTSTATUS NTAPI MmUnmapViewOfSection(PEPROCESS Process, PVOID Base)
{
    return MiIsUserRange(Base, 1) ? MiUnmapView(Process, Base) : STATUS_NOT_MAPPED_VIEW;
}

NTSTATUS NTAPI NtUnmapViewOfSection(HANDLE ProcessHandle, PVOID BaseAddress)
{
    PEPROCESS Process;
    NTSTATUS Status = MiReferenceProcess(ProcessHandle, PROCESS_VM_OPERATION, &Process);

    if (NT_SUCCESS(Status)) {
        Status = MmUnmapViewOfSection(Process, BaseAddress);
        ObDereferenceObject(Process);
    }
    return Status;
}

NTSTATUS NTAPI MmMapViewInSystemSpaceEx(PVOID Section, PVOID *Base, PSIZE_T ViewSize,
                                        PLARGE_INTEGER Offset, ULONG_PTR Flags)
{
    MI_VIEW_REQUEST Request = {
        .Place.Size = *ViewSize,
        .Offset = (ULONG64)Offset->QuadPart,
        .Protection = ((const MI_SECTION *)Section)->Protection,
        .InSystemSpace = TRUE,
    };
    const NTSTATUS Status =
        Flags == 0 ? MiMapView(Section, NULL, &Request) : STATUS_INVALID_PARAMETER_5;

    if (NT_SUCCESS(Status)) {
        *Base = Request.Place.Base;
        *ViewSize = Request.Place.Size;
    }
    return Status;
}

NTSTATUS NTAPI MmMapViewInSystemSpace(PVOID Section, PVOID *Base, PSIZE_T ViewSize)
{
    return MmMapViewInSystemSpaceEx(Section, Base, ViewSize, &(LARGE_INTEGER){0}, 0);
}

NTSTATUS NTAPI MmUnmapViewInSystemSpace(PVOID Base)
{
    return MiIsSystemAddress(Base) ? MiUnmapView(NULL, Base) : STATUS_NOT_MAPPED_VIEW;
}
