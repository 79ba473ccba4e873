/* MDLs: locking and mapping, for system and user memory. */
#include "fakekernel/tests/memory.h"

static void an_mdl_maps_the_same_pages_again(void **state)
{
    PUCHAR block = ExAllocatePoolWithTag(PagedPool, PAGES(3), TAG);
    PMDL whole = lock_pages(block + 100, PAGES(2), IoWriteAccess);
    PMDL part = IoAllocateMdl(block + 5000, 10, FALSE, FALSE, NULL);

    IoBuildPartialMdl(whole, part, block + 5000, 10);
    PUCHAR part_alias = alias_of(part);
    PUCHAR alias = alias_of(whole);

    part_alias[1] = 0x5a;
    assert_true(alias != block + 100 && alias[4901] == 0x5a && block[5001] == 0x5a);
    assert_int_equal(MmGetPhysicalAddress(alias).QuadPart,
                     MmGetPhysicalAddress(block + 100).QuadPart);

    /* A part of what is mapped shares its mapping. */
    MmPrepareMdlForReuse(part);
    IoBuildPartialMdl(whole, part, block + 200, 10);
    assert_ptr_equal(alias_of(part), alias + 100);
    IoFreeMdl(part);
    unlock_pages(whole);
    assert_false(MmIsAddressValid(alias) || MmIsAddressValid(part_alias));
    ExFreePool(block);
}

/* Unicorn by itself misses all but the first write through such an alias. */
static void code_patched_through_an_alias_runs_as_patched(void **state)
{
    PUCHAR code = ExAllocatePoolWithTag(NonPagedPoolExecute, PAGE_SIZE, TAG);
    PMDL mdl = lock_pages(code, PAGE_SIZE, IoReadAccess);
    volatile UCHAR *alias = alias_of(mdl);

    RtlCopyMemory(code, "\xb8\0\0\0\0\xc3", 6); /* mov eax, 0; ret */
    assert_success(MmProtectMdlSystemAddress(mdl, PAGE_READWRITE));
    for (UCHAR value = 1; value < 10; value++) {
        alias[1] = value;
        assert_int_equal(((ULONG(*)(void))code)(), value);
    }
    unlock_pages(mdl);
    ExFreePool(code);
}

static void a_page_stays_until_its_last_lock_goes(void **state)
{
    PUCHAR block = ExAllocatePoolWithTag(PagedPool, 1, TAG);
    PMDL first = lock_pages(block, 1, IoReadAccess);
    PMDL second = lock_pages(block, 1, IoWriteAccess);

    unlock_pages(first);
    assert_true(is_valid_at_dispatch_level(block));
    unlock_pages(second);
    assert_false(is_valid_at_dispatch_level(block));
    ExFreePool(block);
}

static NTSTATUS status_of_locking(PVOID address, SIZE_T size, KPROCESSOR_MODE mode,
                                  LOCK_OPERATION operation)
{
    PMDL mdl = IoAllocateMdl(address, (ULONG)size, FALSE, FALSE, NULL);
    NTSTATUS status = STATUS_SUCCESS;

    __try {
        MmProbeAndLockPages(mdl, mode, operation);
        MmUnlockPages(mdl);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        status = (NTSTATUS)GetExceptionCode();
    }
    assert_false(mdl->MdlFlags & MDL_PAGES_LOCKED);
    IoFreeMdl(mdl);
    return status;
}

static void locking_checks_the_mode_and_the_protection(void **state)
{
    PUCHAR memory = commit(PAGES(3));
    const NTSTATUS refused = STATUS_ACCESS_VIOLATION;

    assert_success(protect(memory + PAGES(1), 1, PAGE_READONLY));
    assert_success(status_of_locking(memory, PAGES(3), UserMode, IoReadAccess));
    assert_int_equal(status_of_locking(memory, PAGES(3), UserMode, IoWriteAccess), refused);
    assert_int_equal(status_of_locking(memory, PAGES(4), KernelMode, IoReadAccess), refused);
    assert_false(is_valid_at_dispatch_level(memory));

    assert_int_equal(status_of_locking((PVOID)&memory, 1, UserMode, IoReadAccess), refused);
    assert_int_equal(status_of_locking((PVOID)main, 1, KernelMode, IoModifyAccess), refused);
    assert_success(protect(memory, 1, PAGE_READWRITE | PAGE_GUARD));
    assert_int_equal(status_of_locking(memory, 1, UserMode, IoReadAccess),
                     STATUS_GUARD_PAGE_VIOLATION);
    release(memory);
}

