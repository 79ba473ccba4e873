/* The file system in RAM, through the Zw calls. */
#include "fakekernel/tests/files.h"

#define TEMP L"\\??\\C:\\Temp\\"

static FILE_STANDARD_INFORMATION standard_of(HANDLE file)
{
    FILE_STANDARD_INFORMATION standard;

    assert_success(QUERY(file, FileStandardInformation, &standard));
    return standard;
}

static void assert_path(HANDLE file, PCWSTR path)
{
    struct {
        FILE_NAME_INFORMATION name;
        WCHAR more[40];
    } answer = {0};

    assert_success(QUERY(file, FileNameInformation, &answer));
    assert_int_equal(answer.name.FileNameLength, wcslen(path) * sizeof(WCHAR));
    assert_memory_equal(answer.name.FileName, path, answer.name.FileNameLength);
}

static NTSTATUS rename_to(HANDLE file, HANDLE root, PCWSTR name, BOOLEAN replace)
{
    struct {
        FILE_RENAME_INFORMATION rename;
        WCHAR more[40];
    } change = {{replace, root, (ULONG)(wcslen(name) * sizeof(WCHAR)), {0}}, {0}};

    RtlCopyMemory(change.rename.FileName, name, change.rename.FileNameLength);
    return CHANGE(file, FileRenameInformation, &change);
}

static void each_disposition_does_its_job(void **state)
{
    static const struct {
        ULONG disposition;
        NTSTATUS if_missing;
        NTSTATUS if_there;
        ULONG outcome;
        ULONG size;
    } cases[] = {
        {FILE_SUPERSEDE, STATUS_SUCCESS, STATUS_SUCCESS, FILE_SUPERSEDED, 0},
        {FILE_OPEN, STATUS_OBJECT_NAME_NOT_FOUND, STATUS_SUCCESS, FILE_OPENED, 3},
        {FILE_CREATE, STATUS_SUCCESS, STATUS_OBJECT_NAME_COLLISION, FILE_EXISTS, 3},
        {FILE_OPEN_IF, STATUS_SUCCESS, STATUS_SUCCESS, FILE_OPENED, 3},
        {FILE_OVERWRITE, STATUS_OBJECT_NAME_NOT_FOUND, STATUS_SUCCESS, FILE_OVERWRITTEN, 0},
        {FILE_OVERWRITE_IF, STATUS_SUCCESS, STATUS_SUCCESS, FILE_OVERWRITTEN, 0},
    };

    for (size_t i = 0; i < RTL_NUMBER_OF(cases); i++) {
        assert_int_equal(VISIT(TEMP "a", cases[i].disposition), cases[i].if_missing);
        assert_int_equal(io_status.Information,
                         cases[i].if_missing ? FILE_DOES_NOT_EXIST : FILE_CREATED);

        HANDLE file = OPEN(TEMP "A", FILE_OPEN_IF, 0, SHARE_ALL, FILE_DELETE_ON_CLOSE);
        assert_success(write_at(file, AT(0), "abc"));
        assert_int_equal(VISIT(TEMP "a", cases[i].disposition, 0, SHARE_ALL), cases[i].if_there);
        assert_int_equal(io_status.Information, cases[i].outcome);
        assert_int_equal(standard_of(file).EndOfFile.QuadPart, cases[i].size);
        ZwClose(file);
    }
}

static void bad_paths_name_their_fault(void **state)
{
    static const struct {
        PCWSTR path;
        ULONG options;
        NTSTATUS status;
    } cases[] = {
        {TEMP "no\\file", 0, STATUS_OBJECT_PATH_NOT_FOUND},
        {TEMP "file\\below", 0, STATUS_OBJECT_PATH_NOT_FOUND},
        {TEMP "a*", 0, STATUS_OBJECT_NAME_INVALID},
        {TEMP "..", 0, STATUS_OBJECT_NAME_INVALID},
        {TEMP "\\file", 0, STATUS_OBJECT_NAME_INVALID},
        {TEMP "file\\", 0, STATUS_OBJECT_NAME_INVALID},
        {TEMP "file", FILE_DIRECTORY_FILE, STATUS_NOT_A_DIRECTORY},
        {TEMP, FILE_NON_DIRECTORY_FILE, STATUS_FILE_IS_A_DIRECTORY},
        {L"\\SystemRoot\\system32\\DRIVERS\\", FILE_DIRECTORY_FILE, STATUS_SUCCESS},
    };
    HANDLE file = OPEN(TEMP "file", FILE_CREATE, 0, SHARE_ALL, FILE_DELETE_ON_CLOSE);

    for (size_t i = 0; i < RTL_NUMBER_OF(cases); i++) {
        assert_int_equal(VISIT(cases[i].path, FILE_OPEN_IF, 0, SHARE_ALL, cases[i].options),
                         cases[i].status);
    }
    ZwClose(file);
}

