/* Callback objects: named lists of routines, through which drivers notify each other. */
#include "fakekernel/ex/altitude.h"
#include "fakekernel/ex/verifier.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/ob.h"

#define CALLBACK_MODIFY_STATE 0x1
#define CALLBACK_ACCESS       (STANDARD_RIGHTS_REQUIRED | SYNCHRONIZE | CALLBACK_MODIFY_STATE)

typedef struct _CALLBACK_OBJECT {
    EX_FILTER_LIST Registrations;
    BOOLEAN AllowsMany;
    _Atomic LONG Users;
} CALLBACK_OBJECT;

typedef struct _EX_REGISTRATION {
    EX_FILTER Filter;
    CALLBACK_OBJECT *Callback; /* referenced */
    PCALLBACK_FUNCTION Function;
    PVOID Context;
} EX_REGISTRATION;

static OBJECT_TYPE ExpCallbackType = {
    .Name = L"Callback",
    .Mapping = {STANDARD_RIGHTS_READ, STANDARD_RIGHTS_WRITE | CALLBACK_MODIFY_STATE,
                STANDARD_RIGHTS_EXECUTE | SYNCHRONIZE, CALLBACK_ACCESS},
    .ValidAccess = CALLBACK_ACCESS,
};

static NTSTATUS ExpOpenCallback(const OBJECT_ATTRIBUTES *Original, BOOLEAN Create,
                                BOOLEAN AllowsMany, PHANDLE Handle)
{
    OBJECT_ATTRIBUTES Attributes = *Original;

    Attributes.Attributes |= OBJ_OPENIF | OBJ_KERNEL_HANDLE;
    if (!Create) {
        return ObOpenObjectByName(&Attributes, &ExpCallbackType, KernelMode, NULL, 0, NULL, Handle);
    }
    CALLBACK_OBJECT *Callback = ObAllocateObject(&ExpCallbackType, sizeof(*Callback));
    if (Callback) {
        InitializeListHead(&Callback->Registrations.Filters);
        Callback->AllowsMany = AllowsMany;
    }
    return ObInsertByName(Callback, &Attributes, KernelMode, 0, Handle);
}

/* They are made when a driver first wants a callback object. Making one twice does no harm. */
static VOID ExpCreateSystemCallbacks(VOID)
{
    static const UNICODE_STRING Names[] = {
        RTL_CONSTANT_STRING(L"\\Callback\\SetSystemTime"),
        RTL_CONSTANT_STRING(L"\\Callback\\PowerState"),
        RTL_CONSTANT_STRING(L"\\Callback\\ProcessorAdd"),
    };
    static volatile BOOLEAN Exist;

    for (ULONG Index = 0; !Exist && Index < COUNT_OF(Names); Index++) {
        const OBJECT_ATTRIBUTES Attributes =
            RTL_CONSTANT_OBJECT_ATTRIBUTES((PUNICODE_STRING)&Names[Index], OBJ_PERMANENT);
        HANDLE Handle;

        if (!NT_SUCCESS(ExpOpenCallback(&Attributes, TRUE, TRUE, &Handle))) {
            return;
        }
        ZwClose(Handle);
    }
    Exist = TRUE;
}

NTSTATUS NTAPI ExCreateCallback(PCALLBACK_OBJECT *Callback, POBJECT_ATTRIBUTES Attributes,
                                BOOLEAN Create, BOOLEAN AllowsMany)
{
    HANDLE Handle;

    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlExPassive, NULL);
    if (!Attributes->ObjectName) {
        return STATUS_UNSUCCESSFUL;
    }
    ExpCreateSystemCallbacks();
    NTSTATUS Status = ExpOpenCallback(Attributes, Create, AllowsMany, &Handle);
    if (NT_SUCCESS(Status)) {
        Status = ObReferenceObjectByHandle(Handle, 0, NULL, KernelMode, (PVOID *)Callback, NULL);
        ZwClose(Handle);
    }
    return Status;
}

PVOID NTAPI ExRegisterCallback(PCALLBACK_OBJECT Callback, PCALLBACK_FUNCTION Function,
                               PVOID Context)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlExApcLte2, Callback);
    EX_REGISTRATION *Registration = ++Callback->Users == 1 || Callback->AllowsMany
                                        ? MmAllocateZeroed(sizeof(*Registration), "CBRe")
                                        : NULL;

    if (Registration) {
        *Registration =
            (EX_REGISTRATION){.Callback = Callback, .Function = Function, .Context = Context};
        if (NT_SUCCESS(
                ExInsertFilter(&Callback->Registrations, &Registration->Filter, NULL, Function))) {
            ObReferenceObject(Callback);
            return Registration;
        }
        ExFreePool(Registration);
    }
    Callback->Users--;
    return NULL;
}

VOID NTAPI ExUnregisterCallback(PVOID Opaque)
{
    EX_REGISTRATION *Registration = Opaque;
    CALLBACK_OBJECT *Callback = Registration->Callback;

    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlExApcLte2, Callback);
    ExRunDownFilter(&Registration->Filter);
    ExRemoveFilter(&Callback->Registrations, &Registration->Filter);
    ExFreePool(Registration);
    Callback->Users--;
    ObDereferenceObject(Callback);
}

VOID NTAPI ExNotifyCallback(PCALLBACK_OBJECT Callback, PVOID Argument1, PVOID Argument2)
{
    for (EX_FILTER *Filter = ExHoldNextFilter(&Callback->Registrations, NULL); Filter;
         Filter = ExMoveToNextFilter(&Callback->Registrations, Filter)) {
        const EX_REGISTRATION *Registration = (EX_REGISTRATION *)Filter;

        Registration->Function(Registration->Context, Argument1, Argument2);
    }
}
