/* From a DOS path to the name of an object. */
#include "fakekernel/ntdll/internal.h"

enum {
    DriveLength = 2,  /* C: */
    PrefixLength = 4, /* \??\, \\?\ or \\.\ */
    UncRootDepth = 2, /* the server and the share */
};

typedef struct _RTL_RELATIVE_NAME {
    UNICODE_STRING Name;
    HANDLE Directory;
    PVOID Reference;
} RTL_RELATIVE_NAME;

static BOOLEAN RtlpIsSeparator(WCHAR Character)
{
    return Character == L'\\' || Character == L'/';
}

static SIZE_T RtlpNameLength(PCWSTR Path)
{
    return wcscspn(Path, L"\\/");
}

/* Appends up to `Count` names as they are, and returns what follows them. */
static PCWSTR RtlpAppendRoot(PWCHAR Result, PCWSTR Path, ULONG Count)
{
    while (Count-- > 0 && *Path) {
        Path += wcsspn(Path, L"\\/");
        wcsncat(wcscat(Result, L"\\"), Path, RtlpNameLength(Path));
        Path += RtlpNameLength(Path);
    }
    return Path;
}

/* `Result` is what follows the root, which ".." cannot leave. */
static VOID RtlpAppendNames(PWCHAR Result, PCWSTR Path)
{
    for (Path += wcsspn(Path, L"\\/"); *Path; Path += wcsspn(Path, L"\\/")) {
        const SIZE_T Length = RtlpNameLength(Path);
        PWCHAR Last = wcsrchr(Result, L'\\');

        if (Length > 2 || wcsncmp(Path, L"..", Length) != 0) {
            wcsncat(wcscat(Result, L"\\"), Path, Length);
        } else if (Length == 2 && Last) {
            *Last = 0;
        }
        Path += Length;
    }
}

static VOID RtlpResolvePath(PWCHAR Result, PCWSTR Path, PCWSTR Current)
{
    const BOOLEAN EndsInSeparator = RtlpIsSeparator(Path[wcslen(Path) - 1]);
    const BOOLEAN HasServer = RtlpIsSeparator(Path[0]) && RtlpIsSeparator(Path[1]);
    BOOLEAN IsRelative = FALSE;

    wcscpy(Result, L"\\??");
    if (HasServer && (Path[2] == L'.' || Path[2] == L'?') && RtlpIsSeparator(Path[3])) {
        Path = RtlpAppendRoot(Result, Path + PrefixLength, 1);
    } else if (HasServer) {
        Path = RtlpAppendRoot(wcscat(Result, L"\\UNC"), Path, UncRootDepth);
    } else {
        PCWSTR Drive = Path[1] == L':' ? Path : Current;

        wcsncat(wcscat(Result, L"\\"), Drive, DriveLength);
        Path += Drive == Path ? DriveLength : 0;
        IsRelative = !RtlpIsSeparator(*Path) && _wcsnicmp(Drive, Current, DriveLength) == 0;
    }

    PWCHAR Names = Result + wcslen(Result);
    if (IsRelative) {
        RtlpAppendNames(Names, Current + DriveLength);
    }
    RtlpAppendNames(Names, Path);

    PWCHAR End = Names + wcslen(Names);
    if (EndsInSeparator || (End == Names && !HasServer)) {
        wcscpy(End, L"\\");
        return;
    }
    while (End != Names && (End[-1] == L'.' || End[-1] == L' ')) {
        *--End = 0;
    }
}

/* The result is never relative to a directory handle. */
NTSTATUS NTAPI RtlDosPathNameToNtPathName_U_WithStatus(PCWSTR Path, PUNICODE_STRING NtPath,
                                                       PWSTR *FilePart, PVOID Relative)
{
    PCWSTR Current = RtlCurrentPeb()->ProcessParameters->CurrentDirectory.Buffer;

    if (!Path || Path[wcsspn(Path, L" ")] == 0) {
        return STATUS_OBJECT_NAME_INVALID;
    }
    const SIZE_T Size = (wcslen(Path) + wcslen(Current)) * sizeof(WCHAR) + sizeof(L"\\??\\UNC\\\\");
    if (Size > UNICODE_STRING_MAX_BYTES) {
        return STATUS_NAME_TOO_LONG;
    }
    PWCHAR Result = RtlAllocateHeap(&RtlpProcessHeap, 0, Size);
    if (!Result) {
        return STATUS_NO_MEMORY;
    }
    if (wcsncmp(Path, L"\\\\?\\", PrefixLength) == 0 ||
        wcsncmp(Path, L"\\??\\", PrefixLength) == 0) {
        wcscat(wcscpy(Result, L"\\??\\"), Path + PrefixLength);
    } else {
        RtlpResolvePath(Result, Path, Current);
    }
    RtlInitUnicodeString(NtPath, Result);
    if (FilePart) {
        PWCHAR Last = wcsrchr(Result, L'\\') + 1;

        *FilePart = *Last ? Last : NULL;
    }
    if (Relative) {
        *(RTL_RELATIVE_NAME *)Relative = (RTL_RELATIVE_NAME){0};
    }
    return STATUS_SUCCESS;
}

BOOLEAN NTAPI RtlDosPathNameToNtPathName_U(PCWSTR Path, PUNICODE_STRING NtPath, PWSTR *FilePart,
                                           PVOID Relative)
{
    return NT_SUCCESS(RtlDosPathNameToNtPathName_U_WithStatus(Path, NtPath, FilePart, Relative));
}
