/* The services for user memory, in the system's own process. */
#include "fakekernel/tests/memory.h"

NTSYSAPI NTSTATUS NTAPI ZwLockVirtualMemory(HANDLE, PVOID *, PSIZE_T, ULONG);
NTSYSAPI NTSTATUS NTAPI ZwUnlockVirtualMemory(HANDLE, PVOID *, PSIZE_T, ULONG);

#define GRANULE 0x10000

static void assert_run(PUCHAR address, SIZE_T size, ULONG state, ULONG protection)
{
    const struct run run = query(address + 1);

    assert_ptr_equal(run.base, address);
    assert_int_equal(run.size, size);
    assert_int_equal(run.state, state);
    assert_int_equal(run.protection, protection);
}

static void a_reservation_is_committed_page_by_page(void **state)
{
    PUCHAR base = allocate(NULL, (SIZE_T)1 << 30, MEM_RESERVE, PAGE_NOACCESS);

    assert_int_equal((ULONG_PTR)base % GRANULE, 0);
    assert_ptr_equal(allocate(base + PAGES(3) - 1, 2, MEM_COMMIT, PAGE_READWRITE), base + PAGES(2));
    assert_run(base, PAGES(2), MEM_RESERVE, 0);
    assert_run(base + PAGES(2), PAGES(2), MEM_COMMIT, PAGE_READWRITE);
    assert_run(base + PAGES(4), ((SIZE_T)1 << 30) - PAGES(4), MEM_RESERVE, 0);
    assert_true(query(base + PAGES(2)).allocation == base && query(base).type == MEM_PRIVATE);
    assert_int_equal(touch(base, READ), STATUS_ACCESS_VIOLATION);

    /* Committing again keeps the contents, and decommitting loses them. */
    base[PAGES(2)] = base[PAGES(3)] = 1;
    assert_success(try_free(base + PAGES(3), 1, MEM_DECOMMIT));
    allocate(base, PAGES(4), MEM_COMMIT, PAGE_READONLY);
    assert_true(base[PAGES(2)] == 1 && base[PAGES(3)] == 0);
    assert_run(base, PAGES(4), MEM_COMMIT, PAGE_READONLY);
    release(base);
    assert_int_equal(query(base).state, MEM_FREE);
}

static void releasing_the_middle_leaves_two_allocations(void **state)
{
    PUCHAR base = commit(PAGES(3));

    base[PAGES(2)] = 5;
    assert_success(try_free(base + PAGE_SIZE, 1, MEM_RELEASE));
    assert_run(base + PAGE_SIZE, PAGE_SIZE, MEM_FREE, PAGE_NOACCESS);
    release(base);
    assert_int_equal(base[PAGES(2)], 5);
    release(base + PAGES(2));
}

static void each_protection_allows_what_it_says(void **state)
{
    static const struct {
        ULONG protection;
        BOOLEAN allows[EXECUTE + 1];
    } rows[] = {
        {PAGE_EXECUTE_READWRITE, {TRUE, TRUE, TRUE}}, {PAGE_EXECUTE_READ, {TRUE, FALSE, TRUE}},
        {PAGE_READWRITE, {TRUE, TRUE, FALSE}},        {PAGE_READONLY, {TRUE, FALSE, FALSE}},
        {PAGE_NOACCESS, {FALSE, FALSE, FALSE}},
    };
    PUCHAR page = commit(1);

    *page = 0xc3; /* ret */
    assert_success(ZwFlushInstructionCache(SELF, page, 1));
    for (size_t row = 0; row < ARRAYSIZE(rows); row++) {
        assert_success(protect(page, 1, rows[row].protection));
        for (enum touch how = READ; how <= EXECUTE; how++) {
            assert_int_equal(touch(page, how),
                             rows[row].allows[how] ? STATUS_SUCCESS : STATUS_ACCESS_VIOLATION);
        }
    }
    assert_success(protect(page, 1, PAGE_READONLY | PAGE_GUARD));
    assert_int_equal(touch(page, READ), STATUS_GUARD_PAGE_VIOLATION);
    assert_success(touch(page, READ));
    assert_int_equal(query(page).protection, PAGE_READONLY);
    release(page);
}

static NTSTATUS try_allocate(PVOID base, SIZE_T size, ULONG type, ULONG protection)
{
    return ZwAllocateVirtualMemory(SELF, &base, 0, &size, type, protection);
}