static void sharing_is_checked_both_ways(void **state)
{
    HANDLE reader = OPEN(TEMP "s", FILE_CREATE, FILE_READ_DATA, FILE_SHARE_READ);

    assert_success(VISIT(TEMP "s", FILE_OPEN, FILE_READ_DATA, FILE_SHARE_READ));
    assert_success(VISIT(TEMP "s", FILE_OPEN, FILE_READ_ATTRIBUTES, 0));
    assert_int_equal(VISIT(TEMP "s", FILE_OPEN, FILE_READ_DATA, 0), STATUS_SHARING_VIOLATION);
    assert_int_equal(VISIT(TEMP "s", FILE_OPEN, GENERIC_WRITE, SHARE_ALL),
                     STATUS_SHARING_VIOLATION);
    assert_int_equal(VISIT(TEMP "s", FILE_OVERWRITE, FILE_READ_DATA, SHARE_ALL),
                     STATUS_SHARING_VIOLATION);
    assert_int_equal(write_at(reader, AT(0), "x"), STATUS_ACCESS_DENIED);
    assert_int_equal(ZwDeleteFile(name_object(TEMP "s", NULL)), STATUS_SHARING_VIOLATION);
    ZwClose(reader);
    assert_success(ZwDeleteFile(name_object(TEMP "s", NULL)));
    assert_int_equal(VISIT(TEMP "s", FILE_OPEN), STATUS_OBJECT_NAME_NOT_FOUND);
}

static void data_survives_gaps_appends_and_cuts(void **state)
{
    const LONG seam = 16384;
    HANDLE file = OPEN(TEMP "d", FILE_CREATE, 0, SHARE_ALL, SYNCHRONOUS | FILE_DELETE_ON_CLOSE);
    HANDLE appender = OPEN(TEMP "d", FILE_OPEN, FILE_APPEND_DATA, SHARE_ALL);
    LARGE_INTEGER position;
    CHAR text[10];

    assert_success(write_at(file, AT(seam - 2), "abc"));
    assert_success(write_at(file, NULL, "d"));
    assert_success(write_at(appender, AT(0), "e"));
    assert_int_equal(write_at(appender, NULL, "?"), STATUS_INVALID_PARAMETER);
    assert_success(write_at(file, AT(-1), "f"));
    assert_success(read_at(file, AT(seam - 4), text, sizeof(text)));
    assert_int_equal(io_status.Information, 8);
    assert_memory_equal(text, "\0\0abcdef", 8);
    assert_success(QUERY(file, FilePositionInformation, &position));
    assert_int_equal(position.QuadPart, seam + 4);
    assert_int_equal(read_at(file, NULL, text, 1), STATUS_END_OF_FILE);
    assert_success(read_at(file, NULL, text, 0));

    assert_success(CHANGE(file, FileEndOfFileInformation, AT(seam - 1)));
    assert_success(CHANGE(file, FileEndOfFileInformation, AT(seam + 1)));
    assert_success(CHANGE(file, FilePositionInformation, AT(seam - 2)));
    assert_success(read_at(file, NULL, text, sizeof(text)));
    assert_int_equal(io_status.Information, 3);
    assert_memory_equal(text, "a\0\0", 3);

    assert_success(CHANGE(file, FileAllocationInformation, AT(5)));
    assert_int_equal(standard_of(file).EndOfFile.QuadPart, 5);
    assert_int_equal(standard_of(file).AllocationSize.QuadPart, 4096);
    assert_int_equal(write_at(file, AT(MAXLONGLONG), "far"), STATUS_DISK_FULL);
    assert_success(ZwFlushBuffersFile(file, &io_status));
    ZwClose(appender);
    ZwClose(file);
}

