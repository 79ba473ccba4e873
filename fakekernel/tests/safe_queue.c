/* Cancel-safe IRP queues. */
#include "fixtures/cmocka/driver.h"

static IO_CSQ queue;
static LIST_ENTRY list;
static KSPIN_LOCK lock;
static PIRP cancelled;

static NTSTATUS NTAPI insert(PIO_CSQ csq, PIRP irp, PVOID refuse)
{
    if (refuse) {
        return STATUS_DEVICE_BUSY;
    }
    InsertTailList(&list, &irp->Tail.Overlay.ListEntry);
    return STATUS_SUCCESS;
}

static void NTAPI insert_plainly(PIO_CSQ csq, PIRP irp)
{
    insert(csq, irp, NULL);
}

static void NTAPI unlink(PIO_CSQ csq, PIRP irp)
{
    RemoveEntryList(&irp->Tail.Overlay.ListEntry);
}

static PIRP NTAPI peek(PIO_CSQ csq, PIRP after, PVOID context)
{
    PLIST_ENTRY next = after ? after->Tail.Overlay.ListEntry.Flink : list.Flink;
    return next == &list ? NULL : CONTAINING_RECORD(next, IRP, Tail.Overlay.ListEntry);
}

static void NTAPI acquire(PIO_CSQ csq, PKIRQL irql)
{
    KeAcquireSpinLock(&lock, irql);
}

static void NTAPI release(PIO_CSQ csq, KIRQL irql)
{
    KeReleaseSpinLock(&lock, irql);
}

static void NTAPI complete(PIO_CSQ csq, PIRP irp)
{
    cancelled = irp;
}

static PIRP new_irp(void)
{
    PIRP irp = IoAllocateIrp(1, FALSE);

    IoSetNextIrpStackLocation(irp);
    return irp;
}

static void each_irp_leaves_once_whether_removed_or_cancelled(void **state)
{
    PIRP irps[] = {new_irp(), new_irp(), new_irp(), new_irp()};
    IO_CSQ_IRP_CONTEXT contexts[4];

    InitializeListHead(&list);
    assert_success(
        IoCsqInitialize(&queue, insert_plainly, unlink, peek, acquire, release, complete));
    for (int i = 0; i < 4; i++) {
        IoCsqInsertIrp(&queue, irps[i], i % 2 ? &contexts[i] : NULL);
        assert_true(IoGetCurrentIrpStackLocation(irps[i])->Control & SL_PENDING_RETURNED);
    }
    for (int i = 0; i < 2; i++) {
        assert_true(IoCancelIrp(irps[i]));
        assert_ptr_equal(cancelled, irps[i]);
    }
    assert_null(IoCsqRemoveIrp(&queue, &contexts[1]));
    assert_ptr_equal(IoCsqRemoveIrp(&queue, &contexts[3]), irps[3]);
    assert_ptr_equal(IoCsqRemoveNextIrp(&queue, NULL), irps[2]);
    assert_null(IoCsqRemoveNextIrp(&queue, NULL));
    for (int i = 0; i < 4; i++) {
        assert_false(IoCancelIrp(irps[i]));
        IoFreeIrp(irps[i]);
    }
}

static void a_refused_or_already_cancelled_irp_is_not_kept(void **state)
{
    PIRP irp = new_irp();

    cancelled = NULL;
    InitializeListHead(&list);
    assert_success(IoCsqInitializeEx(&queue, insert, unlink, peek, acquire, release, complete));
    assert_int_equal(IoCsqInsertIrpEx(&queue, irp, NULL, irp), STATUS_DEVICE_BUSY);
    assert_false(IoCancelIrp(irp));
    assert_null(cancelled);

    assert_success(IoCsqInsertIrpEx(&queue, irp, NULL, NULL));
    assert_ptr_equal(cancelled, irp);
    assert_true(IsListEmpty(&list));
    IoFreeIrp(irp);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_irp_leaves_once_whether_removed_or_cancelled),
        cmocka_unit_test(a_refused_or_already_cancelled_irp_is_not_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
