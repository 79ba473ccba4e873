#include "cores/probe/tp_retry.h"

enum {
    WORD_BITS = 8 * sizeof(uintptr_t),
    REGISTER_COUNT = WORD_BITS == 32 ? X86_R8 : X86_REGISTER_COUNT,
};

/* Not 0. */
static uintptr_t key_of(const struct x86_cpu *cpu)
{
    uintptr_t key = (uintptr_t)cpu->ip;

    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        key *= (uintptr_t)0x9e3779b97f4a7c15;
        key ^= key >> WORD_BITS / 2;
        key += (uintptr_t)cpu->registers[i];
    }
    return key ?: 1;
}

/* A free record, or else the oldest. `*key` is what it held when it was judged so. */
static struct tp_retry *choose(struct tp_retry *set, uint32_t now, uintptr_t *key)
{
    struct tp_retry *oldest = NULL;
    int32_t greatest_age = 0;

    for (struct tp_retry *retry = set; retry < set + TP_RETRY_WAYS; retry++) {
        const uintptr_t found = retry->key;
        const int32_t age = found == 0 ? INT32_MAX : (int32_t)(now - retry->time);

        if (!oldest || age > greatest_age) {
            oldest = retry;
            greatest_age = age;
            *key = found;
        }
    }
    return oldest;
}

void tp_retry_expect(struct tp_retries *retries, const struct x86_cpu *cpu, uintptr_t note)
{
    const uintptr_t key = key_of(cpu);
    const uint32_t now = ++retries->clock;
    struct tp_retry *retry;
    uintptr_t found;

    do {
        retry = choose(retries->sets[key % TP_RETRY_SETS], now, &found);
        retry->time = now; /* First, so that whoever sees the new key does not take it for old. */
    } while (!atomic_compare_exchange_strong(&retry->key, &found, key));
    retry->note = note;
}

bool tp_retry_take(struct tp_retries *retries, const struct x86_cpu *cpu, uintptr_t *note)
{
    const uintptr_t key = key_of(cpu);
    struct tp_retry *set = retries->sets[key % TP_RETRY_SETS];

    for (struct tp_retry *retry = set; retry < set + TP_RETRY_WAYS; retry++) {
        uintptr_t found = key;

        if (retry->key == key) {
            *note = retry->note;
            return atomic_compare_exchange_strong(&retry->key, &found, 0);
        }
    }
    return false;
}
