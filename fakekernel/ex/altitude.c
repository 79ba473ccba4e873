#include "fakekernel/ex/altitude.h"

#include "fakekernel/ex/verifier.h"
#include "fakekernel/ke/ke.h"

#define NO_ALTITUDE MAXULONG64

enum {
    FilterLimit = 16, /* Each takes some of the stack of the thread that it filters. */
    WholeDigits = 10,
    FractionDigits = 9,
};

/* A decimal number, with or without a fraction. */
static BOOLEAN ExpParseAltitude(PCUNICODE_STRING Text, ULONG64 *Altitude)
{
    const ULONG Count = Text->Length / sizeof(WCHAR);
    ULONG Point = 0;

    while (Point < Count && Text->Buffer[Point] != L'.') {
        Point++;
    }
    if (Point == 0 || Point > WholeDigits) {
        return FALSE;
    }
    *Altitude = 0;
    for (ULONG Index = 0; Index < max(Count, Point + 1 + FractionDigits); Index++) {
        const ULONG Digit = Index < Count && Index != Point ? Text->Buffer[Index] - L'0' : 0;

        if (Digit > 9) {
            return FALSE;
        }
        if (Index != Point && Index <= Point + FractionDigits) {
            *Altitude = *Altitude * 10 + Digit;
        }
    }
    return TRUE;
}

NTSTATUS ExInsertFilter(EX_FILTER_LIST *List, EX_FILTER *Filter, PCUNICODE_STRING Altitude,
                        const VOID *Code)
{
    *Filter = (EX_FILTER){.Altitude = NO_ALTITUDE, .Code = Code};
    if (Altitude && !ExpParseAltitude(Altitude, &Filter->Altitude)) {
        return STATUS_INVALID_PARAMETER;
    }
    const KIRQL Irql = KiLock(&List->Lock);
    NTSTATUS Status = List->Count < FilterLimit ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
    PLIST_ENTRY After = &List->Filters;

    FOR_EACH_ENTRY (EX_FILTER, Other, &List->Filters, Link) {
        if (Other->Altitude >= Filter->Altitude) {
            After = &Other->Link;
        }
        if (Other->Altitude == Filter->Altitude && Altitude) {
            Status = STATUS_FLT_INSTANCE_ALTITUDE_COLLISION;
        }
    }
    if (NT_SUCCESS(Status)) {
        InsertHeadList(After, &Filter->Link);
        List->Count++;
        ExTrack(Code, ExTrackedCallback);
    }
    KiUnlock(&List->Lock, Irql);
    return Status;
}

VOID ExRemoveFilter(EX_FILTER_LIST *List, EX_FILTER *Filter)
{
    const KIRQL Irql = KiLock(&List->Lock);

    RemoveEntryList(&Filter->Link);
    List->Count--;
    ExUntrack(Filter->Code, ExTrackedCallback);
    KiUnlock(&List->Lock, Irql);
}

EX_FILTER *ExHoldNextFilter(EX_FILTER_LIST *List, const EX_FILTER *Above)
{
    const KIRQL Irql = KiLock(&List->Lock);
    EX_FILTER *Held = NULL;

    for (PLIST_ENTRY Entry = Above ? Above->Link.Flink : List->Filters.Flink;
         !Held && Entry != &List->Filters; Entry = Entry->Flink) {
        EX_FILTER *Filter = CONTAINING_RECORD(Entry, EX_FILTER, Link);

        Held = ExAcquireRundownProtection(&Filter->Rundown) ? Filter : NULL;
    }
    KiUnlock(&List->Lock, Irql);
    return Held;
}
