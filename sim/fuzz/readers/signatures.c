/* A guest image whose small PDB has each kind of type and symbol that the reader knows. */
#ifdef _WIN64
#define CONVENTION(name)
#else
#define CONVENTION(name) __attribute__((name))
#endif

#define EXPORTED __attribute__((dllexport))

struct small {
    short x, y;
};

/* Sizes from 0x8000 on are stored in longer forms. */
struct large {
    char bytes[0x8000];
};

struct huge {
    char bytes[0x10000];
};

union either {
    int integer;
    float real;
};

enum colour {
    RED
};

EXPORTED int total;

static __attribute__((noinline)) int add(int amount)
{
    return total += amount;
}

EXPORTED struct small CONVENTION(stdcall) by_value(struct small small, union either either)
{
    add(either.integer);
    return small;
}

EXPORTED int CONVENTION(fastcall) scalars(enum colour colour, const long long wide, float *real)
{
    return add((int)colour);
}

EXPORTED int CONVENTION(thiscall) method(struct small *self, struct large large, struct huge huge)
{
    return add(self->x);
}

EXPORTED void variadic(const char *format, ...)
{
    add(*format);
}
