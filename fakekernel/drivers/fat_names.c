/* FAT's two names for a file: eight letters and three, and a long one in parts. */
#include "fakekernel/drivers/fat.h"

enum {
    FatBaseSize = 8,
    FatTailSize = 6, /* enough for the largest folder */
};

UCHAR FatChecksum(const UCHAR Short[FAT_SHORT_NAME_SIZE])
{
    UCHAR Sum = 0;

    for (ULONG Index = 0; Index < FAT_SHORT_NAME_SIZE; Index++) {
        Sum = (UCHAR)(__builtin_rotateright8(Sum, 1) + Short[Index]);
    }
    return Sum;
}

VOID FatCopyNamePart(struct fat_name_part *Part, WCHAR Text[FAT_PART_LENGTH], BOOLEAN IsToPart)
{
    const struct {
        PUCHAR Bytes;
        SIZE_T Size;
    } Pieces[] = {{Part->start, sizeof(Part->start)},
                  {Part->middle, sizeof(Part->middle)},
                  {Part->end, sizeof(Part->end)}};
    PUCHAR Next = (PUCHAR)Text;

    for (SIZE_T Index = 0; Index < COUNT_OF(Pieces); Next += Pieces[Index++].Size) {
        RtlCopyMemory(IsToPart ? Pieces[Index].Bytes : Next, IsToPart ? Next : Pieces[Index].Bytes,
                      Pieces[Index].Size);
    }
}

static ULONG FatAppend(PWCHAR Name, const UCHAR *Letters, ULONG Count, BOOLEAN IsLower)
{
    while (Count != 0 && Letters[Count - 1] == ' ') {
        Count--;
    }
    for (ULONG Index = 0; Index < Count; Index++) {
        const WCHAR Letter = Letters[Index] == FAT_ESCAPED_DELETED ? FAT_DELETED : Letters[Index];

        Name[Index] = IsLower ? RtlDowncaseUnicodeChar(Letter) : Letter;
    }
    return Count;
}

ULONG FatExpandShortName(const struct fat_entry *Entry, WCHAR Name[FAT_SHORT_NAME_SIZE + 1])
{
    const ULONG Base =
        FatAppend(Name, Entry->name, FatBaseSize, Entry->cases & FAT_LOWER_CASE_BASE);
    const ULONG Extension =
        FatAppend(Name + Base + 1, Entry->name + FatBaseSize, FAT_SHORT_NAME_SIZE - FatBaseSize,
                  Entry->cases & FAT_LOWER_CASE_EXTENSION);

    Name[Base] = L'.';
    return Extension != 0 ? Base + 1 + Extension : Base;
}

/* Returns how many it has written. */
static ULONG FatShorten(PUCHAR Letters, ULONG Room, const WCHAR *Text, ULONG Length)
{
    ULONG Count = 0;

    for (ULONG Index = 0; Index < Length && Count < Room; Index++) {
        const WCHAR Letter = Text[Index];

        if (Letter != L' ' && Letter != L'.') {
            Letters[Count++] = Letter > L'~' || wcschr(L"+,;=[]", Letter)
                                   ? '_'
                                   : (UCHAR)RtlUpcaseUnicodeChar(Letter);
        }
    }
    return Count;
}

static BOOLEAN FatIsShortNameTaken(const RAMFS_NODE *Node)
{
    FOR_EACH_ENTRY (RAMFS_NODE, Other, &Node->Parent->Children, Link) {
        if (Other != Node &&
            RtlEqualMemory(Other->Fat.Entry.name, Node->Fat.Entry.name, FAT_SHORT_NAME_SIZE)) {
            return TRUE;
        }
    }
    return FALSE;
}

VOID FatChooseShortName(RAMFS_NODE *Node)
{
    const WCHAR *Text = Node->Name.Buffer;
    const ULONG Length = Node->Name.Length / sizeof(WCHAR);
    PUCHAR Short = Node->Fat.Entry.name;
    WCHAR Expanded[FAT_SHORT_NAME_SIZE + 1];
    ULONG Dot = Length;

    for (ULONG Index = 1; Index < Length; Index++) {
        Dot = Text[Index] == L'.' ? Index : Dot;
    }
    RtlFillMemory(Short, FAT_SHORT_NAME_SIZE, ' ');
    FatShorten(Short + FatBaseSize, FAT_SHORT_NAME_SIZE - FatBaseSize, Text + Dot, Length - Dot);
    Node->Fat.Entry.cases = 0;

    const ULONG Base = FatShorten(Short, FatBaseSize, Text, Dot);
    const USHORT Size = (USHORT)(FatExpandShortName(&Node->Fat.Entry, Expanded) * sizeof(WCHAR));
    const UNICODE_STRING Plain = {Size, Size, Expanded};
    BOOLEAN IsFit = Base != 0 && RtlEqualUnicodeString(&Plain, &Node->Name, TRUE);

    Node->Fat.HasLongName = !IsFit || !RtlEqualUnicodeString(&Plain, &Node->Name, FALSE);
    /* Windows counts from 1. A node's id is seldom taken, which keeps large folders quick. */
    for (ULONG Number = Node->Id; !IsFit || FatIsShortNameTaken(Node); Number++) {
        PUCHAR Tail = Short + min(Base, FatBaseSize - FatTailSize);

        Tail[0] = '~';
        for (ULONG Index = FatTailSize - 1, Rest = Number; Index != 0; Index--, Rest /= 10) {
            Tail[Index] = (UCHAR)('0' + Rest % 10);
        }
        IsFit = Node->Fat.HasLongName = TRUE;
    }
}
