/* Sections and their views. */
#include "fakekernel/tests/memory.h"

NTSYSAPI NTSTATUS NTAPI ZwQuerySection(HANDLE, ULONG, PVOID, SIZE_T, PSIZE_T);
NTSYSAPI NTSTATUS NTAPI ZwExtendSection(HANDLE, PLARGE_INTEGER);

#define GRANULE 0x10000
#define DATA    L"\\??\\C:\\Temp\\mapped.bin"

struct section_basics {
    PVOID base;
    ULONG attributes;
    LARGE_INTEGER size;
};

static HANDLE section;
static PVOID view;
static SIZE_T view_size;

static NTSTATUS create(PCWSTR name, LONGLONG size, ULONG protection, ULONG attributes, HANDLE file)
{
    return ZwCreateSection(&section, SECTION_ALL_ACCESS, name_object(name, NULL), AT(size),
                           protection, attributes, file);
}

static NTSTATUS try_map(LONGLONG offset, SIZE_T size, ULONG protection)
{
    view = NULL;
    view_size = size;
    return ZwMapViewOfSection(section, SELF, &view, 0, 0, AT(offset), &view_size, ViewUnmap, 0,
                              protection);
}

static PUCHAR map(LONGLONG offset, ULONG protection)
{
    assert_true(NT_SUCCESS(try_map(offset, 0, protection)));
    return view;
}

static void unmap(PVOID address)
{
    assert_success(ZwUnmapViewOfSection(SELF, address));
}

static struct section_basics basics(void)
{
    struct section_basics result;

    assert_success(ZwQuerySection(section, 0, &result, sizeof(result), NULL));
    return result;
}

static void views_of_a_named_section_share_its_pages(void **state)
{
    PCWSTR name = L"\\BaseNamedObjects\\Shared";

    assert_success(create(name, GRANULE + 1, PAGE_READWRITE, SEC_COMMIT, NULL));
    assert_int_equal(basics().size.QuadPart, GRANULE + PAGE_SIZE);
    PUCHAR whole = map(0, PAGE_READWRITE);
    HANDLE first = section;

    assert_success(ZwOpenSection(&section, SECTION_MAP_READ, name_object(name, NULL)));
    PUCHAR tail = map(GRANULE, PAGE_READONLY);
    ZwClose(first);
    ZwClose(section);

    whole[GRANULE + 1] = 4;
    unmap(whole + 5);
    assert_true(view_size == PAGE_SIZE && tail[1] == 4 && query(tail).type == MEM_MAPPED);
    assert_int_equal(protect(tail, 1, PAGE_READWRITE), STATUS_SECTION_PROTECTION);
    unmap(tail);
    assert_int_equal(ZwUnmapViewOfSection(SELF, tail), STATUS_NOT_MAPPED_VIEW);
}

static void a_copying_view_keeps_its_writes_to_itself(void **state)
{
    assert_success(create(NULL, 2LL * PAGE_SIZE, PAGE_READWRITE, SEC_COMMIT, NULL));
    volatile UCHAR *shared = map(0, PAGE_READWRITE);
    volatile UCHAR *copy = map(0, PAGE_WRITECOPY);

    shared[0] = 1;
    copy[1] = 2;
    shared[0] = shared[PAGE_SIZE] = 3;
    assert_true(copy[0] == 1 && shared[1] == 0 && copy[PAGE_SIZE] == 3);
    assert_int_equal(query((PVOID)copy).protection, PAGE_READWRITE);

    assert_success(protect((PUCHAR)copy + PAGE_SIZE, 1, PAGE_READWRITE));
    assert_int_equal(query((PUCHAR)copy + PAGE_SIZE).protection, PAGE_WRITECOPY);
    unmap((PVOID)shared);
    unmap((PVOID)copy);
    ZwClose(section);
}

static void committing_in_one_view_shows_in_the_others(void **state)
{
    assert_success(create(NULL, GRANULE, PAGE_READWRITE, SEC_RESERVE, NULL));
    PUCHAR first = map(0, PAGE_READWRITE);
    PUCHAR second = map(0, PAGE_READONLY);

    allocate(first + PAGE_SIZE, 1, MEM_COMMIT, PAGE_READWRITE)[0] = 6;
    assert_int_equal(second[PAGE_SIZE], 6);
    assert_int_equal(touch(second, READ), STATUS_ACCESS_VIOLATION);
    unmap(first);
    unmap(second);
    ZwClose(section);
}