static void locked_pages_outlive_their_memory(void **state)
{
    PUCHAR memory = commit(PAGE_SIZE);
    PMDL mdl = lock_pages(memory, PAGE_SIZE, IoWriteAccess);

    memory[0] = 7;
    release(memory);
    memory = commit(PAGE_SIZE);
    memory[0] = 8;
    assert_int_equal(alias_of(mdl)[0], 7);
    unlock_pages(mdl);
    release(memory);
}

static PUCHAR map_into_process(PMDL mdl, ULONG flags)
{
    return MmMapLockedPagesSpecifyCache(mdl, UserMode, MmCached, NULL, FALSE,
                                        (MM_PAGE_PRIORITY)(NormalPagePriority | flags));
}

static void pool_can_be_mapped_into_a_process(void **state)
{
    const ULONG no_write = 0x80000000;
    PUCHAR block = ExAllocatePoolWithTag(NonPagedPool, 16, TAG);
    PMDL mdl = IoAllocateMdl(block, 16, FALSE, FALSE, NULL);

    MmBuildMdlForNonPagedPool(mdl);
    PUCHAR writable = map_into_process(mdl, 0);
    PUCHAR readable = map_into_process(mdl, no_write);

    assert_true(writable < (PUCHAR)MmHighestUserAddress);
    writable[3] = 0xc3;
    assert_true(block[3] == 0xc3 && readable[3] == 0xc3);
    assert_int_equal(touch(readable, WRITE), STATUS_ACCESS_VIOLATION);
    assert_int_equal(touch(writable + 3, EXECUTE), STATUS_ACCESS_VIOLATION);
    assert_false(NT_SUCCESS(try_free(writable, 0, MEM_RELEASE)));
    assert_false(NT_SUCCESS(protect(readable, 1, PAGE_READWRITE)));

    MmUnmapLockedPages(writable, mdl);
    MmUnmapLockedPages(readable, mdl);
    assert_int_equal(touch(writable, READ), STATUS_ACCESS_VIOLATION);
    IoFreeMdl(mdl);
    ExFreePool(block);
}

static void a_reserved_mapping_serves_one_mdl_after_another(void **state)
{
    PUCHAR block = ExAllocatePoolWithTag(PagedPool, PAGES(2), TAG);
    PUCHAR reserved = MmAllocateMappingAddress(PAGE_SIZE, TAG);
    PMDL mdl = lock_pages(block, PAGES(2), IoReadAccess);

    assert_null(MmMapLockedPagesWithReservedMapping(reserved, TAG, mdl, MmCached));
    unlock_pages(mdl);
    for (UCHAR page = 0; page < 2; page++) {
        block[PAGES(page) + 5] = page;
        mdl = lock_pages(block + PAGES(page) + 5, 1, IoReadAccess);
        assert_ptr_equal(MmMapLockedPagesWithReservedMapping(reserved, TAG, mdl, MmCached),
                         reserved + 5);
        assert_int_equal(reserved[5], page);
        MmUnmapReservedMapping(reserved, TAG, mdl);
        unlock_pages(mdl);
    }
    MmFreeMappingAddress(reserved, TAG);
    ExFreePool(block);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_mdl_maps_the_same_pages_again),
        cmocka_unit_test(code_patched_through_an_alias_runs_as_patched),
        cmocka_unit_test(a_page_stays_until_its_last_lock_goes),
        cmocka_unit_test(locking_checks_the_mode_and_the_protection),
        cmocka_unit_test(locked_pages_outlive_their_memory),
        cmocka_unit_test(pool_can_be_mapped_into_a_process),
        cmocka_unit_test(a_reserved_mapping_serves_one_mdl_after_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
