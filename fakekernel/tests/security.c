/* SIDs, descriptors, tokens and access checks. */
#include "fakekernel/tests/registry.h"

NTSYSAPI NTSTATUS NTAPI RtlAddAccessDeniedAceEx(PACL, ULONG, ULONG, ACCESS_MASK, PSID);
NTKERNELAPI NTSTATUS NTAPI SeCaptureSecurityDescriptor(PVOID, KPROCESSOR_MODE, POOL_TYPE, BOOLEAN,
                                                       PVOID *);

static ULONG acl_buffer[32];
static ACL *const acl = (ACL *)acl_buffer;
static SECURITY_DESCRIPTOR descriptor;

static void start_descriptor(void)
{
    assert_success(RtlCreateAcl(acl, sizeof(acl_buffer), ACL_REVISION));
    assert_success(RtlCreateSecurityDescriptor(&descriptor, SECURITY_DESCRIPTOR_REVISION));
    assert_success(RtlSetDaclSecurityDescriptor(&descriptor, TRUE, acl, FALSE));
}

static void allow(PSID sid, ACCESS_MASK access, ULONG flags)
{
    assert_success(RtlAddAccessAllowedAceEx(acl, ACL_REVISION, flags, access, sid));
}

static void assert_sid(PSID sid, PCWSTR expected)
{
    UNICODE_STRING text;

    assert_success(RtlConvertSidToUnicodeString(&text, sid, TRUE));
    assert_int_equal(wcscmp(text.Buffer, expected), 0);
    RtlFreeUnicodeString(&text);
}

static void well_known_sids_have_their_numbers(void **state)
{
    ULONG sid[3];

    assert_sid(SeExports->SeWorldSid, L"S-1-1-0");
    assert_sid(SeExports->SeNtAuthoritySid, L"S-1-5");
    assert_sid(SeExports->SeAliasAdminsSid, L"S-1-5-32-544");
    assert_sid(SeExports->SeHighMandatorySid, L"S-1-16-12288");
    assert_int_equal(SeExports->SeDebugPrivilege.LowPart, 20);

    assert_success(RtlInitializeSid(sid, &(SID_IDENTIFIER_AUTHORITY){SECURITY_NT_AUTHORITY}, 1));
    *RtlSubAuthoritySid(sid, 0) = 18;
    assert_true(RtlEqualSid(sid, SeExports->SeLocalSystemSid));
    assert_true(RtlEqualPrefixSid(SeExports->SeAliasUsersSid, SeExports->SeAliasAdminsSid));
    assert_false(RtlEqualSid(SeExports->SeAliasUsersSid, SeExports->SeAliasAdminsSid));
    assert_int_equal(RtlCopySid(sizeof(sid), sid, SeExports->SeAliasUsersSid),
                     STATUS_BUFFER_TOO_SMALL);
}

static void an_acl_keeps_its_entries_in_order_and_in_bounds(void **state)
{
    ACCESS_ALLOWED_ACE *ace;
    ULONG copy[5];

    assert_success(RtlCreateAcl(acl, sizeof(ACL) + 2 * sizeof(copy), ACL_REVISION));
    allow(SeExports->SeWorldSid, 1, 0);
    assert_success(RtlGetAce(acl, 0, (void **)&ace));
    RtlCopyMemory(copy, ace, sizeof(copy));
    ((ACCESS_ALLOWED_ACE *)copy)->Mask = 2;
    assert_success(RtlAddAce(acl, ACL_REVISION, 0, copy, sizeof(copy)));
    assert_int_equal(ace->Mask, 2);
    assert_int_equal(RtlAddAccessAllowedAce(acl, ACL_REVISION, 4, SeExports->SeWorldSid),
                     STATUS_ALLOTTED_SPACE_EXCEEDED);
    assert_success(RtlDeleteAce(acl, 0));
    assert_int_equal(ace->Mask, 1);
    assert_int_equal(RtlGetAce(acl, 1, (void **)&ace), STATUS_INVALID_PARAMETER);
}

