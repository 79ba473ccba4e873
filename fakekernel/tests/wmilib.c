/* WMILIB.SYS's part in requests for data. The test stands in for a consumer. */
#include "fakekernel/tests/files.h"

#include <wmilib.h>
#include <wmistr.h>

enum {
    INSTANCES = 3,
    DATA = 80, /* where a request for one instance has its data */
};

static const GUID guids[] = {{1, 0, 0, {0}}, {2, 0, 0, {0}}, {3, 0, 0, {0}}};
static PDEVICE_OBJECT device;
static ULONG told; /* the last call's arguments, as decimal digits */
static union {
    WNODE_HEADER header;
    WNODE_ALL_DATA all;
    WNODE_SINGLE_INSTANCE instance;
    WNODE_SINGLE_ITEM item;
    WNODE_METHOD_ITEM method;
    WNODE_TOO_SMALL too_small;
    CHAR bytes[256];
} node;

/* Instance N is N + 1 bytes of the Nth letter. */
static NTSTATUS NTAPI query(PDEVICE_OBJECT object, PIRP irp, ULONG block, ULONG first, ULONG count,
                            PULONG lengths, ULONG room, PUCHAR buffer)
{
    const ULONG needed = (count - 1) * sizeof(ULONG64) + first + count;

    if (room < needed) {
        return WmiCompleteRequest(object, irp, STATUS_BUFFER_TOO_SMALL, needed, IO_NO_INCREMENT);
    }
    for (ULONG i = 0; i < count; i++) {
        lengths[i] = first + i + 1;
        RtlFillMemory(buffer + i * sizeof(ULONG64), lengths[i], (UCHAR)('a' + first + i));
    }
    return WmiCompleteRequest(object, irp, STATUS_SUCCESS, needed, IO_NO_INCREMENT);
}

static NTSTATUS finish(PIRP irp, ULONG arguments, ULONG used)
{
    told = arguments;
    return WmiCompleteRequest(device, irp, STATUS_SUCCESS, used, IO_NO_INCREMENT);
}

static NTSTATUS NTAPI set_block(PDEVICE_OBJECT object, PIRP irp, ULONG block, ULONG instance,
                                ULONG size, PUCHAR buffer)
{
    return finish(irp, block * 1000 + instance * 100 + size * 10 + *buffer, 0);
}

static NTSTATUS NTAPI set_item(PDEVICE_OBJECT object, PIRP irp, ULONG block, ULONG instance,
                               ULONG item, ULONG size, PUCHAR buffer)
{
    return finish(irp, instance * 1000 + item * 100 + size * 10 + *buffer, 0);
}

static NTSTATUS NTAPI execute(PDEVICE_OBJECT object, PIRP irp, ULONG block, ULONG instance,
                              ULONG method, ULONG size, ULONG room, PUCHAR buffer)
{
    *buffer = 'm';
    return finish(irp, method * 100 + size * 10 + room, 1);
}

static NTSTATUS NTAPI control(PDEVICE_OBJECT object, PIRP irp, ULONG block,
                              WMIENABLEDISABLECONTROL what, BOOLEAN enable)
{
    return finish(irp, block * 100 + what * 10 + enable, 0);
}

static WMIGUIDREGINFO blocks[] = {{&guids[0], 1, 0}, {&guids[1], INSTANCES, 0}};
static WMILIB_CONTEXT library = {
    RTL_NUMBER_OF(blocks), blocks, NULL, query, set_block, set_item, execute, control,
};

static NTSTATUS NTAPI dispatch(PDEVICE_OBJECT object, PIRP irp)
{
    SYSCTL_IRP_DISPOSITION disposition;
    const NTSTATUS status = WmiSystemControl(&library, object, irp, &disposition);

    if (disposition != IrpProcessed) {
        IoCompleteRequest(irp, IO_NO_INCREMENT);
    }
    return status;
}

static NTSTATUS send(UCHAR minor, const GUID *guid, ULONG size)
{
    PIRP irp = IoBuildSynchronousFsdRequest(IRP_MJ_SYSTEM_CONTROL, device, NULL, 0, NULL, NULL,
                                            &io_status);
    PIO_STACK_LOCATION location = IoGetNextIrpStackLocation(irp);

    node.header.Flags = WNODE_FLAG_STATIC_INSTANCE_NAMES;
    location->MinorFunction = minor;
    location->Parameters.WMI.ProviderId = (ULONG_PTR)device;
    location->Parameters.WMI.DataPath = (void *)guid;
    location->Parameters.WMI.BufferSize = size;
    location->Parameters.WMI.Buffer = &node;
    return IoCallDriver(device, irp);
}

