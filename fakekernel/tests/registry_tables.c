/* RtlQueryRegistryValues and its kin. */
#include "fakekernel/tests/registry.h"

#define DIRECT       RTL_QUERY_REGISTRY_DIRECT
#define TYPECHECK    0x100
#define EXPECT(type) ((ULONG)(type) << 24)
#define WRITE(path, name, type, text)                                                              \
    assert_success(                                                                                \
        RtlWriteRegistryValue(RTL_REGISTRY_SERVICES, path, name, type, text, sizeof(text)))
#define QUERY(...)                                                                                 \
    (seen[0] = 0,                                                                                  \
     RtlQueryRegistryValues(RTL_REGISTRY_SERVICES, L"Tables",                                      \
                            (RTL_QUERY_REGISTRY_TABLE[]){__VA_ARGS__, {0}}, seen, NULL))

NTSYSAPI int __cdecl sprintf(char *buffer, const char *format, ...);

static char seen[256];

static NTSTATUS NTAPI note(PWSTR name, ULONG type, void *data, ULONG size, void *context,
                           void *result)
{
    sprintf((char *)context + strlen(context), "%ws:%lu:%lu:%ws ", name ? name : L"", type, size,
            type == REG_SZ || type == REG_EXPAND_SZ ? data : L"");
    return (NTSTATUS)(LONG_PTR)result;
}

static void values_are_written(void **state)
{
    ULONG number[] = {7};

    assert_success(RtlCreateRegistryKey(RTL_REGISTRY_SERVICES, L"Tables"));
    WRITE(L"Tables", L"Number", REG_DWORD, number);
    WRITE(L"Tables", L"Text", REG_SZ, L"abc");
    WRITE(L"Tables", L"Path", REG_EXPAND_SZ, L"%systemroot%\\%x%");
    WRITE(L"Tables", L"List", REG_MULTI_SZ, L"a\0bc\0");
    WRITE(L"Tables", L"Bytes", REG_BINARY, "1234567");
    WRITE(L"Tables\\Sub", L"One", REG_SZ, L"1");
    WRITE(L"Tables\\Sub", L"Two", REG_SZ, L"2");
    WRITE(L"Tables\\Sub", L"Gone", REG_SZ, L"3");
    assert_success(RtlDeleteRegistryValue(RTL_REGISTRY_SERVICES, L"Tables\\Sub", L"Gone"));
}

static void values_go_straight_to_their_places(void **state)
{
    WCHAR buffer[4];
    UNICODE_STRING fixed = {0, sizeof(buffer), buffer};
    UNICODE_STRING allocated = {0};
    LONG bare[2] = {-8};
    LONG headed[4] = {16};
    ULONG numbers[3] = {0, 0, 5};

    assert_success(QUERY({.Flags = DIRECT | TYPECHECK, L"Number", &numbers[0], EXPECT(REG_DWORD)},
                         {.Flags = DIRECT | RTL_QUERY_REGISTRY_REQUIRED,
                          L"None",
                          &numbers[1],
                          REG_DWORD,
                          &(ULONG){9},
                          4},
                         {.Flags = DIRECT, L"None", &numbers[2]},
                         {.Flags = DIRECT, L"Text", &fixed}, {.Flags = DIRECT, L"Path", &allocated},
                         {.Flags = DIRECT, L"Bytes", bare}, {.Flags = DIRECT, L"Bytes", headed}));
    assert_memory_equal(numbers, ((ULONG[]){7, 9, 5}), sizeof(numbers));
    assert_text(&fixed, L"abc");
    assert_text(&allocated, L"C:\\Windows\\%x%");
    RtlFreeUnicodeString(&allocated);
    assert_string_equal((char *)bare, "1234567");
    assert_true(headed[0] == 8 && headed[1] == REG_BINARY);
    assert_string_equal((char *)&headed[2], "1234567");

    fixed.MaximumLength -= sizeof(WCHAR);
    assert_int_equal(QUERY({.Flags = DIRECT, L"Text", &fixed}), STATUS_BUFFER_TOO_SMALL);
    assert_int_equal(QUERY({.Flags = DIRECT, L"Bytes", &(LONG){15}}), STATUS_BUFFER_TOO_SMALL);
}

static void a_routine_gets_text_prepared_unless_it_declines(void **state)
{
    assert_success(QUERY({note, .Name = L"List"},
                         {note, RTL_QUERY_REGISTRY_NOEXPAND, .Name = L"List"},
                         {note, RTL_QUERY_REGISTRY_NOEXPAND, .Name = L"Path"},
                         {note, 0, L"None", NULL, REG_MULTI_SZ, L"x\0y\0", 0},
                         {note, .Flags = RTL_QUERY_REGISTRY_NOVALUE}));
    assert_string_equal(seen, "List:1:4:a List:1:6:bc List:7:12: Path:2:34:%systemroot%\\%x% "
                              "None:1:4:x None:1:4:y :0:0: ");
}

static void a_table_moves_between_keys_and_can_delete(void **state)
{
    assert_success(QUERY({.Flags = RTL_QUERY_REGISTRY_SUBKEY, L"Sub"},
                         {note, .Flags = RTL_QUERY_REGISTRY_DELETE},
                         {note, RTL_QUERY_REGISTRY_TOPKEY, .Name = L"Text"}));
    assert_string_equal(seen, "One:1:4:1 Two:1:4:2 Text:1:8:abc ");
    assert_int_equal(
        QUERY({note, RTL_QUERY_REGISTRY_SUBKEY | RTL_QUERY_REGISTRY_REQUIRED, .Name = L"Sub"}),
        STATUS_OBJECT_NAME_NOT_FOUND);
}

static void the_first_error_ends_a_table(void **state)
{
    ULONG number = 0;

    assert_int_equal(QUERY({note, .Name = L"Text", (void *)STATUS_BUFFER_TOO_SMALL},
                           {note, .Name = L"Text", (void *)STATUS_CANCELLED},
                           {note, .Name = L"Text"}),
                     STATUS_CANCELLED);
    assert_string_equal(seen, "Text:1:8:abc Text:1:8:abc ");
    assert_int_equal(QUERY({.Flags = DIRECT | TYPECHECK, L"Text", &number, EXPECT(REG_DWORD)}),
                     STATUS_OBJECT_TYPE_MISMATCH);
    assert_int_equal(QUERY({note, RTL_QUERY_REGISTRY_REQUIRED, .Name = L"None"}),
                     STATUS_OBJECT_NAME_NOT_FOUND);
    assert_int_equal(QUERY({note, .Flags = DIRECT, L"Number", &number}), STATUS_INVALID_PARAMETER);
    assert_int_equal(number, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_written),
        cmocka_unit_test(values_go_straight_to_their_places),
        cmocka_unit_test(a_routine_gets_text_prepared_unless_it_declines),
        cmocka_unit_test(a_table_moves_between_keys_and_can_delete),
        cmocka_unit_test(the_first_error_ends_a_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