/* O:SYD:(A;;GA;;;WD), as [MS-DTYP] lays it out. */
static const ULONG packed[] = {
    0x80040001, 48,         0,          0,           20,                   /* the header */
    0x001c0002, 1,          0x00140000, GENERIC_ALL, 0x101, 0x01000000, 0, /* the DACL */
    0x101,      0x05000000, 18,                                            /* the owner */
};

static void a_descriptor_converts_both_ways(void **state)
{
    ULONG buffer[ARRAYSIZE(packed)];
    ULONG owner[3];
    ULONG sizes[5] = {0};
    BOOLEAN defaulted;
    PSID sid;

    start_descriptor();
    allow(SeExports->SeWorldSid, GENERIC_ALL, 0);
    acl->AclSize = 28;
    assert_success(RtlSetOwnerSecurityDescriptor(&descriptor, SeExports->SeLocalSystemSid, FALSE));
    assert_int_equal(RtlAbsoluteToSelfRelativeSD(&descriptor, NULL, sizes),
                     STATUS_BUFFER_TOO_SMALL);
    assert_int_equal(sizes[0], sizeof(packed));
    assert_success(RtlAbsoluteToSelfRelativeSD(&descriptor, buffer, sizes));
    assert_memory_equal(buffer, packed, sizeof(packed));
    assert_int_equal(RtlLengthSecurityDescriptor(buffer), sizeof(packed));
    assert_int_equal(RtlSetDaclSecurityDescriptor(buffer, TRUE, NULL, FALSE),
                     STATUS_INVALID_SECURITY_DESCR);

    for (int round = 0; round < 2; round++) {
        assert_int_equal(RtlSelfRelativeToAbsoluteSD(buffer, &descriptor, &sizes[0], acl, &sizes[1],
                                                     NULL, &sizes[2], owner, &sizes[3], NULL,
                                                     &sizes[4]),
                         round ? STATUS_SUCCESS : STATUS_BUFFER_TOO_SMALL);
    }
    assert_success(RtlGetOwnerSecurityDescriptor(&descriptor, &sid, &defaulted));
    assert_ptr_equal(sid, owner);
    assert_sid(owner, L"S-1-5-18");
}

/* The block ends at an unmapped page, so reading past it would stop the system. */
static void no_damage_leads_validation_out_of_bounds(void **state)
{
    const ULONG size = ALIGN_UP_BY(sizeof(packed), 16);
    UCHAR *block = ExAllocatePoolWithTag(NonPagedPool, size, TAG);
    UCHAR *copy = block + size - sizeof(packed);
    void *captured;
    ULONG valid = 0;

    for (ULONG bit = 0; bit < 8 * sizeof(packed); bit++) {
        RtlCopyMemory(copy, packed, sizeof(packed));
        copy[bit / 8] ^= 1 << bit % 8;
        valid += RtlValidRelativeSecurityDescriptor(copy, sizeof(packed), 0);
    }
    assert_in_range(valid, 32, 8 * sizeof(packed) - 128);
    assert_false(RtlValidRelativeSecurityDescriptor((void *)packed, sizeof(packed) - 1, 0));
    assert_false(RtlValidRelativeSecurityDescriptor((void *)packed, sizeof(packed),
                                                    GROUP_SECURITY_INFORMATION));

    RtlCopyMemory(copy, packed, sizeof(packed));
    assert_success(SeCaptureSecurityDescriptor(copy, KernelMode, PagedPool, TRUE, &captured));
    assert_memory_equal(captured, packed, sizeof(packed));
    ExFreePool(captured);
    ((ACL *)(copy + 20))->AceCount++;
    assert_int_equal(SeCaptureSecurityDescriptor(copy, KernelMode, PagedPool, TRUE, &captured),
                     STATUS_INVALID_ACL);
    ExFreePool(block);
}

/* The granted access, or the status. */
static LONG check(ACCESS_MASK desired, KPROCESSOR_MODE mode)
{
    GENERIC_MAPPING mapping = {1, 2, 4, 7};
    SECURITY_SUBJECT_CONTEXT subject;
    ACCESS_MASK granted;
    NTSTATUS status;

    SeCaptureSubjectContext(&subject);
    SeLockSubjectContext(&subject);
    const BOOLEAN allowed = SeAccessCheck(&descriptor, &subject, TRUE, desired, 0, NULL, &mapping,
                                          mode, &granted, &status);
    SeUnlockSubjectContext(&subject);
    SeReleaseSubjectContext(&subject);
    return allowed ? (LONG)granted : status;
}

