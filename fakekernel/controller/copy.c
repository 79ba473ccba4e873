#include "fakekernel/controller/copy.h"

static NTSTATUS OpenForCopy(PCWSTR Path, ACCESS_MASK Access, ULONG Disposition, PHANDLE File)
{
    UNICODE_STRING Name;
    OBJECT_ATTRIBUTES Attributes = RTL_CONSTANT_OBJECT_ATTRIBUTES(&Name, OBJ_CASE_INSENSITIVE);

    RtlInitUnicodeString(&Name, Path);
    return NtCreateFile(File, Access, &Attributes, &(IO_STATUS_BLOCK){0}, NULL, 0, FILE_SHARE_READ,
                        Disposition, FILE_SYNCHRONOUS_IO_NONALERT | FILE_NON_DIRECTORY_FILE, NULL,
                        0);
}

static NTSTATUS CopyBytes(HANDLE From, HANDLE To, uint64_t *Size)
{
    static UCHAR Buffer[PAGE_SIZE];
    IO_STATUS_BLOCK IoStatus;
    NTSTATUS Status = STATUS_SUCCESS;

    while (NT_SUCCESS(Status)) {
        Status = NtReadFile(From, NULL, NULL, NULL, &IoStatus, Buffer, sizeof(Buffer), NULL, NULL);
        if (NT_SUCCESS(Status)) {
            Status = NtWriteFile(To, NULL, NULL, NULL, &IoStatus, Buffer,
                                 (ULONG)IoStatus.Information, NULL, NULL);
        }
        *Size += NT_SUCCESS(Status) ? IoStatus.Information : 0;
    }
    return Status == STATUS_END_OF_FILE ? STATUS_SUCCESS : Status;
}

NTSTATUS CopyFile(PCWSTR From, PCWSTR To, uint64_t *Size)
{
    HANDLE Source;
    HANDLE Target;
    NTSTATUS Status = OpenForCopy(From, FILE_GENERIC_READ, FILE_OPEN, &Source);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = OpenForCopy(To, FILE_GENERIC_WRITE, FILE_OVERWRITE_IF, &Target);
    if (NT_SUCCESS(Status)) {
        Status = CopyBytes(Source, Target, Size);
        NtClose(Target);
    }
    NtClose(Source);
    return Status;
}