static void a_view_in_system_space_is_pageable(void **state)
{
    PVOID object;
    PUCHAR system = NULL;
    SIZE_T size = 0;

    assert_success(create(NULL, 1, PAGE_READWRITE, SEC_COMMIT, NULL));
    assert_success(ObReferenceObjectByHandle(section, 0, NULL, KernelMode, &object, NULL));
    assert_success(MmMapViewInSystemSpace(object, (PVOID *)&system, &size));
    ObDereferenceObject(object);
    *map(0, PAGE_READWRITE) = 8;
    assert_true(system >= (PUCHAR)MmSystemRangeStart && *system == 8);
    assert_false(is_valid_at_dispatch_level(system));
    assert_int_equal(ZwUnmapViewOfSection(SELF, system), STATUS_NOT_MAPPED_VIEW);
    assert_success(MmUnmapViewInSystemSpace(system));
    unmap(view);
    ZwClose(section);
}

static void bad_requests_get_their_status(void **state)
{
    assert_int_equal(create(NULL, 0, PAGE_READWRITE, SEC_COMMIT, NULL), STATUS_INVALID_PARAMETER_4);
    assert_int_equal(create(NULL, 1, PAGE_READWRITE, 0, NULL), STATUS_INVALID_PARAMETER_6);
    assert_int_equal(create(NULL, -1, PAGE_READWRITE, SEC_COMMIT, NULL), STATUS_SECTION_TOO_BIG);
    assert_int_equal(create(NULL, 1 << 30, PAGE_READWRITE, SEC_COMMIT, NULL),
                     STATUS_COMMITMENT_LIMIT);

    assert_success(create(NULL, GRANULE, PAGE_READONLY, SEC_COMMIT, NULL));
    assert_int_equal(try_map(0, 0, PAGE_READWRITE), STATUS_SECTION_PROTECTION);
    assert_int_equal(try_map(PAGE_SIZE, 0, PAGE_READONLY), STATUS_MAPPED_ALIGNMENT);
    assert_int_equal(try_map(0, GRANULE + 1, PAGE_READONLY), STATUS_INVALID_VIEW_SIZE);
    assert_int_equal(ZwExtendSection(section, AT(2LL * GRANULE)), STATUS_SECTION_NOT_EXTENDED);
    ZwClose(section);
}

static void a_file_and_its_views_agree(void **state)
{
    HANDLE file = OPEN(DATA, FILE_CREATE, .options = SYNCHRONOUS | FILE_DELETE_ON_CLOSE);
    CHAR text[8] = "";

    assert_int_equal(create(NULL, 0, PAGE_READWRITE, SEC_COMMIT, file),
                     STATUS_MAPPED_FILE_SIZE_ZERO);
    assert_success(write_at(file, AT(0), "hello"));
    assert_int_equal(create(NULL, 6, PAGE_READONLY, SEC_COMMIT, file), STATUS_SECTION_TOO_BIG);
    assert_int_equal(create(NULL, 0, PAGE_READONLY, SEC_IMAGE, file), STATUS_INVALID_IMAGE_NOT_MZ);
    assert_success(create(NULL, 0, PAGE_READWRITE, SEC_COMMIT, file));
    assert_true(basics().attributes == SEC_FILE && basics().size.QuadPart == 5);

    PCHAR mapped = (PCHAR)map(0, PAGE_READWRITE);
    mapped[0] = 'j';
    assert_success(write_at(file, AT(4), "y"));
    assert_string_equal(mapped, "jelly");
    assert_success(read_at(file, AT(0), text, sizeof(text)));
    assert_string_equal(text, "jelly");
    unmap(mapped);

    /* What is written after an extension is in the file once the section has gone. */
    assert_success(ZwExtendSection(section, AT(GRANULE + 2)));
    RtlCopyMemory(map(GRANULE, PAGE_READWRITE), "end", 3);
    unmap(view);
    ZwClose(section);
    assert_success(read_at(file, AT(GRANULE), text, sizeof(text)));
    assert_true(io_status.Information == 2 && text[0] == 'e' && text[1] == 'n');
    ZwClose(file);
}

