/* ObRegisterCallbacks: drivers see new handles to processes and threads, and may narrow them. */
#include "fakekernel/ex/altitude.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/internal.h"
#include "fakekernel/ps/ps.h"

typedef struct _OB_FILTER {
    EX_FILTER Filter;
    PVOID Context;
    ULONG Count;
    struct _OB_INTEREST {
        POBJECT_TYPE Type;
        OB_OPERATION Operations;
        POB_PRE_OPERATION_CALLBACK Pre;
        POB_POST_OPERATION_CALLBACK Post;
    } Interests[];
} OB_FILTER;

static EX_FILTER_LIST ObpFilters = EX_EMPTY_FILTER_LIST(ObpFilters);

static BOOLEAN ObpCanBeFiltered(const OBJECT_TYPE *Type)
{
    return Type == PspProcessTypePointer || Type == PspThreadTypePointer;
}

/* The parameters for creation are the first of those for duplication. */
static PVOID ObpCallBefore(const OB_FILTER *Filter, POB_PRE_OPERATION_CALLBACK Callback,
                           OB_NEW_HANDLE *New, OB_OPERATION Operation, ACCESS_MASK Original)
{
    OB_PRE_OPERATION_PARAMETERS Parameters = {
        .DuplicateHandleInformation = {New->Access, Original, New->Source, New->Target},
    };
    OB_PRE_OPERATION_INFORMATION Information = {
        .Operation = Operation,
        .KernelHandle = (New->Flags & OBJ_KERNEL_HANDLE) != 0,
        .Object = New->Object,
        .ObjectType = ObGetObjectType(New->Object),
        .Parameters = &Parameters,
    };

    Callback(Filter->Context, &Information);
    New->Access &= Parameters.CreateHandleInformation.DesiredAccess;
    return Information.CallContext;
}

static NTSTATUS ObpFilterFrom(OB_FILTER *Filter, ULONG Index, OB_NEW_HANDLE *New,
                              ACCESS_MASK Original, PHANDLE Handle);

static NTSTATUS ObpFilterBelow(const OB_FILTER *Above, OB_NEW_HANDLE *New, ACCESS_MASK Original,
                               PHANDLE Handle)
{
    EX_FILTER *Filter = ExHoldNextFilter(&ObpFilters, (const EX_FILTER *)Above);

    if (!Filter) {
        return ObpAddHandle(New, Handle);
    }
    const NTSTATUS Status = ObpFilterFrom((OB_FILTER *)Filter, 0, New, Original, Handle);
    ExReleaseFilter(Filter);
    return Status;
}

static NTSTATUS ObpFilterFrom(OB_FILTER *Filter, ULONG Index, OB_NEW_HANDLE *New,
                              ACCESS_MASK Original, PHANDLE Handle)
{
    const struct _OB_INTEREST *Interest = &Filter->Interests[Index];
    OB_POST_OPERATION_PARAMETERS Parameters;
    OB_POST_OPERATION_INFORMATION Post = {
        .Operation = New->Source ? OB_OPERATION_HANDLE_DUPLICATE : OB_OPERATION_HANDLE_CREATE,
        .KernelHandle = (New->Flags & OBJ_KERNEL_HANDLE) != 0,
        .Object = New->Object,
        .ObjectType = ObGetObjectType(New->Object),
        .Parameters = &Parameters,
    };
    const BOOLEAN Matches =
        Interest->Type == Post.ObjectType && (Interest->Operations & Post.Operation);

    if (Matches && Interest->Pre) {
        Post.CallContext = ObpCallBefore(Filter, Interest->Pre, New, Post.Operation, Original);
    }
    const NTSTATUS Status = Index + 1 < Filter->Count
                                ? ObpFilterFrom(Filter, Index + 1, New, Original, Handle)
                                : ObpFilterBelow(Filter, New, Original, Handle);
    if (Matches && Interest->Post) {
        Post.ReturnStatus = Status;
        Parameters.CreateHandleInformation.GrantedAccess = New->Access;
        Interest->Post(Filter->Context, &Post);
    }
    return Status;
}

NTSTATUS ObpCreateHandle(OB_NEW_HANDLE *New, PHANDLE Handle)
{
    const OBJECT_TYPE *Type = ObGetObjectType(New->Object);
    NTSTATUS Status;

    if (Type->ImpliedAccess) {
        New->Access |= Type->ImpliedAccess(New->Access);
    }
    if (ExHasFilters(&ObpFilters) && ObpCanBeFiltered(Type)) {
        KeEnterCriticalRegion();
        Status = ObpFilterBelow(NULL, New, New->Access, Handle);
        KeLeaveCriticalRegion();
    } else {
        Status = ObpAddHandle(New, Handle);
    }
    ObDereferenceObject(New->Object);
    return Status;
}

USHORT NTAPI ObGetFilterVersion(VOID)
{
    return OB_FLT_REGISTRATION_VERSION;
}

NTSTATUS NTAPI ObRegisterCallbacks(POB_CALLBACK_REGISTRATION Registration, PVOID *Handle)
{
    enum {
        InterestLimit = 4 /* two operations on each of two types */
    };
    const ULONG Count = Registration->OperationRegistrationCount;
    const VOID *Code = NULL;

    if (Registration->Version != ObGetFilterVersion() || Count == 0 || Count > InterestLimit) {
        return STATUS_INVALID_PARAMETER;
    }
    OB_FILTER *Filter = MmAllocateZeroed(offsetof(OB_FILTER, Interests[Count]), "OBfl");
    if (!Filter) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Filter->Context = Registration->RegistrationContext;
    for (; Filter->Count < Count; Filter->Count++) {
        const OB_OPERATION_REGISTRATION *Wanted =
            &Registration->OperationRegistration[Filter->Count];
        /* This is the type itself in a driver built with mingw-w64, and then `Self` is read. */
        POBJECT_TYPE Type = *Wanted->ObjectType;

        Code = Wanted->PreOperation ? (PVOID)Wanted->PreOperation : (PVOID)Wanted->PostOperation;
        if (!Code || !ObpCanBeFiltered(Type)) {
            break;
        }
        Filter->Interests[Filter->Count] = (struct _OB_INTEREST){
            Type, Wanted->Operations, Wanted->PreOperation, Wanted->PostOperation};
    }
    const NTSTATUS Status = Filter->Count == Count ? ExInsertFilter(&ObpFilters, &Filter->Filter,
                                                                    &Registration->Altitude, Code)
                                                   : STATUS_INVALID_PARAMETER;
    if (NT_SUCCESS(Status)) {
        *Handle = Filter;
    } else {
        ExFreePool(Filter);
    }
    return Status;
}

VOID NTAPI ObUnRegisterCallbacks(PVOID Handle)
{
    ExRunDownFilter(Handle);
    ExRemoveFilter(&ObpFilters, Handle);
    ExFreePool(Handle);
}
