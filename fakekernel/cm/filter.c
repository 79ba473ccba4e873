/* Registry filters: drivers' callbacks before and after each operation. */
#include "fakekernel/cm/internal.h"
#include "fakekernel/ex/altitude.h"
#include "fakekernel/mm/mm.h"

typedef struct _CM_FILTER {
    EX_FILTER Filter;
    PEX_CALLBACK_FUNCTION Function;
    PVOID Context;
    LONGLONG Cookie;
    LIST_ENTRY KeyContexts;
} CM_FILTER;

/* The two members that every operation's arguments have, side by side. */
typedef struct _CM_CONTEXTS {
    PVOID CallContext;
    PVOID ObjectContext;
} CM_CONTEXTS;

/* It holds a reference to the key object. */
typedef struct _CM_KEY_CONTEXT {
    LIST_ENTRY Link;
    CM_KEY *Key;
    PVOID Context;
} CM_KEY_CONTEXT;

/* A thread that is in a filter. What it does from there is shown only to the filters below. */
typedef struct _CM_VISIT {
    LIST_ENTRY Link;
    PKTHREAD Thread;
    CM_FILTER *Filter;
} CM_VISIT;

static EX_FILTER_LIST CmpFilters = EX_EMPTY_FILTER_LIST(CmpFilters);
static STATIC_LIST(CmpVisits);   /* the newest first */
static KSPIN_LOCK CmpFilterLock; /* guards the visits and the contexts */

static CM_FILTER *CmpNextFilter(const CM_FILTER *Above)
{
    return (CM_FILTER *)ExHoldNextFilter(&CmpFilters, (const EX_FILTER *)Above);
}

static CM_FILTER *CmpHoldFilter(LONGLONG Cookie)
{
    CM_FILTER *Filter = CmpNextFilter(NULL);

    while (Filter && Filter->Cookie != Cookie) {
        Filter = (CM_FILTER *)ExMoveToNextFilter(&CmpFilters, &Filter->Filter);
    }
    return Filter;
}

static NTSTATUS CmpCall(CM_FILTER *Filter, REG_NOTIFY_CLASS Class, PVOID Arguments)
{
    CM_VISIT Visit = {.Thread = KeGetCurrentThread(), .Filter = Filter};

    ExInterlockedInsertHeadList(&CmpVisits, &Visit.Link, &CmpFilterLock);
    const NTSTATUS Status = Filter->Function(Filter->Context, (PVOID)(ULONG_PTR)Class, Arguments);
    const KIRQL Irql = KiLock(&CmpFilterLock);
    RemoveEntryList(&Visit.Link);
    KiUnlock(&CmpFilterLock, Irql);
    return Status;
}

static const CM_FILTER *CmpVisitedFilter(VOID)
{
    const KIRQL Irql = KiLock(&CmpFilterLock);
    const CM_FILTER *Filter = NULL;

    FOR_EACH_ENTRY (CM_VISIT, Visit, &CmpVisits, Link) {
        if (!Filter && Visit->Thread == KeGetCurrentThread()) {
            Filter = Visit->Filter;
        }
    }
    KiUnlock(&CmpFilterLock, Irql);
    return Filter;
}

/* It needs the lock. With no key, any will do. */
static CM_KEY_CONTEXT *CmpFindContext(const CM_FILTER *Filter, const CM_KEY *Key)
{
    FOR_EACH_ENTRY (CM_KEY_CONTEXT, Entry, &Filter->KeyContexts, Link) {
        if (!Key || Entry->Key == Key) {
            return Entry;
        }
    }
    return NULL;
}

/* It needs the lock. */
static CM_KEY_CONTEXT *CmpAddContext(CM_FILTER *Filter, CM_KEY *Key)
{
    CM_KEY_CONTEXT *Entry = MmAllocateZeroed(sizeof(*Entry), "CMcc");

    if (Entry) {
        ObReferenceObject(Key);
        Entry->Key = Key;
        InsertHeadList(&Filter->KeyContexts, &Entry->Link);
    }
    return Entry;
}

static PVOID CmpContextOf(const CM_FILTER *Filter, const CM_KEY *Key)
{
    const KIRQL Irql = KiLock(&CmpFilterLock);
    const CM_KEY_CONTEXT *Entry = Key ? CmpFindContext(Filter, Key) : NULL;
    PVOID Context = Entry ? Entry->Context : NULL;

    KiUnlock(&CmpFilterLock, Irql);
    return Context;
}