static void deletion_waits_for_the_last_handle(void **state)
{
    HANDLE folder = OPEN(TEMP "f", FILE_CREATE, 0, SHARE_ALL, FILE_DIRECTORY_FILE);
    HANDLE file = OPEN(L"x", FILE_CREATE, .attributes = FILE_ATTRIBUTE_READONLY, .root = folder);
    FILE_DISPOSITION_INFORMATION doom = {TRUE};
    FILE_BASIC_INFORMATION basic = {.FileAttributes = FILE_ATTRIBUTE_NORMAL,
                                    .LastWriteTime.QuadPart = 77};

    assert_int_equal(CHANGE(folder, FileDispositionInformation, &doom), STATUS_DIRECTORY_NOT_EMPTY);
    assert_int_equal(CHANGE(file, FileDispositionInformation, &doom), STATUS_CANNOT_DELETE);
    assert_success(CHANGE(file, FileBasicInformation, &basic));
    assert_success(write_at(file, AT(0), "x"));
    assert_success(ZwQueryAttributesFile(name_object(TEMP "f\\x", NULL), &basic));
    assert_int_equal(basic.FileAttributes, FILE_ATTRIBUTE_ARCHIVE);
    assert_int_equal(basic.LastWriteTime.QuadPart, 77);
    assert_success(CHANGE(file, FileDispositionInformation, &doom));
    assert_true(standard_of(file).DeletePending);
    assert_int_equal(VISIT(TEMP "f\\x", FILE_OPEN), STATUS_DELETE_PENDING);
    ZwClose(file);
    assert_success(CHANGE(folder, FileDispositionInformation, &doom));
    ZwClose(folder);
    assert_int_equal(VISIT(TEMP "f", FILE_OPEN), STATUS_OBJECT_NAME_NOT_FOUND);
}

static void files_and_folders_can_be_renamed(void **state)
{
    HANDLE folder =
        OPEN(TEMP "f", FILE_CREATE, 0, SHARE_ALL, FILE_DIRECTORY_FILE | FILE_DELETE_ON_CLOSE);
    HANDLE file = OPEN(TEMP "old", FILE_CREATE, .options = FILE_DELETE_ON_CLOSE);

    assert_success(VISIT(TEMP "taken", FILE_CREATE));
    assert_int_equal(rename_to(file, NULL, L"TAKEN", FALSE), STATUS_OBJECT_NAME_COLLISION);
    assert_success(rename_to(file, NULL, TEMP "Taken", TRUE));
    assert_path(file, L"\\Temp\\Taken");
    assert_success(rename_to(file, folder, L"in", FALSE));
    assert_path(file, L"\\Temp\\f\\in");
    assert_int_equal(rename_to(file, NULL, L"\\Device\\Null\\x", FALSE), STATUS_NOT_SAME_DEVICE);
    assert_int_equal(rename_to(folder, NULL, L"g", FALSE), STATUS_ACCESS_DENIED);
    ZwClose(file);
    assert_int_equal(rename_to(folder, NULL, TEMP "f\\f", FALSE), STATUS_INVALID_PARAMETER);
    assert_success(rename_to(folder, NULL, L"g", FALSE));
    assert_path(folder, L"\\Temp\\g");
    ZwClose(folder);
}

/* Joins the names that one request gives. */
static PCSTR list(HANDLE folder, PCWSTR pattern, BOOLEAN single, ULONG size)
{
    static ULONG64 buffer[64];
    static CHAR names[64];
    const FILE_DIRECTORY_INFORMATION *entry = (PVOID)buffer;
    UNICODE_STRING text;
    size_t used = 0;

    RtlInitUnicodeString(&text, pattern);
    const NTSTATUS status =
        ZwQueryDirectoryFile(folder, NULL, NULL, NULL, &io_status, buffer, size,
                             FileDirectoryInformation, single, &text, pattern != NULL);
    if (status != STATUS_SUCCESS) {
        return status == STATUS_NO_MORE_FILES ? "end" : "failed";
    }
    for (ULONG next = 1; next != 0; entry = (PVOID)((PUCHAR)entry + next)) {
        for (ULONG i = 0; i < entry->FileNameLength / sizeof(WCHAR); i++) {
            names[used++] = (CHAR)((const WCHAR *)entry->FileName)[i];
        }
        names[used++] = ' ';
        next = entry->NextEntryOffset;
    }
    names[used - 1] = '\0';
    return names;
}

