/* File names and wildcards. */
#include "fakekernel/nt.h"

VOID NTAPI FsRtlDissectName(UNICODE_STRING Path, PUNICODE_STRING First, PUNICODE_STRING Rest)
{
    const SIZE_T Count = Path.Length / sizeof(WCHAR);
    const SIZE_T Start = Count != 0 && Path.Buffer[0] == L'\\';
    SIZE_T End = Start;

    *First = *Rest = (UNICODE_STRING){0};
    while (End < Count && Path.Buffer[End] != L'\\') {
        End++;
    }
    if (Count != 0) {
        const USHORT Size = (USHORT)((End - Start) * sizeof(WCHAR));
        *First = (UNICODE_STRING){Size, Size, Path.Buffer + Start};
    }
    if (End < Count) {
        const USHORT Size = (USHORT)((Count - End - 1) * sizeof(WCHAR));
        *Rest = (UNICODE_STRING){Size, Size, Path.Buffer + End + 1};
    }
}

/* Only the last component counts. */
BOOLEAN NTAPI FsRtlDoesNameContainWildCards(PUNICODE_STRING Name)
{
    for (SIZE_T Count = Name->Length / sizeof(WCHAR); Count > 0; Count--) {
        const WCHAR Character = Name->Buffer[Count - 1];

        if (Character == L'\\') {
            break;
        }
        if (Character != UNICODE_NULL && wcschr(L"*?<>\"", Character)) {
            return TRUE;
        }
    }
    return FALSE;
}

static WCHAR FsRtlpFold(WCHAR Character, BOOLEAN IgnoreCase, PCWCH UpcaseTable)
{
    if (!IgnoreCase) {
        return Character;
    }
    return UpcaseTable ? UpcaseTable[Character] : RtlUpcaseUnicodeChar(Character);
}

BOOLEAN NTAPI FsRtlAreNamesEqual(PCUNICODE_STRING Left, PCUNICODE_STRING Right, BOOLEAN IgnoreCase,
                                 PCWCH UpcaseTable)
{
    BOOLEAN AreEqual = Left->Length == Right->Length;

    for (SIZE_T Index = 0; AreEqual && Index < Left->Length / sizeof(WCHAR); Index++) {
        AreEqual = FsRtlpFold(Left->Buffer[Index], IgnoreCase, UpcaseTable) ==
                   FsRtlpFold(Right->Buffer[Index], IgnoreCase, UpcaseTable);
    }
    return AreEqual;
}

/* What comes next in the name. */
typedef struct _FSRTL_NEXT {
    WCHAR Character;
    BOOLEAN IsEnd;
    BOOLEAN IsLastDot;
} FSRTL_NEXT;

/* The ways in which an element of the expression can go on. */
enum {
    FsRtlSkips = 1,   /* It matches nothing. */
    FsRtlTakes = 2,   /* It matches the character. */
    FsRtlRepeats = 4, /* It matches the character, and may match more. */
};

static ULONG FsRtlpMoves(WCHAR Element, FSRTL_NEXT Next)
{
    const BOOLEAN IsDot = !Next.IsEnd && Next.Character == L'.';

    switch (Element) {
    case L'*':
        return FsRtlSkips | FsRtlRepeats;
    case DOS_STAR:
        return Next.IsLastDot ? FsRtlSkips : FsRtlSkips | FsRtlRepeats;
    case L'?':
        return FsRtlTakes;
    case DOS_QM:
        return Next.IsEnd || IsDot ? FsRtlSkips : FsRtlTakes;
    case DOS_DOT:
        return (Next.IsEnd ? FsRtlSkips : 0) | (IsDot ? FsRtlTakes : 0);
    default:
        return Element == Next.Character ? FsRtlTakes : 0;
    }
}

/*
 * `Reached` marks each position in the expression up to which it can match the name so far. This
 * moves them all over one character, so no expression takes more than quadratic time. At the end of
 * the name, it returns whether the end of the expression is reached too.
 */
static BOOLEAN FsRtlpStep(PCUNICODE_STRING Expression, PBOOLEAN Reached, FSRTL_NEXT Next)
{
    const SIZE_T Count = Expression->Length / sizeof(WCHAR);
    ULONG Previous = 0;

    for (SIZE_T Index = 0; Index < Count; Index++) {
        const ULONG Moves = Reached[Index] || (Previous & FsRtlSkips)
                                ? FsRtlpMoves(Expression->Buffer[Index], Next)
                                : 0;

        Reached[Index] = (Moves & FsRtlRepeats) || (Previous & FsRtlTakes);
        Previous = Moves;
    }

    const BOOLEAN WasComplete = Reached[Count] || (Previous & FsRtlSkips);
    Reached[Count] = (Previous & FsRtlTakes) != 0;
    return WasComplete;
}

/* To ignore case, the caller gives the expression in capitals. */
BOOLEAN NTAPI FsRtlIsNameInExpression(PUNICODE_STRING Expression, PUNICODE_STRING Name,
                                      BOOLEAN IgnoreCase, PWCHAR UpcaseTable)
{
    const SIZE_T Positions = Expression->Length / sizeof(WCHAR) + 1;
    const SIZE_T Count = Name->Length / sizeof(WCHAR);
    BOOLEAN Few[64];
    SIZE_T LastDot = Count;

    if (Expression->Length == 0 || Name->Length == 0) {
        return Expression->Length == Name->Length;
    }
    for (SIZE_T Index = 0; Index < Count; Index++) {
        LastDot = Name->Buffer[Index] == L'.' ? Index : LastDot;
    }

    PBOOLEAN Reached = Positions <= COUNT_OF(Few)
                           ? Few
                           : ExAllocatePoolWithTag(PagedPool | POOL_RAISE_IF_ALLOCATION_FAILURE,
                                                   Positions, POOL_TAG("FSrn"));
    RtlZeroMemory(Reached, Positions);
    Reached[0] = TRUE;
    for (SIZE_T Index = 0; Index < Count; Index++) {
        const WCHAR Character = FsRtlpFold(Name->Buffer[Index], IgnoreCase, UpcaseTable);
        FsRtlpStep(Expression, Reached, (FSRTL_NEXT){Character, FALSE, Index == LastDot});
    }

    const BOOLEAN Matches = FsRtlpStep(Expression, Reached, (FSRTL_NEXT){.IsEnd = TRUE});
    if (Reached != Few) {
        ExFreePool(Reached);
    }
    return Matches;
}