static BOOLEAN CmpCleanUpContext(CM_FILTER *Filter, const CM_KEY *Key)
{
    const KIRQL Irql = KiLock(&CmpFilterLock);
    CM_KEY_CONTEXT *Entry = CmpFindContext(Filter, Key);

    if (Entry) {
        RemoveEntryList(&Entry->Link);
    }
    KiUnlock(&CmpFilterLock, Irql);
    if (!Entry) {
        return FALSE;
    }
    CmpCall(Filter, RegNtCallbackObjectContextCleanup,
            &(REG_CALLBACK_CONTEXT_CLEANUP_INFORMATION){Entry->Key, Entry->Context, NULL});
    ObDereferenceObject(Entry->Key);
    ExFreePool(Entry);
    return TRUE;
}

/* A filter that stops an operation gets no call after it. Those above it do. */
static NTSTATUS CmpFilterBelow(const CM_FILTER *Above, const CM_OPERATION *Operation, CM_KEY *Key,
                               PVOID Arguments)
{
    const BOOLEAN Closes = Operation->Pre == RegNtPreKeyHandleClose;
    const BOOLEAN Opens =
        Operation->Pre == RegNtPreOpenKeyEx || Operation->Pre == RegNtPreCreateKeyEx;
    CM_CONTEXTS *Contexts = (CM_CONTEXTS *)((PUCHAR)Arguments + Operation->CallContext);
    CM_FILTER *Filter = CmpNextFilter(Above);

    if (!Filter) {
        return Closes ? STATUS_SUCCESS : CmpPerform(Operation, Key, Arguments);
    }
    Contexts->CallContext = NULL;
    Contexts->ObjectContext = CmpContextOf(Filter, Key);
    NTSTATUS Status = CmpCall(Filter, Operation->Pre, Arguments);
    if (NT_SUCCESS(Status) || Closes) {
        REG_POST_OPERATION_INFORMATION Post = {.PreInformation = Arguments,
                                               .CallContext = Contexts->CallContext};

        Status = Post.Status = Post.ReturnStatus =
            CmpFilterBelow(Filter, Operation, Key, Arguments);
        Post.Object = Opens ? *((REG_OPEN_KEY_INFORMATION_V1 *)Arguments)->ResultObject : Key;
        Post.ObjectContext = CmpContextOf(Filter, Post.Object);
        if (CmpCall(Filter, Operation->Post, &Post) == STATUS_CALLBACK_BYPASS) {
            Status = Post.ReturnStatus;
        }
    } else if (Status == STATUS_CALLBACK_BYPASS) {
        Status = STATUS_SUCCESS;
    }
    if (Closes) {
        CmpCleanUpContext(Filter, Key);
    }
    ExReleaseFilter(&Filter->Filter);
    return Status;
}

NTSTATUS CmpFilter(const CM_OPERATION *Operation, CM_KEY *Key, PVOID Arguments)
{
    return ExHasFilters(&CmpFilters) ? CmpFilterBelow(CmpVisitedFilter(), Operation, Key, Arguments)
                                     : CmpPerform(Operation, Key, Arguments);
}

VOID CmpTellFiltersOfClose(CM_KEY *Key)
{
    static const CM_OPERATION Operation =
        CM_OPERATION_OF(KeyHandleClose, REG_KEY_HANDLE_CLOSE_INFORMATION, 0, NULL);
    CmpFilter(&Operation, Key, &(REG_KEY_HANDLE_CLOSE_INFORMATION){.Object = Key});
}

NTSTATUS NTAPI CmRegisterCallbackEx(PEX_CALLBACK_FUNCTION Function, PCUNICODE_STRING Altitude,
                                    PVOID Driver, PVOID Context, PLARGE_INTEGER Cookie,
                                    PVOID Reserved)
{
    static _Atomic LONG LastCookie;

    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlExApcLte2, NULL);
    CM_FILTER *Filter = MmAllocateZeroed(sizeof(*Filter), "CMcb");
    if (!Filter) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Filter = (CM_FILTER){.Function = Function, .Context = Context, .Cookie = ++LastCookie};
    InitializeListHead(&Filter->KeyContexts);
    Cookie->QuadPart = Filter->Cookie;

    const NTSTATUS Status = ExInsertFilter(&CmpFilters, &Filter->Filter, Altitude, Function);
    if (!NT_SUCCESS(Status)) {
        ExFreePool(Filter);
    }
    return Status;
}

NTSTATUS NTAPI CmRegisterCallback(PEX_CALLBACK_FUNCTION Function, PVOID Context,
                                  PLARGE_INTEGER Cookie)
{
    return CmRegisterCallbackEx(Function, NULL, NULL, Context, Cookie, NULL);
}

