/* Keeping names out of a trace. Equal names still have equal hashes. */
#include "cores/base/siphash.h"
#include "cores/ports/nt/system/activity.h"

enum {
    HASH_LENGTH = 17 /* a # and the digits */
};

static uint8_t name_key[SIPHASH_KEY_SIZE];
static _Atomic bool hides_names;

NTSTATUS tracer_hide_names(const uint8_t *key, size_t size)
{
    if (size != 0 && size != sizeof(name_key)) {
        return STATUS_INVALID_PARAMETER;
    }
    RtlCopyMemory(name_key, key, size);
    hides_names = size != 0;
    return STATUS_SUCCESS;
}

/* The kernel's table of cases is pageable, so only ASCII's count. */
static void hash(uint8_t *text, size_t size)
{
    for (uint8_t *unit = text; unit < text + size; unit += sizeof(WCHAR)) {
        if (load16(unit) >= L'a' && load16(unit) <= L'z') {
            *unit -= 'a' - 'A';
        }
    }
    uint64_t value = siphash(name_key, text, size);

    store16(text, L'#');
    for (size_t i = HASH_LENGTH - 1; i > 0; i--, value /= 16) {
        store16(text + i * sizeof(WCHAR), L"0123456789abcdef"[value % 16]);
    }
}

void tracer_add_name(struct log_items *items, unsigned argument, size_t size, bool is_cut)
{
    if (!hides_names || size == 0) {
        log_items_add(items, is_cut ? LOG_ITEM_CUT_TEXT : LOG_ITEM_TEXT, argument, NULL, size);
    } else if (log_items_room(items) >= HASH_LENGTH * sizeof(WCHAR)) {
        hash(log_items_next(items), size);
        log_items_add(items, LOG_ITEM_TEXT, argument, NULL, HASH_LENGTH * sizeof(WCHAR));
    }
}
