/* System time, in 100 ns since Monday 1 January 1601, as a date. The time zone is UTC. */
#include "fakekernel/ke/ke.h"

enum {
    FirstYear = 1601,
    LastYear = 30827,
    MillisecondsPerDay = 24 * 60 * 60 * 1000,
};

static LONG RtlpDaysBeforeYear(LONG Year)
{
    const LONG Years = Year - FirstYear;
    return Years * 365 + Years / 4 - Years / 100 + Years / 400;
}

/* Month 13 is the next January. */
static LONG RtlpDaysBefore(LONG Year, LONG Month)
{
    static const SHORT Common[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    const LONG LeapDays = RtlpDaysBeforeYear(Year + 1) - RtlpDaysBeforeYear(Year) - 365;

    return RtlpDaysBeforeYear(Year) + Common[Month - 1] + (Month > 2 ? LeapDays : 0);
}

VOID NTAPI RtlTimeToTimeFields(PLARGE_INTEGER Time, PTIME_FIELDS Fields)
{
    const ULONGLONG Milliseconds = (ULONGLONG)Time->QuadPart / TIME_UNITS_PER_MILLISECOND;
    const LONG Days = (LONG)(Milliseconds / MillisecondsPerDay);
    const LONG OfDay = (LONG)(Milliseconds % MillisecondsPerDay);
    LONG Year = FirstYear + Days / 366;
    LONG Month = 1;

    while (RtlpDaysBeforeYear(Year + 1) <= Days) {
        Year++;
    }
    while (Month < 12 && RtlpDaysBefore(Year, Month + 1) <= Days) {
        Month++;
    }
    *Fields = (TIME_FIELDS){
        .Year = (CSHORT)Year,
        .Month = (CSHORT)Month,
        .Day = (CSHORT)(Days - RtlpDaysBefore(Year, Month) + 1),
        .Hour = (CSHORT)(OfDay / 3600000),
        .Minute = (CSHORT)(OfDay / 60000 % 60),
        .Second = (CSHORT)(OfDay / 1000 % 60),
        .Milliseconds = (CSHORT)(OfDay % 1000),
        .Weekday = (CSHORT)((Days + 1) % 7),
    };
}

static BOOLEAN RtlpIsWithin(LONG Value, LONG First, LONG Last)
{
    return Value >= First && Value <= Last;
}

BOOLEAN NTAPI RtlTimeFieldsToTime(PTIME_FIELDS Fields, PLARGE_INTEGER Time)
{
    if (!RtlpIsWithin(Fields->Year, FirstYear, LastYear) || !RtlpIsWithin(Fields->Month, 1, 12)) {
        return FALSE;
    }
    const LONG Before = RtlpDaysBefore(Fields->Year, Fields->Month);
    if (!RtlpIsWithin(Fields->Day, 1, RtlpDaysBefore(Fields->Year, Fields->Month + 1) - Before) ||
        !RtlpIsWithin(Fields->Hour, 0, 23) || !RtlpIsWithin(Fields->Minute, 0, 59) ||
        !RtlpIsWithin(Fields->Second, 0, 59) || !RtlpIsWithin(Fields->Milliseconds, 0, 999)) {
        return FALSE;
    }
    const LONGLONG Days = Before + Fields->Day - 1;
    const LONGLONG Seconds =
        ((Days * 24 + Fields->Hour) * 60 + Fields->Minute) * 60 + Fields->Second;

    Time->QuadPart = (Seconds * 1000 + Fields->Milliseconds) * TIME_UNITS_PER_MILLISECOND;
    return TRUE;
}

VOID NTAPI ExSystemTimeToLocalTime(PLARGE_INTEGER SystemTime, PLARGE_INTEGER LocalTime)
{
    *LocalTime = *SystemTime;
}

#define SECONDS_TO_1970 11644473600ULL /* from 1601 */
#define SECONDS_TO_1980 11960006400ULL

static BOOLEAN RtlpSecondsSince(ULONG64 Epoch, const LARGE_INTEGER *Time, PULONG Seconds)
{
    const ULONG64 Elapsed = (ULONG64)Time->QuadPart / TIME_UNITS_PER_SECOND - Epoch;

    if (Elapsed <= MAXULONG) {
        *Seconds = (ULONG)Elapsed;
    }
    return Elapsed <= MAXULONG;
}

BOOLEAN NTAPI RtlTimeToSecondsSince1970(PLARGE_INTEGER Time, PULONG Seconds)
{
    return RtlpSecondsSince(SECONDS_TO_1970, Time, Seconds);
}

BOOLEAN NTAPI RtlTimeToSecondsSince1980(PLARGE_INTEGER Time, PULONG Seconds)
{
    return RtlpSecondsSince(SECONDS_TO_1980, Time, Seconds);
}

VOID NTAPI RtlSecondsSince1970ToTime(ULONG Seconds, PLARGE_INTEGER Time)
{
    Time->QuadPart = (LONGLONG)((SECONDS_TO_1970 + Seconds) * TIME_UNITS_PER_SECOND);
}

VOID NTAPI RtlSecondsSince1980ToTime(ULONG Seconds, PLARGE_INTEGER Time)
{
    Time->QuadPart = (LONGLONG)((SECONDS_TO_1980 + Seconds) * TIME_UNITS_PER_SECOND);
}