NTSTATUS NTAPI CmUnRegisterCallback(LARGE_INTEGER Cookie)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlExApcLte2, NULL);
    CM_FILTER *Filter = CmpHoldFilter(Cookie.QuadPart);

    if (!Filter) {
        return STATUS_INVALID_PARAMETER;
    }
    ExReleaseFilter(&Filter->Filter);
    ExRunDownFilter(&Filter->Filter);
    while (CmpCleanUpContext(Filter, NULL)) {
    }
    ExRemoveFilter(&CmpFilters, &Filter->Filter);
    ExFreePool(Filter);
    return STATUS_SUCCESS;
}

VOID NTAPI CmGetCallbackVersion(PULONG Major, PULONG Minor)
{
    if (Major) {
        *Major = 1;
    }
    if (Minor) {
        *Minor = 1;
    }
}

static BOOLEAN CmpIsKey(PVOID Object)
{
    return Object && ObGetObjectType(Object) == &CmpKeyType;
}

NTSTATUS NTAPI CmSetCallbackObjectContext(PVOID Object, PLARGE_INTEGER Cookie, PVOID Context,
                                          PVOID *Previous)
{
    CM_FILTER *Filter = CmpIsKey(Object) ? CmpHoldFilter(Cookie->QuadPart) : NULL;
    PVOID Old = NULL;

    if (!Filter) {
        return STATUS_INVALID_PARAMETER;
    }
    const KIRQL Irql = KiLock(&CmpFilterLock);
    CM_KEY_CONTEXT *Entry = CmpFindContext(Filter, Object);
    if (!Entry) {
        Entry = CmpAddContext(Filter, Object);
    }
    if (Entry) {
        Old = Entry->Context;
        Entry->Context = Context;
    }
    KiUnlock(&CmpFilterLock, Irql);
    ExReleaseFilter(&Filter->Filter);
    if (Previous) {
        *Previous = Old;
    }
    return Entry ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}

/* A cookie stays good while its filter is being unregistered. */
static NTSTATUS CmpIdentify(const LARGE_INTEGER *Cookie, CM_KEY *Key, PULONG_PTR Id,
                            PUNICODE_STRING Name)
{
    const CM_FILTER *Visited = CmpVisitedFilter();
    NTSTATUS Status = STATUS_SUCCESS;

    if (!Visited || Visited->Cookie != Cookie->QuadPart) {
        CM_FILTER *Filter = CmpHoldFilter(Cookie->QuadPart);

        if (!Filter) {
            return STATUS_INVALID_PARAMETER;
        }
        ExReleaseFilter(&Filter->Filter);
    }
    if (Id) {
        *Id = (ULONG_PTR)Key->Node;
    }
    ExAcquireFastMutex(&CmpLock);
    if (Name && !Name->Buffer) {
        Status = CmpFullName(Key->Node, Name);
    }
    ExReleaseFastMutex(&CmpLock);
    return Status;
}

NTSTATUS NTAPI CmCallbackGetKeyObjectID(PLARGE_INTEGER Cookie, PVOID Object, PULONG_PTR Id,
                                        PCUNICODE_STRING *Name)
{
    CM_KEY *Key = Object;
    const NTSTATUS Status = CmpIsKey(Key)
                                ? CmpIdentify(Cookie, Key, Id, Name ? &Key->FilterName : NULL)
                                : STATUS_INVALID_PARAMETER;

    if (NT_SUCCESS(Status) && Name) {
        *Name = &Key->FilterName;
    }
    return Status;
}

VOID NTAPI CmCallbackReleaseKeyObjectIDEx(PCUNICODE_STRING Name)
{
    RtlFreeUnicodeString((PUNICODE_STRING)Name);
    ExFreePool((PVOID)Name);
}

NTSTATUS NTAPI CmCallbackGetKeyObjectIDEx(PLARGE_INTEGER Cookie, PVOID Object, PULONG_PTR Id,
                                          PCUNICODE_STRING *Name, ULONG Flags)
{
    if (!CmpIsKey(Object) || Flags != 0) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!Name) {
        return CmpIdentify(Cookie, Object, Id, NULL);
    }
    PUNICODE_STRING Copy = MmAllocateZeroed(sizeof(*Copy), "CMnb");
    if (!Copy) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = CmpIdentify(Cookie, Object, Id, Copy);
    if (NT_SUCCESS(Status)) {
        *Name = Copy;
    } else {
        ExFreePool(Copy);
    }
    return Status;
}

/* There are no transactions for a key to be bound to. */
PVOID NTAPI CmGetBoundTransaction(PLARGE_INTEGER Cookie, PVOID Object)
{
    return NULL;
}
