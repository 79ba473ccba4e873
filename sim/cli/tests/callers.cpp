/* A driver that passes each kind of argument in each way. It is C++ for the sake of `this`. */
#define KEPT __attribute__((noinline))

typedef unsigned long long Quad;
typedef __SIZE_TYPE__ Word;

union Large {
    Quad quad;
    unsigned halves[2];
};

struct Triple {
    unsigned first, second, third;
};

enum class Small : unsigned char {
    seven = 7
};

struct Counter {
    unsigned total;
    KEPT unsigned Add(unsigned amount, Small step);
};

extern "C" {
int _fltused;
volatile Quad sink;

KEPT void __stdcall Narrow(unsigned char byte, short half, const unsigned whole)
{
    sink = byte + half + whole;
}

KEPT void __cdecl Wide(unsigned first, Quad quad, Large large, unsigned unused, bool last)
{
    sink = first + quad + large.quad + last;
}

KEPT void __fastcall Fast(Quad quad, unsigned first, unsigned second, unsigned third)
{
    sink = quad + first + second + third;
}

KEPT Triple __stdcall Make(unsigned first, unsigned second)
{
    return {first, second, unsigned(sink)};
}

KEPT void __cdecl Real(unsigned before, double real, unsigned after)
{
    sink = before + after + __builtin_bit_cast(Quad, real);
}

KEPT void __cdecl Variadic(unsigned count, ...)
{
    sink = count;
}

KEPT void __cdecl Many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k,
                       int l, int m, int n, int o, int p, int q)
{
    sink = a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q;
}
}

unsigned Counter::Add(unsigned amount, Small step)
{
    return total += amount + unsigned(step);
}

/* An optimizer passes these in registers on x86, and drops `unused`. */
static KEPT void Private(unsigned first, unsigned second, unsigned third)
{
    sink = first + second + third;
}

static KEPT void Dropped(unsigned unused, unsigned used)
{
    sink = used;
}

static Counter counter;
static volatile unsigned one = 1;
void *volatile relocated = &counter;

extern "C" long __stdcall DriverEntry(void *driver, void *path)
{
    const Word junk = ~Word(0xffffffff);
    void(__stdcall *volatile with_junk)(Word, Word, Word) = decltype(with_junk)(Narrow);

    with_junk(junk | 0xaaaaaa01, junk | 0xaaaa0002, junk | 3);
    Wide(1, 0x200000003, {0x400000005}, 6, true);
    Fast(0x100000002, 3, 4, 5);
    sink = Make(1, 2).third;
    Real(1, 2.0, 3);
    Variadic(2, 3, 4);
    Many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17);
    counter.Add(5, Small::seven);
    Private(one, one + 1, one + 2);
    Dropped(one, one + 1);
    return 0;
}
