/* Splitting and matching names. */
#include "fakekernel/io/io.h"

VOID NTAPI FsRtlDissectName(UNICODE_STRING Path, PUNICODE_STRING First, PUNICODE_STRING Rest)
{
    *First = *Rest = (UNICODE_STRING){0};
    if (Path.Length < sizeof(WCHAR)) {
        return;
    }
    *First = IoSkipCharacters(&Path, Path.Buffer[0] == L'\\');
    for (SIZE_T Index = 0; Index < First->Length / sizeof(WCHAR); Index++) {
        if (First->Buffer[Index] == L'\\') {
            *Rest = IoSkipCharacters(First, Index + 1);
            First->Length = First->MaximumLength = (USHORT)(Index * sizeof(WCHAR));
        }
    }
}

/* Only the last component counts. */
BOOLEAN NTAPI FsRtlDoesNameContainWildCards(PUNICODE_STRING Name)
{
    for (SIZE_T Index = Name->Length / sizeof(WCHAR); Index-- > 0;) {
        const WCHAR Character = Name->Buffer[Index];

        if (Character == L'*' || Character == L'?' || Character == DOS_STAR ||
            Character == DOS_QM || Character == DOS_DOT) {
            return TRUE;
        }
        if (Character == L'\\') {
            break;
        }
    }
    return FALSE;
}

/* One place in a name, which may be its end. */
typedef struct _FSRTL_PLACE {
    WCHAR Character;
    BOOLEAN IsEnd;
    BOOLEAN IsLastDot;
} FSRTL_PLACE;

static BOOLEAN FsRtlMayMatchNothing(WCHAR Wanted, FSRTL_PLACE Place)
{
    return Wanted == L'*' || Wanted == DOS_STAR || (Wanted == DOS_DOT && Place.IsEnd) ||
           (Wanted == DOS_QM && (Place.IsEnd || Place.Character == L'.'));
}

static BOOLEAN FsRtlMatchesAndStays(WCHAR Wanted, FSRTL_PLACE Place)
{
    return Wanted == L'*' || (Wanted == DOS_STAR && !Place.IsLastDot);
}

static BOOLEAN FsRtlMatchesOne(WCHAR Wanted, FSRTL_PLACE Place)
{
    return Wanted == L'?' || Wanted == Place.Character ||
           Wanted == (Place.Character == L'.' ? DOS_DOT : DOS_QM);
}

/* `Reached` says, for each place in the pattern, whether the name so far can lead there. */
static VOID FsRtlAdvance(PCUNICODE_STRING Pattern, PBOOLEAN Reached, FSRTL_PLACE Place)
{
    const SIZE_T Count = Pattern->Length / sizeof(WCHAR);
    const WCHAR *Wanted = Pattern->Buffer;

    for (SIZE_T Index = 0; Index < Count; Index++) {
        Reached[Index + 1] |= Reached[Index] && FsRtlMayMatchNothing(Wanted[Index], Place);
    }
    for (SIZE_T Index = Count + 1; !Place.IsEnd && Index-- > 0;) {
        Reached[Index] =
            (Index < Count && Reached[Index] && FsRtlMatchesAndStays(Wanted[Index], Place)) ||
            (Index > 0 && Reached[Index - 1] && FsRtlMatchesOne(Wanted[Index - 1], Place));
    }
}

/* To ignore case, the caller gives the pattern in capitals. */
BOOLEAN NTAPI FsRtlIsNameInExpression(PUNICODE_STRING Pattern, PUNICODE_STRING Name,
                                      BOOLEAN IgnoreCase, PWCHAR UpcaseTable)
{
    const SIZE_T States = Pattern->Length / sizeof(WCHAR) + 1;
    const SIZE_T Count = Name->Length / sizeof(WCHAR);
    BOOLEAN Few[MAXUCHAR + 1] = {0};
    SIZE_T LastDot = Count;

    if (Pattern->Length == 0 || Count == 0) {
        return Pattern->Length == Name->Length;
    }
    PBOOLEAN Reached = States <= COUNT_OF(Few) ? Few : MmAllocateZeroed(States, "FsEx");
    if (!Reached) {
        ExRaiseStatus(STATUS_NO_MEMORY);
    }
    for (SIZE_T Index = 0; Index < Count; Index++) {
        LastDot = Name->Buffer[Index] == L'.' ? Index : LastDot;
    }
    Reached[0] = TRUE;
    for (SIZE_T Index = 0; Index < Count; Index++) {
        WCHAR Character = Name->Buffer[Index];

        if (IgnoreCase) {
            Character = UpcaseTable ? UpcaseTable[Character] : RtlUpcaseUnicodeChar(Character);
        }
        FsRtlAdvance(Pattern, Reached, (FSRTL_PLACE){Character, FALSE, Index == LastDot});
    }
    FsRtlAdvance(Pattern, Reached, (FSRTL_PLACE){.IsEnd = TRUE});

    const BOOLEAN Matches = Reached[States - 1];
    if (Reached != Few) {
        ExFreePool(Reached);
    }
    return Matches;
}