static void bad_requests_get_their_status(void **state)
{
    PUCHAR base = allocate(NULL, PAGES(2), MEM_RESERVE, PAGE_READWRITE);
    const ULONG rw = PAGE_READWRITE;

    assert_int_equal(try_allocate(base, 1, MEM_RESERVE, rw), STATUS_CONFLICTING_ADDRESSES);
    assert_int_equal(try_allocate(base, PAGES(3), MEM_COMMIT, rw), STATUS_CONFLICTING_ADDRESSES);
    assert_int_equal(try_allocate(NULL, 0, MEM_COMMIT, rw), STATUS_INVALID_PARAMETER);
    assert_int_equal(try_allocate(base, (SIZE_T)-1, MEM_COMMIT, rw), STATUS_INVALID_PARAMETER);
    assert_int_equal(try_allocate((PVOID)&base, 1, MEM_COMMIT, rw), STATUS_INVALID_PARAMETER);
    assert_int_equal(try_allocate((PVOID)1, 1, MEM_RESERVE, rw), STATUS_INVALID_PARAMETER);
    assert_int_equal(try_allocate(NULL, 1, MEM_RELEASE, rw), STATUS_INVALID_PARAMETER);
    assert_int_equal(try_allocate(NULL, 1, MEM_COMMIT, 3), STATUS_INVALID_PAGE_PROTECTION);
    assert_int_equal(try_allocate(NULL, 1, MEM_COMMIT, PAGE_WRITECOPY),
                     STATUS_INVALID_PAGE_PROTECTION);
    assert_int_equal(try_allocate(NULL, 1 << 30, MEM_COMMIT, rw), STATUS_COMMITMENT_LIMIT);
    assert_int_equal(try_allocate(NULL, (ULONG_PTR)MmHighestUserAddress, MEM_RESERVE, rw),
                     STATUS_NO_MEMORY);

    assert_int_equal(protect(base, 1, PAGE_READONLY), STATUS_NOT_COMMITTED);
    assert_int_equal(try_free(base + PAGE_SIZE, 0, MEM_RELEASE), STATUS_FREE_VM_NOT_AT_BASE);
    assert_int_equal(try_free(base, PAGES(3), MEM_DECOMMIT), STATUS_UNABLE_TO_FREE_VM);
    release(base);
    assert_int_equal(try_free(base, 0, MEM_RELEASE), STATUS_MEMORY_NOT_ALLOCATED);
}

static void an_allocation_goes_as_high_as_it_may(void **state)
{
    PVOID base = NULL;
    SIZE_T size = 1;

    assert_success(
        ZwAllocateVirtualMemory(SELF, &base, 4, &size, MEM_RESERVE | MEM_TOP_DOWN, PAGE_READWRITE));
    assert_ptr_equal(base, (1 << 28) - GRANULE);
    assert_int_equal(size, PAGE_SIZE);
    release(base);
}

static void the_shared_page_can_only_be_read(void **state)
{
    KUSER_SHARED_DATA *shared = (KUSER_SHARED_DATA *)0x7ffe0000;

    assert_int_equal(MmGetPhysicalAddress(shared).QuadPart,
                     MmGetPhysicalAddress(SharedUserData).QuadPart);
    assert_int_equal(touch(shared, WRITE), STATUS_ACCESS_VIOLATION);
    assert_false(NT_SUCCESS(protect(shared, 1, PAGE_READWRITE)));
    assert_false(NT_SUCCESS(try_free(shared, 0, MEM_RELEASE)));
}

static void a_copy_goes_as_far_as_it_is_allowed(void **state)
{
    PUCHAR base = commit(PAGES(2));
    CHAR text[8] = "abcdefg";
    SIZE_T copied;

    assert_success(protect(base + PAGE_SIZE, 1, PAGE_READONLY));
    assert_int_equal(ZwWriteVirtualMemory(SELF, base + PAGE_SIZE - 3, text, 8, &copied),
                     STATUS_PARTIAL_COPY);
    assert_int_equal(copied, 3);
    assert_success(ZwReadVirtualMemory(SELF, base + PAGE_SIZE - 2, text, 8, &copied));
    assert_string_equal(text, "bc");
    release(base);
}

static void locked_memory_is_not_trimmed(void **state)
{
    PVOID base = commit(1);
    SIZE_T size = 1;

    assert_success(ZwLockVirtualMemory(SELF, &base, &size, 1));
    assert_true(is_valid_at_dispatch_level(base));
    assert_success(ZwUnlockVirtualMemory(SELF, &base, &size, 1));
    assert_false(is_valid_at_dispatch_level(base));
    assert_int_equal(ZwUnlockVirtualMemory(SELF, &base, &size, 1), STATUS_NOT_LOCKED);
    release(base);
}

static void secured_memory_keeps_its_rights(void **state)
{
    PUCHAR base = commit(PAGE_SIZE);
    HANDLE secured = MmSecureVirtualMemory(base, 1, PAGE_READONLY);

    assert_non_null(secured);
    assert_success(protect(base, 1, PAGE_READONLY));
    assert_null(MmSecureVirtualMemory(base, 1, PAGE_READWRITE));
    assert_false(NT_SUCCESS(protect(base, 1, PAGE_NOACCESS)));
    assert_false(NT_SUCCESS(try_free(base, 0, MEM_RELEASE)));
    MmUnsecureVirtualMemory(secured);
    release(base);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reservation_is_committed_page_by_page),
        cmocka_unit_test(releasing_the_middle_leaves_two_allocations),
        cmocka_unit_test(each_protection_allows_what_it_says),
        cmocka_unit_test(bad_requests_get_their_status),
        cmocka_unit_test(an_allocation_goes_as_high_as_it_may),
        cmocka_unit_test(the_shared_page_can_only_be_read),
        cmocka_unit_test(a_copy_goes_as_far_as_it_is_allowed),
        cmocka_unit_test(locked_memory_is_not_trimmed),
        cmocka_unit_test(secured_memory_keeps_its_rights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
