/* The tracer's requests. The probes here log nothing, since the host does not know of them. */
#include "cores/control/activities.h"
#include "cores/ports/nt/code.h"
#include "fakekernel/tests/threads.h"

enum {
    SUBJECT_COUNT = 3,
    FIRST_NUMBER = 1000,
    ISLAND = -(PATCH_JUMP_SIZE + PATCH_SHORT_JUMP_SIZE),
};

struct subject {
    uint8_t padding[8];
    uint8_t code[8];
};

extern const uint8_t __ImageBase[];
extern const struct subject subjects[SUBJECT_COUNT];

static struct subject originals[SUBJECT_COUNT];

static struct {
    _Alignas(struct tracer_arm) uint8_t head[sizeof(struct tracer_arm)];
    struct tracer_probe probes[SUBJECT_COUNT];
} request;

static NTSTATUS exchange(ULONG code, const void *input, size_t input_size, void *reply,
                         size_t reply_size)
{
    UNICODE_STRING name = RTL_CONSTANT_STRING(L"" TRACER_DEVICE_NAME);
    IO_STATUS_BLOCK result;
    PDEVICE_OBJECT device;
    PFILE_OBJECT file;
    KEVENT done;

    assert_success(IoGetDeviceObjectPointer(&name, FILE_WRITE_DATA, &file, &device));
    KeInitializeEvent(&done, NotificationEvent, FALSE);
    const NTSTATUS status = IoCallDriver(
        device, IoBuildDeviceIoControlRequest(code, device, (void *)input, (ULONG)input_size, reply,
                                              (ULONG)reply_size, FALSE, &done, &result));
    ObDereferenceObject(file);
    return status;
}

static NTSTATUS ask(ULONG code, const void *input, size_t input_size)
{
    return exchange(code, input, input_size, NULL, 0);
}

static struct tracer_state query(void)
{
    struct tracer_state state;

    assert_success(exchange(TRACER_QUERY, NULL, 0, &state, sizeof(state)));
    return state;
}

static void plan_probes(void)
{
    struct pe_image image;

    assert_int_equal(pe_image_open(&image, __ImageBase, MAXLONG, PE_LAYOUT_MAPPED), PE_OK);
    *(struct tracer_arm *)request.head = (struct tracer_arm){
        .module = L"control.sys",
        .timestamp = image.file->timestamp,
        .image_size = image.optional->image_size,
        .when = TRACER_NOW,
        .probe_count = SUBJECT_COUNT,
    };
    for (uint32_t i = 0; i < SUBJECT_COUNT; i++) {
        const uint8_t *code = subjects[i].code;

        request.probes[i] = (struct tracer_probe){
            .number = FIRST_NUMBER + i,
            .site = {.function = (uint32_t)(code - __ImageBase),
                     .displaced = PATCH_SHORT_JUMP_SIZE,
                     .island = ISLAND,
                     .is_hotpatch = true,
                     .checksum = patch_checksum(x86_mode_for(sizeof(void *)), code, 2)},
        };
        originals[i] = subjects[i];
    }
}

static NTSTATUS arm(void)
{
    return ask(TRACER_ARM, &request, sizeof(request));
}

static NTSTATUS remove_probes(void)
{
    static const uint32_t numbers[] = {FIRST_NUMBER, FIRST_NUMBER + 1, FIRST_NUMBER + 2,
                                       UINT32_MAX};

    return ask(TRACER_REMOVE, numbers, sizeof(numbers));
}

/* The compiler must not take the subjects for constant. */
static bool differs(const volatile void *code, const void *original, size_t size)
{
    return RtlCompareMemory((const void *)code, original, size) != size;
}

static bool is_entry_patched(size_t index)
{
    return differs(subjects[index].code, originals[index].code, sizeof(subjects->code));
}

static bool is_anything_patched(void)
{
    return differs(subjects, originals, sizeof(originals));
}

static void assert_subjects_work(void)
{
    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        assert_int_equal(((uint32_t (*)(void))subjects[i].code)(), i);
    }
}

static void removal_restores_every_byte_and_frees_the_numbers(void **state)
{
    const uint32_t armed = query().armed;

    plan_probes();
    for (unsigned round = 0; round < 2; round++) {
        assert_success(arm());
        assert_true(is_entry_patched(0) && is_entry_patched(2));
        assert_int_equal(query().armed, armed + SUBJECT_COUNT);
        assert_subjects_work();
        assert_success(remove_probes());
        assert_false(is_anything_patched());
        assert_int_equal(query().armed, armed);
    }
    assert_success(remove_probes());
}

static void one_bad_probe_leaves_all_the_code_alone(void **state)
{
    static const struct {
        size_t offset; /* of a byte of the last probe */
        uint8_t change;
        NTSTATUS status;
    } cases[] = {
        {offsetof(struct tracer_probe, site.checksum), 1, STATUS_NOT_SUPPORTED},
        {offsetof(struct tracer_probe, site.function) + 3, 1, STATUS_INVALID_PARAMETER},
        {offsetof(struct tracer_probe, number), 2, STATUS_INVALID_PARAMETER}, /* the first's */
        {offsetof(struct tracer_probe, number) + 2, 1, STATUS_INVALID_PARAMETER},
        {offsetof(struct tracer_probe, kind), TRACER_KIND_COUNT, STATUS_INVALID_PARAMETER},
        {offsetof(struct tracer_probe, register_arguments), 5, STATUS_INVALID_PARAMETER},
        {offsetof(struct tracer_probe, stack_arguments), LOG_MAX_ARGUMENTS + 1,
         STATUS_INVALID_PARAMETER},
    };
    const uint32_t armed = query().armed;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        plan_probes();
        ((uint8_t *)&request.probes[SUBJECT_COUNT - 1])[cases[i].offset] ^= cases[i].change;
        assert_int_equal(arm(), cases[i].status);
        assert_false(is_anything_patched());
        assert_int_equal(query().armed, armed);
    }
}

