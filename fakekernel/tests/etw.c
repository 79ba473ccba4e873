/* Event tracing, as far as a driver that is not the trace extension can see it. */
#include "cores/ports/nt/ddk/etw.h"
#include "fakekernel/etw/wpp.h"
#include "fixtures/cmocka/driver.h"

static const GUID guid = {0x7e57, 1, 2, {3}};

struct heard {
    ULONG count;
    ULONG code;
    UCHAR level;
    ULONG64 any;
    ULONG64 all;
};

static void NTAPI on_enable(LPCGUID source, ULONG code, UCHAR level, ULONGLONG any, ULONGLONG all,
                            PEVENT_FILTER_DESCRIPTOR filter, void *context)
{
    struct heard *heard = context;

    *heard = (struct heard){heard->count + 1, code, level, any, all};
}

static ULONG start(PCWSTR name)
{
    ULONG logger;

    assert_success(etw_start_logger(name, &logger));
    return logger;
}

static void loggers_go_by_id_or_name(void **state)
{
    const ULONG logger = start(L"First");
    WMI_LOGGER_INFORMATION named = {.LoggerName = RTL_CONSTANT_STRING(L"FIRST")};
    ULONG other;

    assert_int_equal(etw_start_logger(L"first", &other), STATUS_OBJECT_NAME_COLLISION);
    assert_int_equal(etw_start_logger(L"", &other), STATUS_INVALID_PARAMETER);
    assert_success(etw_control_logger(EtwQueryLoggerCode, &named));
    assert_int_equal(named.Wnode.HistoricalContext, logger);
    assert_int_equal(ZwTraceControl(EtwStopLoggerCode, &named, 8, &named, sizeof(named), &other),
                     STATUS_INVALID_PARAMETER);
    named.Wnode.HistoricalContext = 0;
    assert_success(etw_control_logger(EtwStopLoggerCode, &named));
    assert_int_equal(etw_stop_logger(logger), STATUS_WMI_INSTANCE_NOT_FOUND);
    assert_int_equal(etw_enable_provider(logger, &guid), STATUS_WMI_INSTANCE_NOT_FOUND);
}

static void a_provider_hears_what_its_loggers_want_together(void **state)
{
    const ULONG early = start(L"Early");
    const ULONG late = start(L"Late");
    struct heard heard = {0};
    REGHANDLE provider;

    assert_success(etw_control_provider(early, &guid, ETW_CONTROL_ENABLE, 2, 0x3, 0x1));
    assert_success(EtwRegister(&guid, on_enable, &heard, &provider));
    assert_true(heard.count == 1 && heard.level == 2 && heard.any == 0x3 && heard.all == 0x1);
    assert_success(etw_control_provider(late, &guid, ETW_CONTROL_ENABLE, 4, 0x8, 0));
    assert_true(heard.count == 2 && heard.level == 4 && heard.any == 0xb && heard.all == 0);
    assert_true(EtwProviderEnabled(provider, 2, 0x1) && EtwProviderEnabled(provider, 4, 0x8));
    assert_false(EtwEventEnabled(provider, &(EVENT_DESCRIPTOR){.Level = 4, .Keyword = 0x1}));
    assert_success(etw_control_provider(late, &guid, ETW_CONTROL_CAPTURE_STATE, 0, 0, 0));
    assert_int_equal(heard.code, ETW_CONTROL_CAPTURE_STATE);
    assert_success(etw_control_provider(late, &guid, ETW_CONTROL_DISABLE, 0, 0, 0));
    assert_true(heard.code == ETW_CONTROL_ENABLE && heard.level == 2);
    assert_success(etw_stop_logger(early));
    assert_int_equal(heard.code, ETW_CONTROL_DISABLE);
    assert_false(EtwProviderEnabled(provider, 0, 0));
    assert_success(EtwUnregister(provider));
    assert_int_equal(EtwUnregister(provider), STATUS_INVALID_HANDLE);
    assert_success(etw_stop_logger(late));
}

static void the_zero_guid_is_every_provider_without_a_rule(void **state)
{
    REGHANDLE present;
    REGHANDLE future;

    assert_success(EtwRegister(&guid, NULL, NULL, &present));
    const ULONG logger = start(L"All");
    assert_success(etw_control_provider(logger, &(GUID){0}, ETW_CONTROL_ENABLE, 0, 0, 0));
    assert_success(EtwRegister(&(GUID){.Data1 = 1}, NULL, NULL, &future));
    assert_true(EtwProviderEnabled(present, 200, 0x10) && EtwProviderEnabled(future, 200, 0x10));
    assert_success(etw_enable_provider(logger, &guid));
    assert_false(EtwProviderEnabled(present, 200, 0x10));
    assert_success(etw_stop_logger(logger));
    assert_false(EtwProviderEnabled(future, 0, 0));
    assert_success(EtwUnregister(present));
    assert_success(EtwUnregister(future));
}