static void the_first_entry_that_names_a_right_decides(void **state)
{
    start_descriptor();
    assert_int_equal(check(1, UserMode), STATUS_ACCESS_DENIED);
    assert_int_equal(check(1, KernelMode), 1);
    allow(SeExports->SeAliasGuestsSid, 7, 0);
    allow(SeExports->SeWorldSid, 7, INHERIT_ONLY_ACE);
    allow(SeExports->SeWorldSid, 1, 0);
    assert_success(RtlAddAccessDeniedAceEx(acl, ACL_REVISION, 0, 3, SeExports->SeLocalSystemSid));
    allow(SeExports->SeAliasAdminsSid, 7, 0);
    assert_int_equal(check(MAXIMUM_ALLOWED, UserMode), 5);
    assert_int_equal(check(3, UserMode), STATUS_ACCESS_DENIED);

    assert_success(RtlSetOwnerSecurityDescriptor(&descriptor, SeExports->SeAliasAdminsSid, FALSE));
    assert_int_equal(check(WRITE_DAC | 1, UserMode), WRITE_DAC | 1);
    assert_success(RtlSetDaclSecurityDescriptor(&descriptor, TRUE, NULL, FALSE));
    assert_int_equal(check(MAXIMUM_ALLOWED, UserMode), 7);
}

static NTSTATUS try_as_user(void *object, ACCESS_MASK access)
{
    HANDLE handle;
    const NTSTATUS status = ObOpenObjectByPointer(object, 0, NULL, access, NULL, UserMode, &handle);

    return NT_SUCCESS(status) ? ZwClose(handle) : status;
}

/* These are the steps of wdmsec.lib's IoCreateDeviceSecure. */
static void a_device_keeps_a_descriptor(void **state)
{
    PDEVICE_OBJECT device;
    ULONG buffer[48];
    HANDLE handle;
    ULONG size;

    assert_success(IoCreateDevice(test_driver, 0, NULL, FILE_DEVICE_UNKNOWN, 0, FALSE, &device));
    assert_success(try_as_user(device, FILE_WRITE_DATA));
    start_descriptor();
    allow(SeExports->SeWorldSid, GENERIC_READ, 0);
    assert_success(ObOpenObjectByPointer(device, OBJ_KERNEL_HANDLE, NULL, WRITE_DAC, NULL,
                                         KernelMode, &handle));
    assert_success(ZwSetSecurityObject(handle, DACL_SECURITY_INFORMATION, &descriptor));
    assert_success(try_as_user(device, FILE_READ_DATA));
    assert_int_equal(try_as_user(device, FILE_WRITE_DATA), STATUS_ACCESS_DENIED);

    assert_int_equal(ZwSetSecurityObject(handle, OWNER_SECURITY_INFORMATION, &descriptor),
                     STATUS_INVALID_OWNER);
    assert_int_equal(ZwQuerySecurityObject(handle, DACL_SECURITY_INFORMATION, NULL, 0, &size),
                     STATUS_BUFFER_TOO_SMALL);
    assert_success(ZwQuerySecurityObject(handle, DACL_SECURITY_INFORMATION, buffer, size, &size));
    assert_int_equal(buffer[8], FILE_GENERIC_READ);
    assert_success(ZwClose(handle));
    IoDeleteDevice(device);
}

static void a_subkey_inherits(void **state)
{
    OBJECT_ATTRIBUTES attributes = *NAMED(SOFTWARE L"\\Guarded", 0);
    HANDLE forced;

    start_descriptor();
    allow(SeExports->SeWorldSid, KEY_SET_VALUE, 0);
    allow(SeExports->SeCreatorOwnerSid, GENERIC_READ, CONTAINER_INHERIT_ACE | INHERIT_ONLY_ACE);
    attributes.SecurityDescriptor = &descriptor;
    HANDLE key = create_key(&attributes);
    HANDLE below = create_key(BELOW(key, L"Below", 0));

    assert_success(try_as_user(object_of(key), KEY_SET_VALUE));
    assert_int_equal(try_as_user(object_of(key), KEY_QUERY_VALUE), STATUS_ACCESS_DENIED);
    assert_success(try_as_user(object_of(below), KEY_READ));
    assert_int_equal(
        ZwOpenKey(&forced, KEY_SET_VALUE, BELOW(key, L"Below", OBJ_FORCE_ACCESS_CHECK)),
        STATUS_ACCESS_DENIED);
    delete_key(below);
    delete_key(key);
}

