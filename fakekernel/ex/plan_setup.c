/* The plan's steps that fill the file system and the registry. */
#include "fakekernel/drivers/ramfs.h"
#include "fakekernel/ex/plan.h"

uint32_t ExpAddFile(const struct plan_step *Step, struct plan_answer *Answer)
{
    const UNICODE_STRING Path = ExpStepText(Step, PLAN_NAME);
    RAMFS_BOOT_FILE Contents = {
        .Bytes = plan_part(Step, PLAN_INPUT),
        .Size = Step->parts[PLAN_INPUT].size,
        .File = Step->operands.file,
    };

    if (Contents.File != PLAN_NONE) {
        Contents.Bytes = ExpPlanFile(Contents.File, &Contents.Size);
    }
    return Contents.Bytes ? RamFsAddBootFile(&Path, &Contents) : STATUS_NO_SUCH_FILE;
}

static NTSTATUS ExpCreateFile(PUNICODE_STRING Path, ULONG Disposition, ULONG Options, PHANDLE File)
{
    OBJECT_ATTRIBUTES Attributes =
        RTL_CONSTANT_OBJECT_ATTRIBUTES(Path, OBJ_KERNEL_HANDLE | OBJ_CASE_INSENSITIVE);

    return ZwCreateFile(File, FILE_GENERIC_WRITE, &Attributes, &(IO_STATUS_BLOCK){0}, NULL, 0, 0,
                        Disposition, Options | FILE_SYNCHRONOUS_IO_NONALERT, NULL, 0);
}

uint32_t ExpWriteFile(const struct plan_step *Step, struct plan_answer *Answer)
{
    UNICODE_STRING Path = ExpStepText(Step, PLAN_NAME);
    const USHORT Length = Path.Length;
    HANDLE File;

    /* Creates the folders below the drive. If one fails, so will the file, which says why. */
    for (Path.Length = sizeof(L"\\??\\D:\\"); Path.Length < Length; Path.Length += sizeof(WCHAR)) {
        if (Path.Buffer[Path.Length / sizeof(WCHAR)] == L'\\' &&
            NT_SUCCESS(ExpCreateFile(&Path, FILE_OPEN_IF, FILE_DIRECTORY_FILE, &File))) {
            ZwClose(File);
        }
    }
    Path.Length = Length;

    NTSTATUS Status = ExpCreateFile(&Path, FILE_OVERWRITE_IF, FILE_WRITE_THROUGH, &File);

    if (NT_SUCCESS(Status)) {
        Status = ZwWriteFile(File, NULL, NULL, NULL, &(IO_STATUS_BLOCK){0},
                             (PVOID)plan_part(Step, PLAN_INPUT), Step->parts[PLAN_INPUT].size, NULL,
                             NULL);
        ZwClose(File);
    }
    return Status;
}

/* Creates the keys that lead to it, too. */
static NTSTATUS ExpCreateKeys(UNICODE_STRING Path, PHANDLE Key)
{
    OBJECT_ATTRIBUTES Attributes =
        RTL_CONSTANT_OBJECT_ATTRIBUTES(&Path, OBJ_KERNEL_HANDLE | OBJ_CASE_INSENSITIVE);
    const USHORT Length = Path.Length;
    NTSTATUS Status = ZwCreateKey(Key, KEY_WRITE, &Attributes, 0, NULL, 0, NULL);

    if (Status != STATUS_OBJECT_NAME_NOT_FOUND && Status != STATUS_OBJECT_PATH_NOT_FOUND) {
        return Status;
    }
    /* Failures on the way are ignored: \Registry cannot be created, and the last key tells. */
    for (Path.Length = sizeof(WCHAR); Path.Length < Length; Path.Length += sizeof(WCHAR)) {
        if (Path.Buffer[Path.Length / sizeof(WCHAR)] == L'\\' &&
            NT_SUCCESS(ZwCreateKey(Key, KEY_READ, &Attributes, 0, NULL, 0, NULL))) {
            ZwClose(*Key);
        }
    }
    return ZwCreateKey(Key, KEY_WRITE, &Attributes, 0, NULL, 0, NULL);
}

uint32_t ExpFillKey(const struct plan_step *Step, struct plan_answer *Answer)
{
    UNICODE_STRING ValueName = ExpStepText(Step, PLAN_DETAIL);
    HANDLE Key;
    NTSTATUS Status = ExpCreateKeys(ExpStepText(Step, PLAN_NAME), &Key);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Step->operation == PLAN_SET_VALUE) {
        Status = ZwSetValueKey(Key, &ValueName, 0, Step->operands.value_type,
                               (PVOID)plan_part(Step, PLAN_INPUT), Step->parts[PLAN_INPUT].size);
    }
    ZwClose(Key);
    return Status;
}