static NTSTATUS write_bytes(REGHANDLE provider, const void *bytes, ULONG size)
{
    return EtwWrite(provider, &(EVENT_DESCRIPTOR){0}, NULL, 1,
                    &(EVENT_DATA_DESCRIPTOR){(ULONG_PTR)bytes, size, 0});
}

static void what_cannot_be_written_is_counted(void **state)
{
    static UCHAR largest[MAXUSHORT - sizeof(EVENT_HEADER)];
    const ULONG logger = start(L"Losses");
    WMI_LOGGER_INFORMATION end = {.Wnode.HistoricalContext = logger};
    REGHANDLE provider;

    assert_success(EtwRegister(&guid, NULL, NULL, &provider));
    assert_success(write_bytes(provider, largest, MAXULONG));
    assert_success(etw_enable_provider(logger, &guid));
    assert_success(write_bytes(provider, largest, sizeof(largest)));
    assert_int_equal(write_bytes(provider, largest, sizeof(largest) + 1), STATUS_BUFFER_OVERFLOW);
    assert_int_equal(write_bytes(provider, largest, MAXULONG), STATUS_BUFFER_OVERFLOW);
    assert_int_equal(write_bytes(provider, NULL, 1), STATUS_ACCESS_VIOLATION);
    assert_int_equal(write_bytes(0, largest, 1), STATUS_INVALID_HANDLE);
    assert_int_equal(EtwSetInformation(provider, EventProviderSetTraits, "\5\0P", 4),
                     STATUS_INVALID_PARAMETER);
    assert_success(etw_control_logger(EtwStopLoggerCode, &end));
    assert_int_equal(end.BuffersWritten, 1);
    assert_int_equal(end.EventsLost, 3);
    assert_success(EtwUnregister(provider));
}

static void a_thread_has_an_activity(void **state)
{
    GUID first;
    GUID second;

    assert_success(EtwActivityIdControl(EVENT_ACTIVITY_CTRL_CREATE_ID, &first));
    assert_success(EtwActivityIdControl(EVENT_ACTIVITY_CTRL_SET_ID, &first));
    assert_success(EtwActivityIdControl(EVENT_ACTIVITY_CTRL_CREATE_SET_ID, &second));
    assert_memory_equal(&first, &second, sizeof(GUID));
    assert_success(EtwActivityIdControl(EVENT_ACTIVITY_CTRL_GET_SET_ID, &second));
    assert_false(RtlEqualMemory(&first, &second, sizeof(GUID)));
    assert_success(EtwActivityIdControl(EVENT_ACTIVITY_CTRL_GET_ID, &second));
    assert_memory_equal(&first, &second, sizeof(GUID));
}

static void NTAPI on_control(LPCGUID source, UCHAR code, void *enabled, void *handle)
{
    *(TRACEHANDLE *)handle = code == ETW_CONTROL_ENABLE ? *(TRACEHANDLE *)enabled : 0;
}

static void a_classic_provider_gets_a_handle(void **state)
{
    const ULONG logger = start(L"Classic");
    WNODE_HEADER node = {0};
    REGHANDLE provider;
    ULONG value;

    assert_success(
        EtwRegisterClassicProvider(&guid, 0, on_control, &node.HistoricalContext, &provider));
    assert_success(etw_control_provider(logger, &guid, ETW_CONTROL_ENABLE, 3, 0x50, 0));
    assert_success(WmiQueryTraceInformation(TraceEnableLevelClass, &value, 4, NULL, &node));
    assert_int_equal(value, 3);
    assert_success(WmiQueryTraceInformation(TraceEnableFlagsClass, &value, 4, NULL, &node));
    assert_int_equal(value, 0x50);

    const TRACEHANDLE handle = node.HistoricalContext;
    assert_success(WmiTraceMessage(handle, TRACE_MESSAGE_GUID, &guid, 1, NULL));
    assert_success(etw_stop_logger(logger));
    assert_int_equal(node.HistoricalContext, 0);
    assert_int_equal(WmiTraceMessage(handle, 0, NULL, 1, NULL), STATUS_INVALID_HANDLE);
    assert_success(EtwUnregister(provider));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loggers_go_by_id_or_name),
        cmocka_unit_test(a_provider_hears_what_its_loggers_want_together),
        cmocka_unit_test(the_zero_guid_is_every_provider_without_a_rule),
        cmocka_unit_test(what_cannot_be_written_is_counted),
        cmocka_unit_test(a_thread_has_an_activity),
        cmocka_unit_test(a_classic_provider_gets_a_handle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
