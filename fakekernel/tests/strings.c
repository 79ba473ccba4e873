/* Formatting, counted strings, C strings and bitmaps. */
#include "fixtures/cmocka/driver.h"

/* The C library's header would bring its own inline versions. */
__declspec(dllimport) int _snprintf(char *buffer, size_t size, const char *format, ...);
__declspec(dllimport) int _snwprintf(WCHAR *buffer, size_t size, const WCHAR *format, ...);

#define IS_X64 (sizeof(void *) == 8)

static char text[128];
static int (*volatile print)(char *, size_t, const char *, ...) = _snprintf;

#define assert_prints(expected, ...)                                                               \
    (print(text, sizeof(text), __VA_ARGS__), assert_string_equal(text, expected))

static void numbers_print_as_in_microsofts_c_library(void **state)
{
    assert_prints("-5 4294967291 ff FF 17", "%d %u %x %X %o", -5, -5, 255, 255, 15);
    assert_prints("[   7] [7   ] [0007] [ 007] [+7] [-007]",
                  "[%4d] [%-4d] [%04d] [%4.3d] [%+d] [%04d]", 7, 7, 7, 7, 7, -7);
    assert_prints("0x1f 0 010 []", "%#x %#x %#o [%.0d]", 31, 0, 8, 0);
    assert_prints("123456789abc 123456789abc 56789abc", "%llx %I64x %lx", 0x123456789abcLL,
                  0x123456789abcLL, 0x123456789abcLL);
    assert_prints(IS_X64 ? "18446744073709551615" : "4294967295", "%zu", SIZE_MAX);
    assert_prints("-1 ff 1", "%jd %tx %d", -1LL, (ptrdiff_t)255, 1);
    assert_prints("-1 65535 -9223372036854775808", "%hhd %hu %lld", 255, -1, INT64_MIN);
    assert_prints(IS_X64 ? "0000000000001234 100%" : "00001234 100%", "%p 100%%", (void *)0x1234);
    assert_prints("[ab  ] [  1]", "[%*s] [%*d]", -4, "ab", 3, 1);
}

static void strings_of_every_kind_print(void **state)
{
    const UNICODE_STRING wide = {4, 8, L"wxyz"};
    const ANSI_STRING narrow = {2, 4, "abcd"};
    WCHAR buffer[16];

    assert_prints("wx ab wide wide na c d", "%wZ %Z %ws %S %.2s %c %C", &wide, &narrow, L"wide",
                  L"wide", "narrow", 'c', L'd');
    assert_prints("(null) (null)", "%s %wZ", NULL, NULL);
    assert_int_equal(_snwprintf(buffer, 16, L"%s %hs", L"a", "b"), 3);
    assert_memory_equal(buffer, L"a b", sizeof(L"a b"));

    RtlFillMemory(text, 8, '#');
    assert_int_equal(print(text, 3, "abc"), 3);
    assert_int_equal(print(text, 3, "defg"), -1);
    assert_memory_equal(text, "def#", 4);
    assert_int_equal(DbgPrint("%s", (const char *)8), (ULONG)STATUS_ACCESS_VIOLATION);
}

static void counted_strings_keep_to_their_room(void **state)
{
    const UNICODE_STRING upper = RTL_CONSTANT_STRING(L"AB\u00c9");
    WCHAR buffer[4];
    UNICODE_STRING string = {0, sizeof(buffer), buffer};
    UNICODE_STRING copy;
    ANSI_STRING narrow;

    assert_success(RtlAppendUnicodeToString(&string, L"ab\u00e9"));
    assert_int_equal(RtlAppendUnicodeToString(&string, L"de"), STATUS_BUFFER_TOO_SMALL);
    assert_true(RtlEqualUnicodeString(&string, &upper, TRUE));
    assert_true(RtlCompareUnicodeString(&string, &upper, FALSE) > 0);
    assert_success(RtlUnicodeStringToAnsiString(&narrow, &string, TRUE));
    assert_string_equal(narrow.Buffer, "ab\xe9");
    assert_success(RtlAnsiStringToUnicodeString(&copy, &narrow, TRUE));
    assert_true(RtlPrefixUnicodeString(&copy, &string, FALSE) && copy.Length == 6);
    RtlFreeAnsiString(&narrow);
    RtlFreeUnicodeString(&copy);
}

static void c_strings_work(void **state)
{
    static const WCHAR path[] = L"a\\b\\c";

    strncpy(text, "hello", sizeof(text));
    strncat(text, " world!", 6);
    assert_ptr_equal(strstr(text, "wor"), text + 6);
    assert_ptr_equal(wcsrchr(path, L'\\'), path + 3);
    assert_true(_stricmp(text, "HELLO WORLD") == 0 && _wcsnicmp(path, L"A\\X", 3) < 0);
    RtlMoveMemory(text + 1, text, 5);
    assert_string_equal(text, "hhelloworld");
}

static void bitmaps_find_runs_across_words_and_before_the_hint(void **state)
{
    ULONG words[3];
    RTL_BITMAP bitmap;

    RtlInitializeBitMap(&bitmap, words, 70);
    RtlClearAllBits(&bitmap);
    RtlSetBits(&bitmap, 3, 27);
    assert_int_equal(RtlFindClearBitsAndSet(&bitmap, 38, 0), 30);
    assert_true(RtlAreBitsSet(&bitmap, 3, 65) && RtlAreBitsClear(&bitmap, 68, 2));
    assert_int_equal(RtlFindClearBits(&bitmap, 3, 50), 0);
    assert_int_equal(RtlFindClearBits(&bitmap, 4, 0), MAXULONG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_print_as_in_microsofts_c_library),
        cmocka_unit_test(strings_of_every_kind_print),
        cmocka_unit_test(counted_strings_keep_to_their_room),
        cmocka_unit_test(c_strings_work),
        cmocka_unit_test(bitmaps_find_runs_across_words_and_before_the_hint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
