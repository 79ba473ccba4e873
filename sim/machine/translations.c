#include "sim/machine/translations.h"

struct translated_frame {
    uint8_t *copy; /* NULL if nothing is known of its translations */
    bool is_in_doubt;
    bool is_guarded;
};

void translations_init(struct translations *translations, struct emulator *emulator,
                       const struct ram *ram)
{
    *translations = (struct translations){
        .emulator = emulator,
        .ram = ram,
        .frames = g_new0(struct translated_frame, ram->size / PAGE_SIZE),
        .copies = g_hash_table_new_full(NULL, NULL, g_free, NULL),
    };
}

void translations_clear(struct translations *translations)
{
    g_hash_table_unref(translations->copies);
    g_free(translations->frames);
}

void translations_doubt(const struct translations *translations, size_t frame)
{
    translations->frames[frame].is_in_doubt = true;
}

bool translations_hold(const struct translations *translations, size_t frame)
{
    return translations->frames[frame].copy && !translations->frames[frame].is_in_doubt;
}

static void forget_differences(const struct translations *translations, size_t frame)
{
    const uint8_t *now = translations->ram->bytes + frame * PAGE_SIZE;
    const uint8_t *then = translations->frames[frame].copy;
    const size_t word = sizeof(uint64_t);

    for (size_t start = 0, end = 0; start < PAGE_SIZE; start = end += word) {
        while (end < PAGE_SIZE && load64(now + end) != load64(then + end)) {
            end += word;
        }
        if (end != start) {
            emulator_forget_code(translations->emulator, frame * PAGE_SIZE + start, end - start);
        }
    }
}

void translations_check(const struct translations *translations, size_t frame)
{
    struct translated_frame *record = &translations->frames[frame];

    if (record->copy) {
        forget_differences(translations, frame);
    } else {
        emulator_forget_code(translations->emulator, frame * PAGE_SIZE, PAGE_SIZE);
        record->copy = g_malloc(PAGE_SIZE);
        g_hash_table_add(translations->copies, record->copy);
    }
    memcpy(record->copy, translations->ram->bytes + frame * PAGE_SIZE, PAGE_SIZE);
    record->is_in_doubt = false;
    emulator_flush_tlb(translations->emulator);
}

void translations_hand_over(const struct translations *translations, size_t frame)
{
    struct translated_frame *record = &translations->frames[frame];

    emulator_forget_code(translations->emulator, frame * PAGE_SIZE, PAGE_SIZE);
    g_hash_table_remove(translations->copies, g_steal_pointer(&record->copy));
    if (!record->is_guarded) {
        emulator_guard_frame(translations->emulator, frame);
        record->is_guarded = true;
    }
}