/* As another driver's hook would. */
static void swap_entry(uint8_t *bytes)
{
    const volatile uint8_t *code = subjects[1].code;
    const uint8_t present[] = {code[0], code[1]};
    PMDL mdl;
    uint8_t *alias = tracer_open_alias((const void *)code, sizeof(present), &mdl);

    RtlCopyMemory(alias, bytes, sizeof(present));
    RtlCopyMemory(bytes, present, sizeof(present));
    tracer_close_alias(mdl);
}

static void a_patch_that_somebody_has_overwritten_is_not_removed(void **state)
{
    uint8_t bytes[] = {0x90, 0x90};

    plan_probes();
    assert_success(arm());
    swap_entry(bytes);
    assert_int_equal(remove_probes(), STATUS_REVISION_MISMATCH);
    assert_true(is_entry_patched(0));
    swap_entry(bytes);
    assert_success(remove_probes());
    assert_false(is_anything_patched());
}

static KEVENT is_hiding;
static KEVENT may_come_out;

static VOID NTAPI hide_from_apcs(void *context)
{
    KeEnterGuardedRegion();
    KeSetEvent(&is_hiding, IO_NO_INCREMENT, FALSE);
    wait_for(&may_come_out);
    KeLeaveGuardedRegion();
}

static void padding_stays_until_every_thread_has_been_seen(void **state)
{
    KeInitializeEvent(&is_hiding, NotificationEvent, FALSE);
    KeInitializeEvent(&may_come_out, NotificationEvent, FALSE);
    plan_probes();
    assert_success(arm());

    PETHREAD thread = start_thread(hide_from_apcs, NULL);
    wait_for(&is_hiding);
    for (unsigned attempt = 0; attempt < 2; attempt++) {
        assert_int_equal(remove_probes(), STATUS_DEVICE_BUSY);
        assert_int_equal(query().busy_thread, HandleToULong(PsGetThreadId(thread)));
        assert_true(!is_entry_patched(0) && is_anything_patched());
    }
    assert_int_equal(arm(), STATUS_DEVICE_BUSY);
    KeSetEvent(&may_come_out, IO_NO_INCREMENT, FALSE);
    join(thread);
    assert_success(arm());
    assert_subjects_work();
    assert_success(remove_probes());
    assert_false(is_anything_patched());
}

static void two_probes_on_one_function_are_refused(void **state)
{
    plan_probes();
    request.probes[1].site = request.probes[0].site;
    assert_int_equal(arm(), STATUS_REVISION_MISMATCH);
    assert_false(is_anything_patched());
}

static void a_stopped_tracepoint_does_not_start_on_another_drivers_patch(void **state)
{
    const struct tracer_events start = {FIRST_NUMBER + 1, FBT_ENTRY};
    uint8_t bytes[] = {0x90, 0x90};

    plan_probes();
    request.probes[1].kind = TRACER_TP_PLACE;
    request.probes[1].site.is_hotpatch = false;
    assert_success(arm());
    swap_entry(bytes);
    assert_int_equal(ask(TRACER_SET_EVENTS, &start, sizeof(start)), STATUS_REVISION_MISMATCH);
    assert_subjects_work();
    swap_entry(bytes);
    assert_success(remove_probes());
    assert_false(is_anything_patched());
}

static void a_waiting_request_can_be_replaced_and_withdrawn(void **state)
{
    plan_probes();
    ((struct tracer_arm *)request.head)->when = TRACER_ON_LOAD;
    assert_success(arm());
    assert_success(arm());
    assert_int_equal(query().waiting, 1);
    assert_success(remove_probes());
    assert_int_equal(query().waiting, 0);
}

static void a_removal_stops_only_the_sources_that_it_names(void **state)
{
    const struct tracer_source marks = {FIRST_NUMBER, FBT_ENTRY, TRACER_ACTIVITY,
                                        .bit = ACTIVITY_MARK};
    const uint32_t others[] = {FIRST_NUMBER + 1, UINT32_MAX};
    struct tracer_calls calls;

    assert_success(exchange(TRACER_GET_CALLS, NULL, 0, &calls, sizeof(calls)));
    assert_success(ask(TRACER_ARM_SOURCES, &marks, sizeof(marks)));
    assert_success(ask(TRACER_REMOVE, others, sizeof(others)));
    assert_true(calls.is_on());
    assert_success(remove_probes());
    assert_false(calls.is_on());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removal_restores_every_byte_and_frees_the_numbers),
        cmocka_unit_test(one_bad_probe_leaves_all_the_code_alone),
        cmocka_unit_test(a_patch_that_somebody_has_overwritten_is_not_removed),
        cmocka_unit_test(padding_stays_until_every_thread_has_been_seen),
        cmocka_unit_test(two_probes_on_one_function_are_refused),
        cmocka_unit_test(a_stopped_tracepoint_does_not_start_on_another_drivers_patch),
        cmocka_unit_test(a_waiting_request_can_be_replaced_and_withdrawn),
        cmocka_unit_test(a_removal_stops_only_the_sources_that_it_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