static void listings_are_sorted_and_take_wildcards(void **state)
{
    static const PCWSTR names[] = {L"b.txt", L"C.log", L"a.TXT", L"readme"};
    HANDLE folder = OPEN(TEMP "l", FILE_CREATE, 0, SHARE_ALL, FILE_DIRECTORY_FILE | SYNCHRONOUS);

    for (size_t i = 0; i < RTL_NUMBER_OF(names); i++) {
        assert_success(VISIT(names[i], FILE_CREATE, .root = folder));
    }
    assert_string_equal(list(folder, NULL, FALSE, 512), ". .. a.TXT b.txt C.log readme");
    assert_string_equal(list(folder, NULL, FALSE, 512), "end");
    assert_string_equal(list(folder, L"?.t*", FALSE, 512), "a.TXT b.txt");
    assert_string_equal(list(folder, L"README", FALSE, 512), "readme");
    assert_string_equal(list(folder, L"?.???", TRUE, 512), "a.TXT");
    assert_success(ZwDeleteFile(name_object(L"a.txt", folder)));
    assert_string_equal(list(folder, NULL, FALSE, 100), "b.txt");
    assert_string_equal(list(folder, NULL, FALSE, 72), "failed");
    assert_int_equal(io_status.Status, STATUS_BUFFER_OVERFLOW);
    assert_string_equal(list(folder, NULL, FALSE, 100), "C.log");
    ZwClose(folder);
}

static void short_buffers_get_what_fits(void **state)
{
    HANDLE file = OPEN(TEMP "q", FILE_CREATE, .options = SYNCHRONOUS | FILE_DELETE_ON_CLOSE);
    FILE_FS_SIZE_INFORMATION sizes[2];
    FILE_ALL_INFORMATION all;
    ULONG small;

    assert_int_equal(QUERY(file, FileBasicInformation, &small), STATUS_INFO_LENGTH_MISMATCH);
    assert_int_equal(QUERY(file, FileRenameInformation, &all), STATUS_INVALID_INFO_CLASS);
    for (size_t i = 0; i < RTL_NUMBER_OF(sizes); i++) {
        assert_success(ZwQueryVolumeInformationFile(file, &io_status, &sizes[i], sizeof(sizes[i]),
                                                    FileFsSizeInformation));
        assert_success(write_at(file, NULL, "12"));
    }
    assert_int_equal(sizes[1].AvailableAllocationUnits.QuadPart,
                     sizes[0].AvailableAllocationUnits.QuadPart - 1);
    assert_int_equal(QUERY(file, FileAllInformation, &all), STATUS_BUFFER_OVERFLOW);
    assert_int_equal(all.NameInformation.FileNameLength, sizeof(L"\\Temp\\q") - sizeof(WCHAR));
    assert_memory_equal(all.NameInformation.FileName, L"\\T", 2 * sizeof(WCHAR));
    assert_int_equal(all.PositionInformation.CurrentByteOffset.QuadPart, 4);
    assert_int_equal(all.AccessInformation.AccessFlags, FILE_ALL_ACCESS);
    assert_int_equal(all.ModeInformation.Mode, SYNCHRONOUS | FILE_DELETE_ON_CLOSE);
    ZwClose(file);
}

static void null_takes_all_and_gives_nothing(void **state)
{
    HANDLE null = OPEN(L"\\??\\NUL", FILE_OPEN, .options = SYNCHRONOUS);
    CHAR byte;

    assert_success(write_at(null, NULL, "gone"));
    assert_int_equal(io_status.Information, 4);
    assert_int_equal(read_at(null, NULL, &byte, 1), STATUS_END_OF_FILE);
    ZwClose(null);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_disposition_does_its_job),
        cmocka_unit_test(bad_paths_name_their_fault),
        cmocka_unit_test(sharing_is_checked_both_ways),
        cmocka_unit_test(data_survives_gaps_appends_and_cuts),
        cmocka_unit_test(deletion_waits_for_the_last_handle),
        cmocka_unit_test(files_and_folders_can_be_renamed),
        cmocka_unit_test(listings_are_sorted_and_take_wildcards),
        cmocka_unit_test(short_buffers_get_what_fits),
        cmocka_unit_test(null_takes_all_and_gives_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
