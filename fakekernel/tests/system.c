/*
 * What the system says about itself. The offsets are those of winternl.h and Microsoft's ntddk.h.
 */
#include "fakekernel/tests/objects.h"

#include "cores/ports/nt/ddk/modules.h"

#define BY_ARCH(x86, x64)      (sizeof(void *) == 4 ? (x86) : (x64))
#define AT(type, base, offset) (*(type *)((char *)(base) + (offset)))

static ULONG64 buffer[1024];

static ULONG query(ULONG class)
{
    ULONG size;

    assert_success(ZwQuerySystemInformation(class, buffer, sizeof(buffer), &size));
    return size;
}

static void the_machine_is_described(void **state)
{
    const ULONG processors = KeQueryActiveProcessorCount(NULL);
    ULONG size;

    assert_int_equal(query(0), BY_ARCH(44, 64));
    assert_int_equal(AT(ULONG, buffer, 8), PAGE_SIZE);
    assert_int_equal(AT(CCHAR, buffer, BY_ARCH(40, 56)), processors);
    assert_int_equal(query(1), 12);
    assert_int_equal(AT(USHORT, buffer, 0), BY_ARCH(0, 9));
    assert_int_equal(query(3), 48);
    assert_true(buffer[0] != 0 && buffer[0] <= buffer[1]);
    assert_int_equal(query(35), 2);
    assert_int_equal(ZwQuerySystemInformation(0, buffer, 4, &size), STATUS_INFO_LENGTH_MISMATCH);
    assert_int_equal(ZwQuerySystemInformation(999, buffer, 4, &size), STATUS_INVALID_INFO_CLASS);

    assert_int_equal(AT(ULONG, SharedUserData, 0x260), 19041);
    assert_int_equal(AT(ULONG, SharedUserData, 0x2c4), 1);
    assert_int_equal(AT(ULONG, SharedUserData, 0x3c0), processors);
    assert_true(ExIsProcessorFeaturePresent(PF_RDTSC_INSTRUCTION_AVAILABLE));
    assert_false(ExIsProcessorFeaturePresent(PF_ALPHA_BYTE_INSTRUCTIONS));
    assert_false(ExIsProcessorFeaturePresent(MAXULONG));
}

static void the_process_list_holds_this_thread(void **state)
{
    BOOLEAN found = FALSE;
    ULONG size;

    assert_int_equal(ZwQuerySystemInformation(5, NULL, 0, &size), STATUS_INFO_LENGTH_MISMATCH);
    assert_int_equal(query(5), size);
    char *system = (char *)buffer + AT(ULONG, buffer, 0);
    assert_text(&AT(UNICODE_STRING, system, 0x38), L"System");
    assert_ptr_equal(AT(HANDLE, system, BY_ARCH(0x44, 0x50)), PsGetCurrentProcessId());
    for (size_t i = 0; i < AT(ULONG, system, 4); i++) {
        found |= AT(HANDLE, system, BY_ARCH(0xb8 + 0x24 + i * 0x40, 0x100 + 0x30 + i * 0x50)) ==
                 PsGetCurrentThreadId();
    }
    assert_true(found);
}

static void the_module_list_runs_from_the_kernel_to_this_driver(void **state)
{
    const SYSTEM_MODULES *list = (void *)buffer;
    const ULONG size = query(SystemModuleInformation);

    assert_int_equal(size, offsetof(SYSTEM_MODULES, Modules[list->Count]));
    assert_string_equal(list->Modules[0].Path + list->Modules[0].NameOffset, "ntoskrnl.exe");
    assert_ptr_equal(list->Modules[list->Count - 1].Base, test_driver->DriverStart);
}

static BOOLEAN version_is(UCHAR condition, ULONG major, ULONG minor, USHORT service_pack)
{
    RTL_OSVERSIONINFOEXW wanted = {
        .dwMajorVersion = major, .dwMinorVersion = minor, .wServicePackMajor = service_pack};
    ULONGLONG conditions = VerSetConditionMask(0, VER_MAJORVERSION, condition);

    conditions = VerSetConditionMask(conditions, VER_MINORVERSION, condition);
    conditions = VerSetConditionMask(conditions, VER_SERVICEPACKMAJOR, condition);
    return NT_SUCCESS(RtlVerifyVersionInfo(
        &wanted, VER_MAJORVERSION | VER_MINORVERSION | VER_SERVICEPACKMAJOR, conditions));
}

static void versions_compare_as_one_number(void **state)
{
    assert_true(version_is(VER_GREATER_EQUAL, 6, 1, 1));
    assert_true(version_is(VER_EQUAL, 10, 0, 0));
    assert_false(version_is(VER_GREATER, 10, 0, 0));
    assert_false(version_is(VER_GREATER_EQUAL, 10, 0, 1));
    assert_true(version_is(VER_LESS, 10, 1, 0));
    assert_int_equal(VerSetConditionMask(0, VER_BUILDNUMBER, VER_LESS), VER_LESS << 6);
}

static void identifiers_do_not_repeat(void **state)
{
    UUID uuids[2];
    LUID luids[2];

    for (int i = 0; i < 2; i++) {
        assert_success(ExUuidCreate(&uuids[i]));
        assert_success(ZwAllocateLocallyUniqueId(&luids[i]));
    }
    assert_false(RtlEqualMemory(&uuids[0], &uuids[1], sizeof(UUID)));
    assert_true(uuids[0].Data3 >> 12 == 1 && uuids[0].Data4[0] >> 6 == 2);
    assert_false(RtlEqualLuid(&luids[0], &luids[1]));
}

static ULONG code_of(void(NTAPI *raise)(void))
{
    __try {
        raise();
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return GetExceptionCode();
    }
    return 0;
}

static void the_standard_exceptions_can_be_raised(void **state)
{
    assert_int_equal(code_of(ExRaiseAccessViolation), (ULONG)STATUS_ACCESS_VIOLATION);
    assert_int_equal(code_of(ExRaiseDatatypeMisalignment), (ULONG)STATUS_DATATYPE_MISALIGNMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_machine_is_described),
        cmocka_unit_test(the_process_list_holds_this_thread),
        cmocka_unit_test(the_module_list_runs_from_the_kernel_to_this_driver),
        cmocka_unit_test(versions_compare_as_one_number),
        cmocka_unit_test(identifiers_do_not_repeat),
        cmocka_unit_test(the_standard_exceptions_can_be_raised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
