#include "cores/patch/edit.h"

union word {
    uint64_t value;
    uint8_t bytes[PATCH_MAX_ATOMIC_EDIT];
};

static bool finds_before(const struct patch_edit *edit)
{
    for (size_t i = 0; i < edit->size; i++) {
        if (edit->code[i] != edit->before[i]) {
            return false;
        }
    }
    return true;
}

/* Every access is volatile, so that the compiler cannot turn the loop into a call. */
static void write_bytes(volatile uint8_t *place, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        place[i] = bytes[i];
    }
}

/* The word is aligned if one holds the edit. x86 locks any other too, even across two pages. */
__attribute__((no_sanitize("alignment"))) static void write_at_once(const struct patch_edit *edit,
                                                                    const uint8_t *bytes)
{
    const size_t misalignment = (uintptr_t)edit->code % sizeof(union word);
    const size_t offset = misalignment + edit->size <= sizeof(union word) ? misalignment : 0;
    volatile uint64_t *place = (volatile uint64_t *)(edit->code - offset);
    union word changed;
    uint64_t found;

    do {
        found = *place;
        changed.value = found;
        write_bytes(changed.bytes + offset, bytes, edit->size);
    } while (!__sync_bool_compare_and_swap(place, found, changed.value));
}

static void write_edit(const struct patch_edit *edit, const uint8_t *bytes)
{
    if (edit->size <= PATCH_MAX_ATOMIC_EDIT) {
        write_at_once(edit, bytes);
    } else {
        write_bytes(edit->code, bytes, edit->size);
    }
}

bool patch_edit_all(const struct patch_edit *edits, size_t count)
{
    size_t done = 0;

    for (size_t i = 0; i < count; i++) {
        if (!finds_before(&edits[i])) {
            return false;
        }
    }
    for (; done < count && finds_before(&edits[done]); done++) {
        write_edit(&edits[done], edits[done].after);
    }
    for (size_t left = done; done < count && left > 0; left--) {
        write_edit(&edits[left - 1], edits[left - 1].before);
    }
    return done == count;
}

struct patch_edit patch_edit_at(const uint8_t *code, const uint8_t *after, uint8_t size)
{
    struct patch_edit edit = {.code = (uint8_t *)code, .size = size};

    __builtin_memcpy(edit.before, code, size);
    __builtin_memcpy(edit.after, after, size);
    return edit;
}
