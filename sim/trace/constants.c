#include "sim/trace/constants.h"

#include <glib.h>
#include <stdbool.h>

struct row {
    const char *name;
    uint32_t value;
    bool is_heading;
};

#define SET(name)              {name, 0, true},
#define DDK(name, value)       {#name, value, false},
#define SDK(name, value)       {#name, value, false},
#define UNCHECKED(name, value) {#name, value, false},

static const struct row rows[] = {
#include "sim/trace/constants/all.inc"
    SET(NULL)};

/* The set's first row. An unknown set is empty. */
static const struct row *find_set(const char *set)
{
    const struct row *row = rows;

    while (row->name && !(row->is_heading && strcmp(row->name, set) == 0)) {
        row++;
    }
    return row->name ? row + 1 : row;
}

static const char *find_name(const char *set, uint32_t value)
{
    for (const struct row *row = find_set(set); !row->is_heading; row++) {
        if (row->value == value) {
            return row->name;
        }
    }
    return NULL;
}

/* Combinations may share bits, as FILE_GENERIC_READ and FILE_GENERIC_WRITE do. */
static uint32_t name_bits(GString *text, const char *set, uint32_t value, uint32_t unnamed)
{
    for (const struct row *row = find_set(set); !row->is_heading; row++) {
        if ((value & row->value) == row->value && unnamed & row->value) {
            g_string_append_printf(text, "%s%s", text->len ? "|" : "", row->name);
            unnamed &= ~row->value;
        }
    }
    return unnamed;
}

char *constants_flags_text(const char *set, uint32_t value)
{
    if (value == 0) {
        return g_strdup(find_name(set, 0) ?: "0");
    }
    GString *text = g_string_new(NULL);
    uint32_t unnamed = name_bits(text, set, value, value);

    if (g_str_has_suffix(set, "-access")) {
        unnamed = name_bits(text, "access", value, unnamed);
    }
    if (unnamed != 0) {
        g_string_append_printf(text, "%s0x%x", text->len ? "|" : "", unnamed);
    }
    return g_string_free(text, FALSE);
}

char *constants_enum_text(const char *set, uint32_t value)
{
    return g_strdup(find_name(set, value)) ?: g_strdup_printf("%u", value);
}

char *constants_ioctl_text(uint32_t code)
{
    const union {
        uint32_t code;
        struct {
            uint32_t method : 2;
            uint32_t function : 12;
            uint32_t access : 2;
            uint32_t device : 16;
        };
    } parts = {code};
    const char *name = find_name("ioctl", code);

    if (name) {
        return g_strdup(name);
    }
    g_autofree char *access = constants_flags_text("required", parts.access);
    g_autofree char *device =
        g_strdup(find_name("device", parts.device)) ?: g_strdup_printf("0x%x", parts.device);

    return g_strdup_printf("CTL_CODE(%s, 0x%x, %s, %s)", device, parts.function,
                           find_name("method", parts.method), access);
}
