/* Small arithmetic: bit searches, byte swaps, checksums and random numbers. */
#include "fakekernel/nt.h"

CCHAR NTAPI RtlFindLeastSignificantBit(ULONGLONG Set)
{
    return (CCHAR)(Set ? __builtin_ctzll(Set) : -1);
}

CCHAR NTAPI RtlFindMostSignificantBit(ULONGLONG Set)
{
    return (CCHAR)(Set ? 63 - __builtin_clzll(Set) : -1);
}

ULONG NTAPI RtlNumberOfSetBitsUlongPtr(ULONG_PTR Set)
{
    return __builtin_popcountll(Set);
}

#ifndef _WIN64
/* The DDK makes macros of their public names. */
USHORT FASTCALL RtlpSwap16(USHORT Value)
{
    return __builtin_bswap16(Value);
}

ULONG FASTCALL RtlpSwap32(ULONG Value)
{
    return __builtin_bswap32(Value);
}

ULONGLONG FASTCALL RtlpSwap64(ULONGLONG Value)
{
    return __builtin_bswap64(Value);
}
#endif

/* The CRC of Ethernet and zip. */
ULONG NTAPI RtlComputeCrc32(ULONG Crc, const UCHAR *Data, ULONG Size)
{
    const ULONG Polynomial = 0xedb88320;

    Crc = ~Crc;
    for (ULONG Index = 0; Index < Size; Index++) {
        Crc ^= Data[Index];
        for (ULONG Bit = 0; Bit < 8; Bit++) {
            Crc = Crc >> 1 ^ (Crc & 1 ? Polynomial : 0);
        }
    }
    return ~Crc;
}

/* A counter through MurmurHash3's finalizer. Windows does not document its own sequence. */
ULONG NTAPI RtlRandomEx(PULONG Seed)
{
    ULONG Value = *Seed += 0x9e3779b9;

    Value = (Value ^ Value >> 16) * 0x85ebca6b;
    Value = (Value ^ Value >> 13) * 0xc2b2ae35;
    return (Value ^ Value >> 16) % MAXLONG;
}

static ULONG RtlpRandomState = 1;

void srand(unsigned Seed)
{
    RtlpRandomState = Seed;
}

/* The generator of Microsoft's C library. */
int rand(void)
{
    RtlpRandomState = RtlpRandomState * 214013 + 2531011;
    return (int)(RtlpRandomState >> 16 & RAND_MAX);
}
