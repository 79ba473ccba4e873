/* Files and registry keys. */
#include "cores/ports/win32/win32.h"
#include "vmtests/guest/guest.h"

#include <winternl.h>

#define WIN32_FACILITY 0xc0070000U

NTSYSAPI NTSTATUS NTAPI NtCreateKey(PHANDLE key, ACCESS_MASK access, POBJECT_ATTRIBUTES attributes,
                                    ULONG title, PUNICODE_STRING class, ULONG options,
                                    PULONG disposition);
NTSYSAPI NTSTATUS NTAPI NtSetValueKey(HANDLE key, PUNICODE_STRING name, ULONG title, ULONG type,
                                      const void *data, ULONG size);

uint32_t last_status(const struct plan_step *step)
{
    static const uint32_t usual[] = {
        0xc0000001, /* STATUS_UNSUCCESSFUL */
        0xc000000d, /* STATUS_INVALID_PARAMETER */
        0xc0000017, /* STATUS_NO_MEMORY */
        0xc0000022, /* STATUS_ACCESS_DENIED */
        PLAN_STATUS_NOT_LOADED,
        0xc000009a, /* STATUS_INSUFFICIENT_RESOURCES */
        PLAN_STATUS_ALREADY_LOADED,
        0xc0000428, /* STATUS_INVALID_IMAGE_HASH */
        0xc000025e, /* STATUS_PLUGPLAY_NO_DEVICE */
    };
    const DWORD error = GetLastError();
    const uint32_t *expected = plan_part(step, PLAN_STATUSES);
    const size_t count = step->parts[PLAN_STATUSES].size / sizeof(*expected);

    for (size_t i = 0; i < count + COUNT_OF(usual); i++) {
        const uint32_t status = i < count ? expected[i] : usual[i - count];

        if (RtlNtStatusToDosError((NTSTATUS)status) == error) {
            return status;
        }
    }
    return WIN32_FACILITY | error;
}

static bool write_file(const wchar_t *path, const struct plan_step *step)
{
    HANDLE file = CreateFileW(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);

    if (file == INVALID_HANDLE_VALUE) {
        return false;
    }
    const bool is_written = WriteFile(file, plan_part(step, PLAN_INPUT),
                                      step->parts[PLAN_INPUT].size, &(DWORD){0}, NULL);
    const DWORD error = GetLastError();

    CloseHandle(file);
    SetLastError(error);
    return is_written;
}

/* The payload leaves out the files that Windows has. A copy from a CD is read-only at first. */
uint32_t add_file(const struct plan_step *step, struct plan_answer *answer)
{
    const wchar_t *source =
        step->operands.file != PLAN_NONE ? payload_path(step->operands.file) : NULL;
    wchar_t path[PATH_LENGTH];

    PRINT_WIDE_TO(path, L"C:%ls", (const wchar_t *)plan_part(step, PLAN_NAME));
    for (wchar_t *slash = path; (slash = wcschr(slash + 1, L'\\')) != NULL; *slash = L'\\') {
        *slash = L'\0';
        CreateDirectoryW(path, NULL);
    }
    if (source && GetFileAttributesW(source) == INVALID_FILE_ATTRIBUTES) {
        return 0;
    }
    const bool is_written =
        source ? CopyFileW(source, path, FALSE) && SetFileAttributesW(path, FILE_ATTRIBUTE_NORMAL)
               : write_file(path, step);

    return is_written ? 0 : last_status(step);
}

/* It makes the keys that lead to it, too. */
uint32_t fill_key(const struct plan_step *step, struct plan_answer *answer)
{
    const wchar_t *path = plan_part(step, PLAN_NAME);
    UNICODE_STRING name = {.Buffer = (PWSTR)path};
    OBJECT_ATTRIBUTES attributes = {sizeof(attributes), .ObjectName = &name,
                                    .Attributes = OBJ_CASE_INSENSITIVE};
    NTSTATUS status = 0;
    HANDLE key = NULL;

    for (const wchar_t *end = path; *end != L'\0';) {
        end += 1 + wcscspn(end + 1, L"\\");
        name.Length = name.MaximumLength = (USHORT)((end - path) * sizeof(*path));
        CloseHandle(key);
        key = NULL;
        status = NtCreateKey(&key, KEY_WRITE, &attributes, 0, NULL, 0, NULL);
    }
    if (status >= 0 && step->operation == PLAN_SET_VALUE) {
        RtlInitUnicodeString(&name, plan_part(step, PLAN_DETAIL));
        status = NtSetValueKey(key, &name, 0, step->operands.value_type,
                               plan_part(step, PLAN_INPUT), step->parts[PLAN_INPUT].size);
    }
    CloseHandle(key);
    return (uint32_t)status;
}
