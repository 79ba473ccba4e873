/* 64-bit arithmetic that compilers call for. These pop their arguments, and are not decorated. */
#include "fakekernel/nt.h"

#define HELPER(Name) __asm__("_" #Name)

ULONG64 NTAPI RtlpUnsignedDivide(ULONG64 Dividend, ULONG64 Divisor) HELPER(_aulldiv);
ULONG64 NTAPI RtlpUnsignedRemainder(ULONG64 Dividend, ULONG64 Divisor) HELPER(_aullrem);
LONG64 NTAPI RtlpSignedDivide(LONG64 Dividend, LONG64 Divisor) HELPER(_alldiv);
LONG64 NTAPI RtlpSignedRemainder(LONG64 Dividend, LONG64 Divisor) HELPER(_allrem);

/* The quotient must fit 32 bits. Dividing by zero faults, as it should. */
static ULONG RtlpDivideOnce(ULONG High, ULONG Low, ULONG Divisor)
{
    __asm__ volatile("divl %2" : "+a"(Low), "+d"(High) : "rm"(Divisor));
    return Low;
}

ULONG64 NTAPI RtlpUnsignedDivide(ULONG64 Dividend, ULONG64 Divisor)
{
    const ULONG High = (ULONG)(Dividend >> 32);

    if (Divisor <= MAXULONG) {
        const ULONG Upper = RtlpDivideOnce(0, High, (ULONG)Divisor);

        return (ULONG64)Upper << 32 |
               RtlpDivideOnce(High - Upper * (ULONG)Divisor, (ULONG)Dividend, (ULONG)Divisor);
    }
    /* Dividing by the divisor's leading 32 bits gives the quotient, or one too many. */
    const int Shift = __builtin_clz((ULONG)(Divisor >> 32));
    const ULONG Leading = (ULONG)(Divisor << Shift >> 32);
    const ULONG Estimate =
        RtlpDivideOnce(High >> 1, (ULONG)(Dividend >> 1), Leading) >> (31 - Shift);
    const ULONG64 Quotient = Estimate == 0 ? 0 : Estimate - 1;

    return Quotient + (Dividend - Quotient * Divisor >= Divisor);
}

ULONG64 NTAPI RtlpUnsignedRemainder(ULONG64 Dividend, ULONG64 Divisor)
{
    return Dividend - RtlpUnsignedDivide(Dividend, Divisor) * Divisor;
}

static ULONG64 RtlpNegateIf(BOOLEAN Condition, ULONG64 Value)
{
    return Condition ? 0 - Value : Value;
}

LONG64 NTAPI RtlpSignedDivide(LONG64 Dividend, LONG64 Divisor)
{
    const ULONG64 Quotient = RtlpUnsignedDivide(RtlpNegateIf(Dividend < 0, Dividend),
                                                RtlpNegateIf(Divisor < 0, Divisor));

    return (LONG64)RtlpNegateIf((Dividend < 0) != (Divisor < 0), Quotient);
}

LONG64 NTAPI RtlpSignedRemainder(LONG64 Dividend, LONG64 Divisor)
{
    return (LONG64)((ULONG64)Dividend - (ULONG64)RtlpSignedDivide(Dividend, Divisor) * Divisor);
}