static void a_privilege_counts_while_it_is_enabled(void **state)
{
    const LUID debug = SeExports->SeDebugPrivilege;
    TOKEN_PRIVILEGES change = {1, {{debug, 0}}};
    TOKEN_PRIVILEGES previous;
    TOKEN_USER *user;
    HANDLE token;
    ULONG size;

    assert_success(ZwOpenProcessTokenEx(NtCurrentProcess(), TOKEN_ALL_ACCESS, 0, &token));
    assert_true(SeSinglePrivilegeCheck(debug, UserMode));
    assert_success(
        ZwAdjustPrivilegesToken(token, FALSE, &change, sizeof(previous), &previous, &size));
    assert_false(SeSinglePrivilegeCheck(debug, UserMode));
    assert_true(SeSinglePrivilegeCheck(debug, KernelMode));
    assert_success(ZwAdjustPrivilegesToken(token, FALSE, &previous, 0, NULL, NULL));
    assert_true(SeSinglePrivilegeCheck(debug, UserMode));
    change.Privileges[0].Luid.LowPart = 1000;
    assert_int_equal(ZwAdjustPrivilegesToken(token, FALSE, &change, 0, NULL, NULL),
                     STATUS_NOT_ALL_ASSIGNED);

    assert_int_equal(ZwQueryInformationToken(token, TokenUser, NULL, 0, &size),
                     STATUS_BUFFER_TOO_SMALL);
    assert_int_equal(size, sizeof(*user) + 12);
    assert_success(SeQueryInformationToken(object_of(token), TokenUser, (void **)&user));
    assert_sid(user->User.Sid, L"S-1-5-18");
    ExFreePool(user);
    assert_success(ZwClose(token));
}

static void a_thread_acts_as_its_client_until_it_reverts(void **state)
{
    SECURITY_QUALITY_OF_SERVICE quality = {sizeof(quality), SecurityIdentification,
                                           SECURITY_STATIC_TRACKING, FALSE};
    SECURITY_CLIENT_CONTEXT client;
    HANDLE token;

    start_descriptor();
    allow(SeExports->SeWorldSid, 1, 0);
    for (; quality.ImpersonationLevel <= SecurityImpersonation; quality.ImpersonationLevel++) {
        assert_success(SeCreateClientSecurity(PsGetCurrentThread(), &quality, FALSE, &client));
        assert_success(SeImpersonateClientEx(&client, NULL));
        assert_int_equal(check(1, UserMode), quality.ImpersonationLevel == SecurityImpersonation
                                                 ? 1
                                                 : STATUS_BAD_IMPERSONATION_LEVEL);
        assert_success(ZwOpenThreadToken(NtCurrentThread(), TOKEN_QUERY, TRUE, &token));
        assert_int_equal(SeTokenType(object_of(token)), TokenImpersonation);
        assert_success(ZwClose(token));
        PsRevertToSelf();
        SeDeleteClientSecurity(&client);
    }
    assert_int_equal(ZwOpenThreadToken(NtCurrentThread(), TOKEN_QUERY, TRUE, &token),
                     STATUS_NO_TOKEN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(well_known_sids_have_their_numbers),
        cmocka_unit_test(an_acl_keeps_its_entries_in_order_and_in_bounds),
        cmocka_unit_test(a_descriptor_converts_both_ways),
        cmocka_unit_test(no_damage_leads_validation_out_of_bounds),
        cmocka_unit_test(the_first_entry_that_names_a_right_decides),
        cmocka_unit_test(a_device_keeps_a_descriptor),
        cmocka_unit_test(a_subkey_inherits),
        cmocka_unit_test(a_privilege_counts_while_it_is_enabled),
        cmocka_unit_test(a_thread_acts_as_its_client_until_it_reverts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