static void a_view_leads_back_to_its_file(void **state)
{
    HANDLE file = OPEN(DATA, FILE_CREATE, .options = SYNCHRONOUS | FILE_DELETE_ON_CLOSE);
    struct {
        UNICODE_STRING name;
        WCHAR room[64];
    } answer;
    SIZE_T size = 0;
    PFILE_OBJECT object;

    assert_success(ObReferenceObjectByHandle(file, 0, NULL, KernelMode, (PVOID *)&object, NULL));
    assert_success(create(NULL, 100, PAGE_READWRITE, SEC_COMMIT, file));
    assert_false(MmDoesFileHaveUserWritableReferences(object->SectionObjectPointer));
    *map(0, PAGE_READWRITE) = 1;
    assert_true(MmDoesFileHaveUserWritableReferences(object->SectionObjectPointer));
    ObDereferenceObject(object);
    assert_success(ZwFlushVirtualMemory(SELF, &view, &size, &io_status));
    assert_int_equal(size, PAGE_SIZE);
    assert_success(ZwQueryVirtualMemory(SELF, view, 2, &answer, sizeof(answer), NULL));
    assert_non_null(wcsstr(answer.name.Buffer, L"\\Temp\\mapped.bin"));
    assert_int_equal(ZwQueryVirtualMemory(SELF, view, 2, &answer, 20, &size),
                     STATUS_BUFFER_OVERFLOW);
    assert_int_equal(size, sizeof(answer.name) + answer.name.Length + sizeof(WCHAR));
    unmap(view);
    assert_int_equal(ZwFlushVirtualMemory(SELF, &view, &size, &io_status), STATUS_NOT_MAPPED_VIEW);
    ZwClose(section);
    ZwClose(file);
}

static PVOID const own_address = (PVOID)&own_address;

/* The image is this driver's own file. */
static void an_image_is_relocated_and_protected(void **state)
{
    HANDLE file = OPEN(L"\\SystemRoot\\system32\\drivers\\sections.sys", FILE_OPEN,
                       FILE_GENERIC_READ | FILE_EXECUTE, SHARE_ALL);
    const SIZE_T code = (SIZE_T)((PUCHAR)main - (PUCHAR)test_driver->DriverStart);
    const SIZE_T data = (SIZE_T)((PUCHAR)&section - (PUCHAR)test_driver->DriverStart);
    const SIZE_T pointer = (SIZE_T)((PUCHAR)own_address - (PUCHAR)test_driver->DriverStart);

    assert_success(create(NULL, 0, PAGE_EXECUTE, SEC_IMAGE, file));
    assert_success(try_map(0, 0, PAGE_READONLY));
    PUCHAR first = view;
    assert_int_equal(try_map(0, 0, PAGE_READONLY), STATUS_IMAGE_NOT_AT_BASE);
    PUCHAR second = view;

    assert_int_equal(view_size, test_driver->DriverSize);
    assert_ptr_equal(*(PVOID *)(first + pointer), first + pointer);
    assert_ptr_equal(*(PVOID *)(second + pointer), second + pointer);
    assert_true(query(second).type == MEM_IMAGE && query(second).protection == PAGE_READONLY);
    assert_int_equal(query(second + code).protection, PAGE_EXECUTE_READ);
    assert_int_equal(query(first + data).protection, PAGE_WRITECOPY);
    first[data] = 1;
    assert_int_equal(second[data], 0);
    unmap(first);
    unmap(second);
    ZwClose(section);
    ZwClose(file);
}

static void physical_memory_is_a_section(void **state)
{
    static UCHAR marker = 0x42;
    const LONGLONG address = MmGetPhysicalAddress(&marker).QuadPart;

    assert_success(
        ZwOpenSection(&section, SECTION_MAP_READ, name_object(L"\\Device\\PhysicalMemory", NULL)));
    assert_success(try_map(address, 1, PAGE_READONLY));
    assert_int_equal(((PUCHAR)view)[BYTE_OFFSET(address)], 0x42);
    unmap(view);
    ZwClose(section);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_of_a_named_section_share_its_pages),
        cmocka_unit_test(a_copying_view_keeps_its_writes_to_itself),
        cmocka_unit_test(committing_in_one_view_shows_in_the_others),
        cmocka_unit_test(a_view_in_system_space_is_pageable),
        cmocka_unit_test(bad_requests_get_their_status),
        cmocka_unit_test(a_file_and_its_views_agree),
        cmocka_unit_test(a_view_leads_back_to_its_file),
        cmocka_unit_test(an_image_is_relocated_and_protected),
        cmocka_unit_test(physical_memory_is_a_section),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
