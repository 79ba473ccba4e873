/* What ntdll.dll does without the kernel: stubs, modules, heaps, locks and paths. */
#include "fakekernel/arch/rtl.h"
#include "fakekernel/ntdll/tests/program.h"
#include "fakekernel/services.h"

extern const char __ImageBase[];

static const UCHAR *find_in_ntdll(const char *name)
{
    ANSI_STRING string;
    void *ntdll;
    void *address = NULL;

    RtlInitAnsiString(&string, name);
    assert_success(LdrGetDllHandle(NULL, NULL, &STRING(L"NTDLL"), &ntdll));
    LdrGetProcedureAddress(ntdll, &string, 0, &address);
    return address;
}

static void every_stub_has_the_bytes_of_windows(void **state)
{
    static const struct {
        const char *nt;
        const char *zw;
        UCHAR popped;
    } services[] = {
#define SERVICE(name, ...) {"Nt" #name, "Zw" #name, SERVICE_STDCALL_BYTES(name, ##__VA_ARGS__)},
#include "fakekernel/services.inc"
    };

    for (ULONG i = 0; i < RTL_NUMBER_OF(services); i++) {
        const UCHAR low = (UCHAR)i;
        const UCHAR high = (UCHAR)(i >> 8);
#ifdef _WIN64
        const UCHAR bytes[] = {0x4c, 0x8b, 0xd1, 0xb8, low, high, 0, 0, 0x0f, 0x05, 0xc3};
#else
        const UCHAR bytes[] = {
            0xb8, low, high, 0, 0, 0x8d, 0x54, 0x24, 0x04, 0xcd, 0x2e, 0xc2, services[i].popped, 0};
#endif
        const UCHAR *stub = find_in_ntdll(services[i].nt);

        assert_memory_equal(stub, bytes, sizeof(bytes));
        assert_ptr_equal(find_in_ntdll(services[i].zw), stub);
    }
    assert_null(find_in_ntdll("NtNoSuchService"));
}

static void the_peb_leads_to_the_program_and_then_to_ntdll(void **state)
{
    const PEB *peb = RtlCurrentPeb();
    const LDR_DATA_TABLE_ENTRY *first = CONTAINING_RECORD(peb->Ldr->InMemoryOrderModuleList.Flink,
                                                          LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks);
    const LDR_DATA_TABLE_ENTRY *second = (void *)first->InLoadOrderLinks.Flink;
    void *base;

    assert_ptr_equal(peb->ImageBaseAddress, __ImageBase);
    assert_ptr_equal(first->DllBase, __ImageBase);
    assert_ptr_equal(first->EntryPoint, NtProcessStartup);
    assert_int_equal(wcscmp(first->FullDllName.Buffer, L"C:\\Windows\\System32\\user_runtime.exe"),
                     0);
    assert_int_equal(wcscmp(second->BaseDllName.Buffer, L"ntdll.dll"), 0);
    assert_ptr_equal(RtlPcToFileHeader((void *)find_in_ntdll("NtClose"), &base), second->DllBase);
    assert_int_equal(LdrGetDllHandle(NULL, NULL, &STRING(L"nt"), &base), STATUS_DLL_NOT_FOUND);
}

static void heap_blocks_keep_their_contents(void **state)
{
    void *heap = RtlCurrentPeb()->ProcessHeap;
    UCHAR *blocks[12] = {0};
    ULONG seed = 1;

    for (int round = 0; round < 100; round++) {
        const UCHAR slot = (UCHAR)(RtlRandomEx(&seed) % RTL_NUMBER_OF(blocks));
        const SIZE_T size = 1 + RtlRandomEx(&seed) % (16U << slot);
        const SIZE_T old_size = blocks[slot] ? RtlSizeHeap(heap, 0, blocks[slot]) : 0;
        UCHAR *block = blocks[slot] ? RtlReAllocateHeap(heap, HEAP_ZERO_MEMORY, blocks[slot], size)
                                    : RtlAllocateHeap(heap, HEAP_ZERO_MEMORY, size);

        assert_int_equal((ULONG_PTR)block % MEMORY_ALLOCATION_ALIGNMENT, 0);
        assert_int_equal(block[0], old_size != 0 ? slot + 1 : 0);
        assert_int_equal(block[size - 1], size <= old_size ? slot + 1 : 0);
        blocks[slot] = memset(block, slot + 1, size);
    }
    for (ULONG slot = 0; slot < RTL_NUMBER_OF(blocks); slot++) {
        assert_true(RtlFreeHeap(heap, 0, blocks[slot]));
    }
}

