/* Multiplication and division, with no help from a run-time library. */
#include "cores/x86/actions/run.h"

/* A number of twice the operand size. */
struct pair {
    uint64_t low;
    uint64_t high;
};

/* The register that holds the upper half of a product or a dividend. */
static struct x86_place upper_place(const struct x86_run *run)
{
    return run->size == 1 ? x86_ah() : x86_register_place(X86_RDX, run->size);
}

static uint64_t upper_product_64(uint64_t left, uint64_t right)
{
    const uint64_t low = (left & UINT32_MAX) * (right & UINT32_MAX);
    const uint64_t first = (left >> 32) * (right & UINT32_MAX) + (low >> 32);
    const uint64_t second = (left & UINT32_MAX) * (right >> 32) + (first & UINT32_MAX);

    return (left >> 32) * (right >> 32) + (first >> 32) + (second >> 32);
}

static struct pair multiply(struct x86_run *run, uint64_t left, uint64_t right)
{
    const unsigned size = run->size;
    const uint64_t low = left * right;
    uint64_t high = size == 8 ? upper_product_64(left, right) : low >> (8 * size);
    uint64_t high_if_it_fits = 0;

    if (run->action != X86_MUL) {
        high -= (x86_sign(left, size) ? right : 0) + (x86_sign(right, size) ? left : 0);
        high_if_it_fits = x86_sign(low, size) ? UINT64_MAX : 0;
    }
    const bool overflows = x86_truncate(high ^ high_if_it_fits, size) != 0;
    x86_set_flag(run, X86_CF, overflows);
    x86_set_flag(run, X86_OF, overflows);
    return (struct pair){low, high};
}

static uint64_t negate_if(bool condition, uint64_t value, unsigned size)
{
    return condition ? x86_truncate(-value, size) : value;
}

/* Long division. The quotient enters the lower half, and the remainder stays in the upper. */
static struct pair divide_unsigned(struct x86_run *run, struct pair number, uint64_t divisor)
{
    const unsigned size = run->size;

    if (number.high >= divisor) {
        x86_raise(run, X86_VECTOR_DE);
    }
    for (unsigned bit = 0; bit < 8 * size; bit++) {
        const bool carry = number.high >> 63;
        number.high = number.high << 1 | x86_sign(number.low, size);
        number.low = x86_truncate(number.low << 1, size);
        if (carry || number.high >= divisor) {
            number.high -= divisor;
            number.low |= 1;
        }
    }
    return number;
}

static struct pair divide_signed(struct x86_run *run, struct pair number, uint64_t divisor)
{
    const unsigned size = run->size;
    const bool is_negative = x86_sign(number.high, size);
    const bool signs_differ = is_negative != x86_sign(divisor, size);

    if (is_negative) {
        number.high = x86_truncate(~number.high + (number.low == 0), size);
        number.low = x86_truncate(-number.low, size);
    }
    number = divide_unsigned(run, number, negate_if(x86_sign(divisor, size), divisor, size));
    number.low = negate_if(signs_differ, number.low, size);
    number.high = negate_if(is_negative, number.high, size);
    if (number.low != 0 && x86_sign(number.low, size) != signs_differ) {
        x86_raise(run, X86_VECTOR_DE);
    }
    return number;
}

void x86_run_multiply(struct x86_run *run)
{
    if (run->action == X86_IMUL) {
        const uint64_t factor = x86_load_operand(run, 1);
        x86_store_operand(run, 0, multiply(run, factor, x86_load_operand(run, 2)).low);
        return;
    }
    const uint64_t operand = x86_load_operand(run, 0);
    struct pair pair = {x86_get(run, X86_RAX, run->size), x86_load(run, upper_place(run))};

    if (run->action == X86_DIV) {
        pair = divide_unsigned(run, pair, operand);
    } else if (run->action == X86_IDIV) {
        pair = divide_signed(run, pair, operand);
    } else {
        pair = multiply(run, pair.low, operand);
    }
    x86_put(run, X86_RAX, run->size, pair.low);
    x86_store(run, upper_place(run), pair.high);
}
