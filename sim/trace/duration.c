#include "sim/trace/duration.h"

#include <glib.h>

static const struct {
    const char *name;
    double nanoseconds;
} units[] = {{"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};

char *duration_text(double nanoseconds)
{
    size_t i = 0;

    while (i + 1 < COUNT_OF(units) && nanoseconds < units[i].nanoseconds) {
        i++;
    }
    const double count = nanoseconds / units[i].nanoseconds;
    return g_strdup_printf(count < 1000 ? "%.4g%s" : "%.0f%s", count, units[i].name);
}

bool duration_parse(const char *text, uint64_t *nanoseconds)
{
    char *unit;
    const double count = g_ascii_strtod(text, &unit);

    if (unit == text || unit != text + strspn(text, "0123456789.")) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) == 0 || (count == 0 && !*unit)) {
            const double rounded = count * units[i].nanoseconds + 0.5;

            *nanoseconds = rounded < (double)UINT64_MAX ? (uint64_t)rounded : UINT64_MAX;
            return true;
        }
    }
    return false;
}
