/* The run-time library, in what the conformance driver cannot import or Wine cannot confirm. */
#include "fixtures/cmocka/driver.h"

#include <ntifs.h>
#include <ntimage.h>

NTSYSAPI BOOLEAN NTAPI RtlSuffixUnicodeString(PCUNICODE_STRING, PCUNICODE_STRING, BOOLEAN);
NTSYSAPI NTSTATUS NTAPI RtlImageNtHeaderEx(ULONG, void *, ULONG64, IMAGE_NT_HEADERS **);
NTSYSAPI void *NTAPI RtlFindExportedRoutineByName(void *, const char *);
NTSYSAPI WCHAR *NTAPI RtlEthernetAddressToStringW(const void *, WCHAR *);
NTSYSAPI NTSTATUS NTAPI RtlIpv6StringToAddressW(const WCHAR *, const WCHAR **, void *);

#define STRING_OF(text) (&(UNICODE_STRING)RTL_CONSTANT_STRING(text))

static void case_changes_undo_each_other(void **state)
{
    ULONG pairs = 0;

    for (WCHAR character = 0; character < 0x500; character++) {
        const WCHAR capital = RtlUpcaseUnicodeChar(character);

        if (capital != character) {
            assert_int_equal(RtlDowncaseUnicodeChar(capital), character);
            pairs++;
        }
    }
    assert_true(pairs > 200);
    assert_int_equal((UCHAR)RtlUpperChar('\xe9'), 0xc9);
    assert_int_equal((UCHAR)RtlUpperChar('\xff'), 0xff);
}

static void odd_strings_are_told_apart(void **state)
{
    UNICODE_STRING copy;

    assert_true(RtlSuffixUnicodeString(STRING_OF(L".SYS"), STRING_OF(L"a.sys"), TRUE));
    assert_false(RtlSuffixUnicodeString(STRING_OF(L"ba.sys"), STRING_OF(L"a.sys"), TRUE));
    assert_success(RtlValidateUnicodeString(0, NULL));
    assert_int_equal(RtlValidateUnicodeString(0, &(UNICODE_STRING){1, 2, L""}),
                     STATUS_INVALID_PARAMETER);
    assert_int_equal(RtlDuplicateUnicodeString(0, &(UNICODE_STRING){4, 2, L""}, &copy),
                     STATUS_INVALID_PARAMETER);
    assert_success(RtlUpcaseUnicodeString(&copy, STRING_OF(L""), TRUE));
    RtlFreeUnicodeString(&copy);
}

static void reading_stops_where_the_value_does(void **state)
{
    static const UCHAR ethernet[] = {0, 0x1b, 2, 3, 4, 0xff};
    const WCHAR *wide_end;
    USHORT address[8];
    WCHAR text[18];
    char *end;

    assert_true(_strtoui64("0xffffffffff!", &end, 0) == 0xffffffffff && *end == '!');
    assert_true(_strtoui64("18446744073709551616", NULL, 10) == UINT64_MAX);
    assert_true(_strtoui64("0x", &end, 16) == 0 && *end == 'x');
    assert_true(_strtoui64(" -", &end, 10) == 0 && *end == ' ');
    assert_success(RtlIpv6StringToAddressW(L"1::2/64", &wide_end, address));
    assert_true(*wide_end == L'/' && address[7] == 0x200);
    assert_ptr_equal(RtlEthernetAddressToStringW(ethernet, text), text + 17);
    assert_memory_equal(text, L"00-1B-02-03-04-FF", sizeof(text));
}

static void headers_must_lie_within_the_size(void **state)
{
    void *base = test_driver->DriverStart;
    const ULONG end =
        ((IMAGE_DOS_HEADER *)base)->e_lfanew + offsetof(IMAGE_NT_HEADERS, OptionalHeader);
    IMAGE_NT_HEADERS *headers;

    assert_success(RtlImageNtHeaderEx(0, base, end, &headers));
    assert_int_equal(RtlImageNtHeaderEx(0, base, end - 1, &headers), STATUS_INVALID_IMAGE_FORMAT);
    assert_null(headers);
    assert_int_equal(RtlImageNtHeaderEx(2, base, end, &headers), STATUS_INVALID_PARAMETER);
}

static void exports_are_found_by_name(void **state)
{
    void *routine = MmGetSystemRoutineAddress(STRING_OF(L"RtlSplay"));
    char *kernel = PAGE_ALIGN(routine);
    IMAGE_NT_HEADERS *headers;

    while (!NT_SUCCESS(RtlImageNtHeaderEx(0, kernel, PAGE_SIZE, &headers))) {
        kernel -= PAGE_SIZE;
    }
    assert_ptr_equal(RtlFindExportedRoutineByName(kernel, "RtlSplay"), routine);
    assert_null(RtlFindExportedRoutineByName(kernel, "rtlsplay"));
    assert_null(RtlFindExportedRoutineByName(test_driver->DriverStart, "RtlSplay"));
}

static void the_first_of_racing_initializers_wins(void **state)
{
    RTL_RUN_ONCE once = {0};
    void *context = NULL;

    assert_int_equal(RtlRunOnceBeginInitialize(&once, RTL_RUN_ONCE_CHECK_ONLY, NULL),
                     STATUS_UNSUCCESSFUL);
    assert_int_equal(RtlRunOnceBeginInitialize(&once, RTL_RUN_ONCE_ASYNC, NULL), STATUS_PENDING);
    assert_int_equal(RtlRunOnceBeginInitialize(&once, RTL_RUN_ONCE_ASYNC, NULL), STATUS_PENDING);
    assert_int_equal(RtlRunOnceBeginInitialize(&once, 0, NULL), STATUS_INVALID_PARAMETER);
    assert_success(RtlRunOnceComplete(&once, RTL_RUN_ONCE_ASYNC, &once));
    assert_int_equal(RtlRunOnceComplete(&once, RTL_RUN_ONCE_ASYNC, &context), STATUS_UNSUCCESSFUL);
    assert_success(RtlRunOnceBeginInitialize(&once, RTL_RUN_ONCE_CHECK_ONLY, &context));
    assert_ptr_equal(context, &once);
}

/* Drivers look these up, so as to load on old releases too. */
static void the_kernel_is_windows_10_without_a_service_pack(void **state)
{
    BOOLEAN(NTAPI * is_available)(ULONG) =
        MmGetSystemRoutineAddress(STRING_OF(L"RtlIsNtDdiVersionAvailable"));
    BOOLEAN(NTAPI * is_installed)(ULONG) =
        MmGetSystemRoutineAddress(STRING_OF(L"RtlIsServicePackVersionInstalled"));

    assert_true(is_available(NTDDI_WIN7) && is_available(NTDDI_WIN10_VB));
    assert_false(is_available(NTDDI_WIN10_VB + 1) || is_available(NTDDI_WINXPSP2));
    assert_true(is_installed(NTDDI_WIN10) && !is_installed(NTDDI_WINXPSP2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(case_changes_undo_each_other),
        cmocka_unit_test(odd_strings_are_told_apart),
        cmocka_unit_test(reading_stops_where_the_value_does),
        cmocka_unit_test(headers_must_lie_within_the_size),
        cmocka_unit_test(exports_are_found_by_name),
        cmocka_unit_test(the_first_of_racing_initializers_wins),
        cmocka_unit_test(the_kernel_is_windows_10_without_a_service_pack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
