/* Objects and their reference counts. */
#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/ob.h"

PVOID ObAllocateObject(POBJECT_TYPE Type, SIZE_T Size)
{
    OBJECT_HEADER *Header = MmAllocateZeroed(sizeof(*Header) + Size, "Obj ");

    if (!Header) {
        return NULL;
    }
    Header->Type = Type;
    Header->References = 1;
    return Header + 1;
}

static VOID NTAPI ObpDeleteObject(PVOID Object)
{
    OBJECT_HEADER *Header = ObpHeaderOf(Object);

    if (Header->Type->Delete) {
        Header->Type->Delete(Object);
    }
    if (Header->SecurityDescriptor) {
        ExFreePool(Header->SecurityDescriptor);
    }
    ExFreePool(Header);
}

LONG_PTR FASTCALL ObfReferenceObject(PVOID Object)
{
    return ++ObpHeaderOf(Object)->References;
}

LONG_PTR FASTCALL ObfReferenceObjectWithTag(PVOID Object, ULONG Tag)
{
    return ObfReferenceObject(Object);
}

BOOLEAN FASTCALL ObReferenceObjectSafe(PVOID Object)
{
    _Atomic LONG *References = &ObpHeaderOf(Object)->References;
    LONG Seen = *References;

    while (Seen != 0 && !atomic_compare_exchange_weak(References, &Seen, Seen + 1)) {
    }
    return Seen != 0;
}

static LONG ObpDereference(PVOID Object, BOOLEAN Defer)
{
    OBJECT_HEADER *Header = ObpHeaderOf(Object);
    const LONG References = --Header->References;

    if (References > 0) {
        return References;
    }
    if (References < 0 || Header->Handles != 0 || Header->Directory) {
        KeBugCheckEx(REFERENCE_BY_POINTER, (ULONG_PTR)Header->Type, (ULONG_PTR)Object, 0, 0);
    }
    if (Defer || (Header->Type->DeleteMayWait && KeGetCurrentIrql() != PASSIVE_LEVEL)) {
        ExInitializeWorkItem(&Header->Deletion, ObpDeleteObject, Object);
        ExQueueWorkItem(&Header->Deletion, CriticalWorkQueue);
    } else {
        ObpDeleteObject(Object);
    }
    return 0;
}

LONG_PTR FASTCALL ObfDereferenceObject(PVOID Object)
{
    return ObpDereference(Object, FALSE);
}

LONG_PTR FASTCALL ObfDereferenceObjectWithTag(PVOID Object, ULONG Tag)
{
    return ObfDereferenceObject(Object);
}

VOID NTAPI ObDereferenceObjectDeferDelete(PVOID Object)
{
    ObpDereference(Object, TRUE);
}

VOID NTAPI ObDereferenceObjectDeferDeleteWithTag(PVOID Object, ULONG Tag)
{
    ObDereferenceObjectDeferDelete(Object);
}

NTSTATUS NTAPI ObReferenceObjectByPointer(PVOID Object, ACCESS_MASK Access, POBJECT_TYPE Type,
                                          KPROCESSOR_MODE Mode)
{
    if (Mode != KernelMode && ObpHeaderOf(Object)->Type != Type) {
        return STATUS_OBJECT_TYPE_MISMATCH;
    }
    ObReferenceObject(Object);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI ObReferenceObjectByPointerWithTag(PVOID Object, ACCESS_MASK Access,
                                                 POBJECT_TYPE Type, KPROCESSOR_MODE Mode, ULONG Tag)
{
    return ObReferenceObjectByPointer(Object, Access, Type, Mode);
}
