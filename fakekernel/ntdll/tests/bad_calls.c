/* Every service, with arguments that make no sense. The kernel must refuse them, and go on. */
#include "fakekernel/ntdll/tests/program.h"
#include "fakekernel/services.h"

#define KERNEL_ADDRESS BY_ARCHITECTURE(0x80001000, 0xfffff80000001000)
#define KERNEL_HANDLE  ((ULONG_PTR)(LONG)0x80000004)
#define END_OF_USER    BY_ARCHITECTURE(0x7ffeffff, 0x7ffffffeffff)
#define NOT_CANONICAL  BY_ARCHITECTURE(0xfffffff0, 0x8000000000000008)

enum {
    MIXES = 30, /* for each service */
    SCRATCH_WORDS = 64,
};

static const struct {
    const char *name;
    int argument_count;
} services[] = {
#define SERVICE(name, ...) {#name, SERVICE_ARGUMENT_COUNT(name, ##__VA_ARGS__)},
#include "fakekernel/services.inc"
};

static const ULONG_PTR bad_values[] = {0x7771,        0x7770,      KERNEL_ADDRESS,
                                       KERNEL_HANDLE, END_OF_USER, NOT_CANONICAL};

/* Takes SERVICE_MAX_ARGUMENTS arguments after the number. */
NTSTATUS call_service(ULONG_PTR number, ...);
#ifdef _WIN64
__asm__("call_service: mov %rcx, %rax; mov %rdx, %r10; mov %r8, %rdx; mov %r9, %r8;"
        "mov 40(%rsp), %r9; add $8, %rsp; syscall; sub $8, %rsp; ret");
#else
__asm__("_call_service: mov 4(%esp), %eax; lea 8(%esp), %edx; int $0x2e; ret");
#endif

static NTSTATUS call_with(ULONG_PTR number, const ULONG_PTR a[SERVICE_MAX_ARGUMENTS])
{
    return call_service(number, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                        a[11]);
}

static void bad_pointers_and_handles_are_refused(void **state)
{
    ULONG_PTR arguments[SERVICE_MAX_ARGUMENTS];
    int accepted = 0;

    for (ULONG kind = 0; kind < RTL_NUMBER_OF(bad_values); kind++) {
        for (int i = 0; i < SERVICE_MAX_ARGUMENTS; i++) {
            arguments[i] = bad_values[kind];
        }
        for (ULONG number = 0; number < RTL_NUMBER_OF(services); number++) {
            if (services[number].argument_count != 0 && NT_SUCCESS(call_with(number, arguments))) {
                DbgPrint("Nt%s accepts %p\n", services[number].name, arguments[0]);
                accepted++;
            }
        }
    }
    assert_int_equal(accepted, 0);
    assert_int_equal(call_with(RTL_NUMBER_OF(services), arguments), STATUS_INVALID_SYSTEM_SERVICE);
    assert_int_equal(call_with(MAXULONG, arguments), STATUS_INVALID_SYSTEM_SERVICE);
}

/* Plausible values take a service past its first checks. Scratch memory holds them too. */
static struct {
    ULONG seed;
    ULONG_PTR *scratch;
    HANDLE handles[5];
    volatile int calls;
    volatile BOOLEAN has_started;
} mix;

static ULONG_PTR draw_argument(ULONG_PTR *memory)
{
    const ULONG choice = RtlRandomEx(&mix.seed);
    const ULONG detail = choice >> 8;

    switch (choice % 8) {
    case 0:
        return bad_values[detail % RTL_NUMBER_OF(bad_values)];
    case 1:
        return detail % 4; /* and so never a handle */
    case 2:
        return detail % 16 * 4 + 1024 * (detail % 16 != 0);
    case 3:
    case 4:
        return (ULONG_PTR)&memory[detail % (SCRATCH_WORDS / 2)];
    case 5:
        return 0;
    default:
        return (ULONG_PTR)mix.handles[detail % RTL_NUMBER_OF(mix.handles)];
    }
}