static void all_instances_come_once_the_buffer_is_large_enough(void **state)
{
    const OFFSETINSTANCEDATAANDLENGTH *places =
        (void *)(node.bytes + offsetof(WNODE_ALL_DATA, OffsetInstanceDataAndLength));

    assert_int_equal(send(IRP_MN_QUERY_ALL_DATA, &guids[1], sizeof(node.header)),
                     STATUS_BUFFER_TOO_SMALL);
    assert_success(send(IRP_MN_QUERY_ALL_DATA, &guids[1], sizeof(node.too_small)));
    assert_true(node.header.Flags & WNODE_FLAG_TOO_SMALL);

    const ULONG needed = node.too_small.SizeNeeded;
    assert_success(send(IRP_MN_QUERY_ALL_DATA, &guids[1], needed));
    assert_int_equal(io_status.Information, needed);
    assert_int_equal(node.all.InstanceCount, INSTANCES);
    for (ULONG i = 0; i < INSTANCES; i++) {
        assert_int_equal(places[i].OffsetInstanceData % sizeof(ULONG64), 0);
        assert_int_equal(places[i].LengthInstanceData, i + 1);
        assert_int_equal(node.bytes[places[i].OffsetInstanceData + i], 'a' + i);
    }
}

static void one_instance_can_be_read_and_changed(void **state)
{
    node.instance.InstanceIndex = 2;
    node.instance.DataBlockOffset = DATA;
    assert_int_equal(send(IRP_MN_QUERY_SINGLE_INSTANCE, &guids[0], sizeof(node)),
                     STATUS_WMI_INSTANCE_NOT_FOUND);
    assert_success(send(IRP_MN_QUERY_SINGLE_INSTANCE, &guids[1], sizeof(node)));
    assert_int_equal(node.header.BufferSize, DATA + 3);
    assert_memory_equal(node.bytes + DATA, "ccc", 3);

    node.bytes[DATA] = 7;
    assert_success(send(IRP_MN_CHANGE_SINGLE_INSTANCE, &guids[1], sizeof(node)));
    assert_int_equal(told, 1237);
    node.item.ItemId = 5;
    node.item.DataBlockOffset = DATA;
    node.item.SizeDataItem = 4;
    assert_success(send(IRP_MN_CHANGE_SINGLE_ITEM, &guids[1], sizeof(node)));
    assert_int_equal(told, 2547);
}

static void methods_and_switches_reach_the_driver(void **state)
{
    node.method.MethodId = 6;
    node.method.DataBlockOffset = DATA;
    node.method.SizeDataBlock = 2;
    assert_success(send(IRP_MN_EXECUTE_METHOD, &guids[1], DATA + 9));
    assert_true(told == 629 && node.method.SizeDataBlock == 1 && node.bytes[DATA] == 'm');
    assert_success(send(IRP_MN_ENABLE_EVENTS, &guids[1], 0));
    assert_int_equal(told, 101);
    assert_success(send(IRP_MN_DISABLE_COLLECTION, &guids[1], 0));
    assert_int_equal(told, 110);
}

static void what_the_driver_lacks_is_answered_for_it(void **state)
{
    library = (WMILIB_CONTEXT){.GuidCount = RTL_NUMBER_OF(blocks), blocks, NULL, query};
    assert_int_equal(send(IRP_MN_QUERY_ALL_DATA, &guids[2], sizeof(node)),
                     STATUS_WMI_GUID_NOT_FOUND);
    assert_int_equal(send(IRP_MN_CHANGE_SINGLE_INSTANCE, &guids[1], sizeof(node)),
                     STATUS_WMI_READ_ONLY);
    assert_int_equal(send(IRP_MN_CHANGE_SINGLE_ITEM, &guids[1], sizeof(node)),
                     STATUS_WMI_READ_ONLY);
    assert_int_equal(send(IRP_MN_EXECUTE_METHOD, &guids[1], sizeof(node)),
                     STATUS_INVALID_DEVICE_REQUEST);
    assert_success(send(IRP_MN_ENABLE_COLLECTION, &guids[1], 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_instances_come_once_the_buffer_is_large_enough),
        cmocka_unit_test(one_instance_can_be_read_and_changed),
        cmocka_unit_test(methods_and_switches_reach_the_driver),
        cmocka_unit_test(what_the_driver_lacks_is_answered_for_it),
    };

    test_driver->MajorFunction[IRP_MJ_SYSTEM_CONTROL] = dispatch;
    device = create_device(NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
