/*
 * A list of drivers' filters, from the highest altitude down, that can change while it is in use.
 */
#pragma once

#include "fakekernel/nt.h"

typedef struct _EX_FILTER {
    LIST_ENTRY Link;
    ULONG64 Altitude; /* in billionths */
    EX_RUNDOWN_REF Rundown;
    const VOID *Code;
} EX_FILTER;

typedef struct _EX_FILTER_LIST {
    LIST_ENTRY Filters;
    KSPIN_LOCK Lock;
    volatile ULONG Count;
} EX_FILTER_LIST;

#define EX_EMPTY_FILTER_LIST(Name)                                                                 \
    {                                                                                              \
        .Filters = { &(Name).Filters, &(Name).Filters }                                            \
    }

/* Without an altitude, it goes above all that have one. `Code` must stay loaded until removal. */
NTSTATUS ExInsertFilter(EX_FILTER_LIST *List, EX_FILTER *Filter, PCUNICODE_STRING Altitude,
                        const VOID *Code);
/* Waits until nothing holds the filter, and lets nothing more. ExRemoveFilter follows. */
static inline VOID ExRunDownFilter(EX_FILTER *Filter)
{
    ExWaitForRundownProtectionRelease(&Filter->Rundown);
}
VOID ExRemoveFilter(EX_FILTER_LIST *List, EX_FILTER *Filter);

/* The filter below one that is held, or the first for NULL. */
EX_FILTER *ExHoldNextFilter(EX_FILTER_LIST *List, const EX_FILTER *Above);

static inline VOID ExReleaseFilter(EX_FILTER *Filter)
{
    ExReleaseRundownProtection(&Filter->Rundown);
}

/* Holds the next, and releases this one. */
static inline EX_FILTER *ExMoveToNextFilter(EX_FILTER_LIST *List, EX_FILTER *Filter)
{
    EX_FILTER *Next = ExHoldNextFilter(List, Filter);

    ExReleaseFilter(Filter);
    return Next;
}

static inline BOOLEAN ExHasFilters(const EX_FILTER_LIST *List)
{
    return List->Count != 0;
}