/* It may be ended once it has started, so it leaves without taking the loader's lock. */
static NTSTATUS NTAPI call_with_mixes(void *number)
{
    /* Pointers in the scratch memory lead to a page beyond it, which a service may free. */
    ULONG_PTR *beyond = mix.scratch + PAGE_SIZE / sizeof(ULONG_PTR);
    ULONG_PTR arguments[SERVICE_MAX_ARGUMENTS];

    mix.has_started = TRUE;

    /* How far the last service got depends on timing, so nothing that it drew may carry over. */
    mix.seed = (ULONG)(ULONG_PTR)number + 1;
    for (int i = 0; i < SCRATCH_WORDS; i++) {
        mix.scratch[i] = draw_argument(beyond);
    }
    for (; mix.calls < MIXES; mix.calls++) {
        for (int i = 0; i < SERVICE_MAX_ARGUMENTS; i++) {
            arguments[i] = draw_argument(mix.scratch);
            mix.scratch[RtlRandomEx(&mix.seed) % SCRATCH_WORDS] = draw_argument(beyond);
        }
        call_with((ULONG_PTR)number, arguments);
    }
    return NtTerminateThread(NtCurrentThread(), STATUS_SUCCESS);
}

static void open_handles(void)
{
    OBJECT_ATTRIBUTES nameless = {.Length = sizeof(nameless)};
    HANDLE *handles = mix.handles;
    IO_STATUS_BLOCK io;

    handles[0] = create_event();
    assert_success(NtCreateFile(&handles[1], GENERIC_READ | GENERIC_WRITE,
                                &NAMED(L"\\??\\C:\\Temp\\a"), &io, NULL, 0, FILE_SHARE_VALID_FLAGS,
                                FILE_OPEN_IF, 0, NULL, 0));
    assert_success(ZwCreateKey(&handles[2], KEY_ALL_ACCESS,
                               &NAMED(L"\\Registry\\Machine\\Software\\a"), 0, NULL, 0, NULL));
    assert_success(NtCreateSection(&handles[3], SECTION_ALL_ACCESS, NULL,
                                   &(LARGE_INTEGER){.QuadPart = PAGE_SIZE}, PAGE_READWRITE,
                                   SEC_COMMIT, NULL));
    /* With more rights, a service could do as it is told and end this test. */
    assert_success(NtOpenProcess(&handles[4], PROCESS_QUERY_INFORMATION | PROCESS_VM_READ,
                                 &nameless, &RtlCurrentTeb()->ClientId));
}

/* These would do as they are told: jump to nonsense, print it, or end the caller. */
static BOOLEAN obeys_nonsense(const char *name)
{
    static const char *const names[] = {"Continue",      "RaiseException",   "DebugPrint",
                                        "DisplayString", "TerminateProcess", "TerminateThread"};

    for (ULONG i = 0; i < RTL_NUMBER_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            return TRUE;
        }
    }
    return FALSE;
}

/* Until the thread has started, and then has ended or gets no more CPU time. */
static void wait_until_idle(HANDLE thread)
{
    KERNEL_USER_TIMES times = {0};
    LONGLONG before;

    do {
        before = times.UserTime.QuadPart;
        assert_success(NtQueryInformationThread(thread, ThreadTimes, &times, sizeof(times), NULL));
    } while ((!mix.has_started || times.UserTime.QuadPart != before) &&
             ZwWaitForSingleObject(thread, FALSE, &MILLISECONDS(50)) == STATUS_TIMEOUT);
}

static void mixed_arguments_do_no_harm(void **state)
{
    SIZE_T size = (SIZE_T)2 * PAGE_SIZE;
    int calls = 0;

    assert_success(NtAllocateVirtualMemory(NtCurrentProcess(), (void **)&mix.scratch, 0, &size,
                                           MEM_COMMIT, PAGE_READWRITE));
    for (ULONG_PTR number = 0; number < RTL_NUMBER_OF(services); number++) {
        if (obeys_nonsense(services[number].name)) {
            continue;
        }
        open_handles();
        mix.calls = 0;
        mix.has_started = FALSE;

        /* A call may wait for good, and is then ended with its thread. */
        HANDLE thread = start_thread(call_with_mixes, (void *)number, FALSE);
        wait_until_idle(thread);
        assert_success(NtTerminateThread(thread, STATUS_SUCCESS));
        assert_success(join(thread));
        calls += mix.calls;
        for (ULONG i = 0; i < RTL_NUMBER_OF(mix.handles); i++) {
            NtClose(mix.handles[i]);
        }
    }
    assert_true(calls > MIXES * (int)RTL_NUMBER_OF(services) / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_pointers_and_handles_are_refused),
        cmocka_unit_test(mixed_arguments_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
