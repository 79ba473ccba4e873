/* The C string functions that the kernel exports. */
#include "fakekernel/rtl/rtl.h"

int toupper(int Character)
{
    return Character >= 'a' && Character <= 'z' ? Character - 'a' + 'A' : Character;
}

int tolower(int Character)
{
    return Character >= 'A' && Character <= 'Z' ? Character - 'A' + 'a' : Character;
}

void *memchr(const void *Memory, int Value, size_t Size)
{
    for (const UCHAR *Byte = Memory; Size-- > 0; Byte++) {
        if (*Byte == (UCHAR)Value) {
            return (PVOID)Byte;
        }
    }
    return NULL;
}

SIZE_T NTAPI RtlCompareMemory(const VOID *First, const VOID *Second, SIZE_T Length)
{
    SIZE_T Equal = 0;

    while (Equal < Length && ((const UCHAR *)First)[Equal] == ((const UCHAR *)Second)[Equal]) {
        Equal++;
    }
    return Equal;
}

/* Each function comes narrow and wide. */
#define CHARACTER   char
#define UNSIGNED    unsigned char
#define SOUGHT      int
#define NAME(Stem)  str##Stem
#define EXTRA(Stem) _str##Stem
#include "fakekernel/rtl/cstring.inc"

#define CHARACTER   wchar_t
#define UNSIGNED    wchar_t
#define SOUGHT      wchar_t
#define NAME(Stem)  wcs##Stem
#define EXTRA(Stem) _wcs##Stem
#include "fakekernel/rtl/cstring.inc"
