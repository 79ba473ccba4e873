/* The C string functions that the kernel exports. */
#define _SECIMP /* The header would have the _s functions imported. */
#include "fakekernel/rtl/rtl.h"

#include <errno.h>

int isupper(int Character)
{
    return Character >= 'A' && Character <= 'Z';
}

int islower(int Character)
{
    return Character >= 'a' && Character <= 'z';
}

int isdigit(int Character)
{
    return Character >= '0' && Character <= '9';
}

int isxdigit(int Character)
{
    return isdigit(Character) || (tolower(Character) >= 'a' && tolower(Character) <= 'f');
}

int isspace(int Character)
{
    return Character == ' ' || (Character >= '\t' && Character <= '\r');
}

int isprint(int Character)
{
    return Character >= ' ' && Character <= '~';
}

int toupper(int Character)
{
    return islower(Character) ? Character - 'a' + 'A' : Character;
}

int tolower(int Character)
{
    return isupper(Character) ? Character - 'A' + 'a' : Character;
}

wint_t towupper(wint_t Character)
{
    return (wint_t)toupper(Character);
}

wint_t towlower(wint_t Character)
{
    return (wint_t)tolower(Character);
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
