/* A line for each path of calls, with the nanoseconds spent at its end, as flame graphs take it. */
#include <inttypes.h>

#include "sim/views/spans.h"

/* The format has no escape for its separator. */
static void print_path(const struct view_source *source, const GArray *paths, uint32_t last,
                       FILE *out)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    for (uint32_t number = last; number != PATH_NONE;) {
        const struct path *path = &g_array_index(paths, struct path, number);

        g_ptr_array_add(
            names, g_strdelimit((path->parent == PATH_NONE ? spans_process_name
                                                           : spans_probe_name)(source, path->probe),
                                ";", ','));
        number = path->parent;
    }
    for (size_t i = names->len; i-- > 0;) {
        fprintf(out, "%s%c", (const char *)names->pdata[i], i != 0 ? ';' : ' ');
    }
    fprintf(out, "%" PRIu64 "\n", g_array_index(paths, struct path, last).self);
}

void view_folded(struct view_source *source, FILE *out)
{
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(struct path));

    spans_walk(source, &(struct span_visitor){0}, paths);
    for (uint32_t i = 0; i < paths->len && !ferror(out); i++) {
        if (g_array_index(paths, struct path, i).self != 0) {
            print_path(source, paths, i, out);
        }
    }
}
