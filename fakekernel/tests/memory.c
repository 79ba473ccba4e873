/* Pool, MDLs and code that changes. */
#include "fixtures/cmocka/driver.h"

#define TAG 0x74736554

static void pool_keeps_its_promises_of_alignment(void **state)
{
    for (SIZE_T size = 1; size < (SIZE_T)4 * PAGE_SIZE; size = size * 3 + 1) {
        PUCHAR block = ExAllocatePoolWithTag(NonPagedPoolNx, size, TAG);

        assert_non_null(block);
        assert_int_equal((ULONG_PTR)block % (size < PAGE_SIZE ? 16 : PAGE_SIZE), 0);
        assert_true(size >= PAGE_SIZE || PAGE_ALIGN(block) == PAGE_ALIGN(block + size - 1));
        RtlFillMemory(block, size, 1);
        ExFreePoolWithTag(block, TAG);
        assert_false(MmIsAddressValid(block));
    }
    assert_null(ExAllocatePoolWithTag(NonPagedPoolNx, (SIZE_T)1 << 40, TAG));
    assert_null(ExAllocatePoolWithTag(NonPagedPoolNx, (SIZE_T)-1, TAG));
}

static void paged_pool_keeps_its_contents_while_paged_out(void **state)
{
    volatile ULONG *block = ExAllocatePoolWithTag(PagedPool, sizeof(*block), TAG);
    KSPIN_LOCK lock = 0;
    KIRQL irql;

    assert_non_null(block);
    *block = 7;
    KeAcquireSpinLock(&lock, &irql);
    const BOOLEAN was_resident = MmIsAddressValid((PVOID)block);
    KeReleaseSpinLock(&lock, irql);
    assert_false(was_resident);
    assert_int_equal(*block, 7);
    ExFreePool((PVOID)block);
}

static void an_mdl_maps_the_same_pages_again(void **state)
{
    PUCHAR block = ExAllocatePoolWithTag(PagedPool, (SIZE_T)3 * PAGE_SIZE, TAG);
    PMDL whole = IoAllocateMdl(block + 100, 2 * PAGE_SIZE, FALSE, FALSE, NULL);
    PMDL part = IoAllocateMdl(block + 5000, 10, FALSE, FALSE, NULL);

    MmProbeAndLockPages(whole, KernelMode, IoWriteAccess);
    IoBuildPartialMdl(whole, part, block + 5000, 10);
    PUCHAR part_alias = MmGetSystemAddressForMdlSafe(part, NormalPagePriority);
    PUCHAR alias = MmGetSystemAddressForMdlSafe(whole, NormalPagePriority);

    part_alias[1] = 0x5a;
    assert_true(alias != block + 100 && alias[4901] == 0x5a && block[5001] == 0x5a);
    assert_int_equal(MmGetPhysicalAddress(alias).QuadPart,
                     MmGetPhysicalAddress(block + 100).QuadPart);
    IoFreeMdl(part);
    MmUnlockPages(whole);
    assert_false(MmIsAddressValid(alias) || MmIsAddressValid(part_alias));
    IoFreeMdl(whole);
    ExFreePool(block);
}

/* Unicorn by itself misses all but the first write through such an alias. */
static void code_patched_through_an_alias_runs_as_patched(void **state)
{
    PUCHAR code = ExAllocatePoolWithTag(NonPagedPoolExecute, PAGE_SIZE, TAG);
    PMDL mdl = IoAllocateMdl(code, PAGE_SIZE, FALSE, FALSE, NULL);

    RtlCopyMemory(code, "\xb8\0\0\0\0\xc3", 6); /* mov eax, 0; ret */
    MmProbeAndLockPages(mdl, KernelMode, IoReadAccess);
    volatile UCHAR *alias = MmGetSystemAddressForMdlSafe(mdl, NormalPagePriority);
    assert_success(MmProtectMdlSystemAddress(mdl, PAGE_READWRITE));
    for (UCHAR value = 1; value < 10; value++) {
        alias[1] = value;
        assert_int_equal(((ULONG(*)(void))code)(), value);
    }
    MmUnlockPages(mdl);
    IoFreeMdl(mdl);
    ExFreePool(code);
}

static void pages_for_an_mdl_come_zeroed(void **state)
{
    const PHYSICAL_ADDRESS none = {0};
    PMDL mdl = MmAllocatePagesForMdl(none, (PHYSICAL_ADDRESS){.QuadPart = -1}, none,
                                     (SIZE_T)2 * PAGE_SIZE);

    assert_non_null(mdl);
    assert_int_equal(MmGetMdlByteCount(mdl), 2 * PAGE_SIZE);
    const UCHAR *bytes = MmGetSystemAddressForMdlSafe(mdl, NormalPagePriority);
    assert_true(bytes[0] == 0 && RtlEqualMemory(bytes, bytes + 1, 2 * PAGE_SIZE - 1));
    MmFreePagesFromMdl(mdl);
    ExFreePool(mdl);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pool_keeps_its_promises_of_alignment),
        cmocka_unit_test(paged_pool_keeps_its_contents_while_paged_out),
        cmocka_unit_test(an_mdl_maps_the_same_pages_again),
        cmocka_unit_test(code_patched_through_an_alias_runs_as_patched),
        cmocka_unit_test(pages_for_an_mdl_come_zeroed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
