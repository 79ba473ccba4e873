#include "sim/trace/status.h"

#include <glib.h>

/* The list is made from mingw-w64's header at build time. */
static const struct named_code statuses[] = {
#include "ntstatus.inc"
};

const char *named_code_find(const struct named_code *table, size_t count, uint32_t code)
{
    for (size_t i = 0; i < count; i++) {
        if (table[i].code == code) {
            return table[i].name;
        }
    }
    return NULL;
}

const struct named_code *status_table(size_t *count)
{
    *count = COUNT_OF(statuses);
    return statuses;
}

const char *status_name(uint32_t status)
{
    return named_code_find(statuses, COUNT_OF(statuses), status);
}

char *status_word(uint32_t status)
{
    return g_strdup(status_name(status)) ?: g_strdup_printf("0x%08x", status);
}

char *status_text(uint32_t status)
{
    const char *name = status_name(status);
    return name ? g_strdup_printf("%s (0x%08x)", name, status) : g_strdup_printf("0x%08x", status);
}