static void a_zeroing_heap_zeroes_what_a_block_gains_in_place(void **state)
{
    void *heap = RtlCreateHeap(HEAP_ZERO_MEMORY, NULL, 0, 0, NULL, NULL);
    UCHAR *block = memset(RtlAllocateHeap(heap, 0, 100), 'x', 100);

    assert_ptr_equal(RtlReAllocateHeap(heap, 0, block, 90), block);
    assert_ptr_equal(RtlReAllocateHeap(heap, 0, block, 100), block);
    assert_int_equal(block[89], 'x');
    assert_int_equal(block[90], 0);
    assert_null(RtlDestroyHeap(heap));
}

static void a_heap_refuses_too_much_and_a_second_free(void **state)
{
    void *heap = RtlCreateHeap(0, NULL, 0x10000, 0, NULL, NULL);
    void *block = RtlAllocateHeap(heap, 0, 100);
    NTSTATUS status = STATUS_SUCCESS;

    assert_null(RtlAllocateHeap(heap, 0, 0x10000));
    assert_null(RtlAllocateHeap(RtlCurrentPeb()->ProcessHeap, 0, MAXSIZE_T - 8));
    assert_true(RtlFreeHeap(heap, 0, block));
    __try {
        RtlFreeHeap(heap, 0, block);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        status = (NTSTATUS)GetExceptionCode();
    }
    assert_int_equal(status, STATUS_HEAP_CORRUPTION);
    assert_null(RtlDestroyHeap(heap));
}

enum {
    ROUNDS = 30
};

static RTL_CRITICAL_SECTION section;
static volatile LONG count;

static NTSTATUS NTAPI count_slowly(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        RtlEnterCriticalSection(&section);
        assert_true(RtlTryEnterCriticalSection(&section));
        const LONG old = count;
        RtlLeaveCriticalSection(&section);
        NtYieldExecution();
        count = old + 1;
        RtlLeaveCriticalSection(&section);
    }
    return STATUS_SUCCESS;
}

static void a_critical_section_excludes(void **state)
{
    HANDLE threads[3];

    RtlInitializeCriticalSection(&section);
    for (ULONG i = 0; i < RTL_NUMBER_OF(threads); i++) {
        threads[i] = start_thread(count_slowly, NULL, FALSE);
    }
    for (ULONG i = 0; i < RTL_NUMBER_OF(threads); i++) {
        assert_success(join(threads[i]));
    }
    assert_int_equal(count, ROUNDS * RTL_NUMBER_OF(threads));
    assert_success(RtlDeleteCriticalSection(&section));
}

/* After Microsoft's "File path formats on Windows systems". */
static void dos_paths_become_object_names(void **state)
{
    static const struct {
        PCWSTR dos;
        const char *nt;
    } paths[] = {
        {L"C:\\a\\b.txt", "\\??\\C:\\a\\b.txt"},
        {L"d:/a//./b/../c. ", "\\??\\d:\\a\\c"},
        {L"C:\\..\\..", "\\??\\C:\\"},
        {L"a\\", "\\??\\C:\\Windows\\System32\\a\\"},
        {L"..\\.a", "\\??\\C:\\Windows\\.a"},
        {L"\\Temp", "\\??\\C:\\Temp"},
        {L"c:a", "\\??\\c:\\Windows\\System32\\a"},
        {L"D:a", "\\??\\D:\\a"},
        {L"\\\\.\\Echo", "\\??\\Echo"},
        {L"\\\\?\\C:\\a\\..\\b.", "\\??\\C:\\a\\..\\b."},
        {L"\\\\host\\share\\..\\a", "\\??\\UNC\\host\\share\\a"},
    };
    UNICODE_STRING name;
    char text[64];

    for (ULONG i = 0; i < RTL_NUMBER_OF(paths); i++) {
        assert_true(RtlDosPathNameToNtPathName_U(paths[i].dos, &name, NULL, NULL));
        wcstombs(text, name.Buffer, sizeof(text));
        assert_string_equal(text, paths[i].nt);
        RtlFreeUnicodeString(&name);
    }
    assert_false(RtlDosPathNameToNtPathName_U(L" ", &name, NULL, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stub_has_the_bytes_of_windows),
        cmocka_unit_test(the_peb_leads_to_the_program_and_then_to_ntdll),
        cmocka_unit_test(heap_blocks_keep_their_contents),
        cmocka_unit_test(a_zeroing_heap_zeroes_what_a_block_gains_in_place),
        cmocka_unit_test(a_heap_refuses_too_much_and_a_second_free),
        cmocka_unit_test(a_critical_section_excludes),
        cmocka_unit_test(dos_paths_become_object_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
