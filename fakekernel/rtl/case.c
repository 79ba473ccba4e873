/* Upper and lower case. It is known for the Latin, Greek and Cyrillic alphabets. */
#include "fakekernel/rtl/text.h"

/* Every `Step`th character from `First` to `Last` is a capital. */
static const struct {
    WCHAR First;
    WCHAR Last;
    UCHAR Step;
    SHORT ToLower;
} RtlpCapitals[] = {
    {0x00c0, 0x00d6, 1, 32}, {0x00d8, 0x00de, 1, 32},   {0x0100, 0x012e, 2, 1},
    {0x0132, 0x0136, 2, 1},  {0x0139, 0x0147, 2, 1},    {0x014a, 0x0176, 2, 1},
    {0x0179, 0x017d, 2, 1},  {0x0178, 0x0178, 1, -121}, {0x0386, 0x0386, 1, 38},
    {0x0388, 0x038a, 1, 37}, {0x038c, 0x038c, 1, 64},   {0x038e, 0x038f, 1, 63},
    {0x0391, 0x03a1, 1, 32}, {0x03a3, 0x03ab, 1, 32},   {0x0400, 0x040f, 1, 80},
    {0x0410, 0x042f, 1, 32}, {0x0460, 0x0480, 2, 1},    {0x048a, 0x04be, 2, 1},
};

static WCHAR RtlpChangeCase(WCHAR Character, BOOLEAN ToUpper)
{
    for (SIZE_T Index = 0; Character > MAXCHAR && Index < COUNT_OF(RtlpCapitals); Index++) {
        const LONG Distance = RtlpCapitals[Index].ToLower;
        const LONG Capital = ToUpper ? Character - Distance : Character;

        if (Capital >= RtlpCapitals[Index].First && Capital <= RtlpCapitals[Index].Last &&
            (Capital - RtlpCapitals[Index].First) % RtlpCapitals[Index].Step == 0) {
            return (WCHAR)(ToUpper ? Capital : Capital + Distance);
        }
    }
    return Character;
}

WCHAR NTAPI RtlUpcaseUnicodeChar(WCHAR Character)
{
    return Character >= L'a' && Character <= L'z' ? Character - L'a' + L'A'
                                                  : RtlpChangeCase(Character, TRUE);
}

WCHAR NTAPI RtlDowncaseUnicodeChar(WCHAR Character)
{
    return Character >= L'A' && Character <= L'Z' ? Character - L'A' + L'a'
                                                  : RtlpChangeCase(Character, FALSE);
}

/* A letter whose capital is not in the code page stays as it is. */
CHAR NTAPI RtlUpperChar(CHAR Character)
{
    const WCHAR Capital = RtlUpcaseUnicodeChar((UCHAR)Character);
    return (CHAR)(Capital <= MAXUCHAR ? Capital : Character);
}

VOID NTAPI RtlUpperString(PSTRING Target, PSTRING Source)
{
    Target->Length = min(Source->Length, Target->MaximumLength);
    for (SIZE_T Index = 0; Index < Target->Length; Index++) {
        Target->Buffer[Index] = RtlUpperChar(Source->Buffer[Index]);
    }
}

static NTSTATUS RtlpMapString(PUNICODE_STRING Target, PCUNICODE_STRING Source, BOOLEAN Allocate,
                              WCHAR(NTAPI *Map)(WCHAR))
{
    const UNICODE_STRING Original = *Source; /* which may be the target */
    const NTSTATUS Status = RtlpProvideRoom((PSTRING)Target, Original.Length, Allocate);

    if (NT_SUCCESS(Status)) {
        for (SIZE_T Index = 0; Index < Original.Length / sizeof(WCHAR); Index++) {
            Target->Buffer[Index] = Map(Original.Buffer[Index]);
        }
        Target->Length = Original.Length;
    }
    return Status;
}

NTSTATUS NTAPI RtlUpcaseUnicodeString(PUNICODE_STRING Target, PCUNICODE_STRING Source,
                                      BOOLEAN Allocate)
{
    return RtlpMapString(Target, Source, Allocate, RtlUpcaseUnicodeChar);
}

NTSTATUS NTAPI RtlDowncaseUnicodeString(PUNICODE_STRING Target, PCUNICODE_STRING Source,
                                        BOOLEAN Allocate)
{
    return RtlpMapString(Target, Source, Allocate, RtlDowncaseUnicodeChar);
}
