/* Between system times and those in a FAT folder's entries. */
#include "fakekernel/drivers/fat.h"

typedef union _FAT_TIME {
    ULONG Packed;
    struct {
        ULONG DoubleSeconds : 5;
        ULONG Minute : 6;
        ULONG Hour : 5;
        ULONG Day : 5;
        ULONG Month : 4;
        ULONG Years : 7; /* since FAT_FIRST_YEAR */
    };
} FAT_TIME;

LARGE_INTEGER FatUnpackTime(ULONG Packed)
{
    const FAT_TIME Stored = {Packed};
    TIME_FIELDS Fields = {
        .Year = (CSHORT)(FAT_FIRST_YEAR + Stored.Years),
        .Month = (CSHORT)Stored.Month,
        .Day = (CSHORT)Stored.Day,
        .Hour = (CSHORT)Stored.Hour,
        .Minute = (CSHORT)Stored.Minute,
        .Second = (CSHORT)(2 * Stored.DoubleSeconds),
    };
    LARGE_INTEGER Time = {0};

    RtlTimeFieldsToTime(&Fields, &Time);
    return Time;
}

ULONG FatPackTime(LARGE_INTEGER Time)
{
    TIME_FIELDS Fields;

    RtlTimeToTimeFields(&Time, &Fields);

    const FAT_TIME Stored = {
        .DoubleSeconds = Fields.Second / 2,
        .Minute = Fields.Minute,
        .Hour = Fields.Hour,
        .Day = Fields.Day,
        .Month = Fields.Month,
        .Years = Fields.Year - FAT_FIRST_YEAR,
    };
    return Fields.Year < FAT_FIRST_YEAR ? 0 : Stored.Packed;
}
