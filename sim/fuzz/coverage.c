#include "sim/fuzz/coverage.h"

#include <inttypes.h>

enum {
    LINE_WIDTH = 100,
    NAMED_DISPUTES = 12,
};

struct coverage {
    GPtrArray *forms; /* in the order of their declaration */
    GHashTable *by_name;
};

static void free_form(void *data)
{
    struct coverage_form *form = data;

    g_free(form->name);
    g_free(form);
}

struct coverage *coverage_new(void)
{
    struct coverage *coverage = g_new(struct coverage, 1);

    coverage->forms = g_ptr_array_new_with_free_func(free_form);
    coverage->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    return coverage;
}

void coverage_free(struct coverage *coverage)
{
    g_hash_table_unref(coverage->by_name);
    g_ptr_array_unref(coverage->forms);
    g_free(coverage);
}

struct coverage_form *coverage_form(struct coverage *coverage, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    struct coverage_form *form = g_hash_table_lookup(coverage->by_name, name);
    if (!form) {
        form = g_new0(struct coverage_form, 1);
        form->name = g_steal_pointer(&name);
        g_ptr_array_add(coverage->forms, form);
        g_hash_table_insert(coverage->by_name, form->name, form);
    }
    return form;
}

/* A paragraph of items, with semicolons between them. It is nothing if there are none. */
static void print_list(const char *heading, const GPtrArray *items, FILE *out)
{
    size_t column = items->len ? (size_t)fprintf(out, "  %s:", heading) : 0;

    for (size_t i = 0; i < items->len; i++) {
        const char *item = items->pdata[i];

        if (column + strlen(item) + strlen(" ;") > LINE_WIDTH) {
            column = (size_t)fprintf(out, "\n   ") - 1;
        }
        column += (size_t)fprintf(out, " %s%c", item, i + 1 < items->len ? ';' : '\n');
    }
}

static void print_table(const struct coverage *coverage, FILE *out)
{
    fprintf(out, "  %12s %10s %10s  form\n", "cases", "faults", "disputed");
    for (size_t i = 0; i < coverage->forms->len; i++) {
        const struct coverage_form *form = coverage->forms->pdata[i];

        fprintf(out, "  %12" PRIu64 " %10" PRIu64 " %10" PRIu64 "  %s\n", form->cases, form->faults,
                form->disputes, form->name);
    }
}

static int most_disputed_first(const void *left, const void *right)
{
    const struct coverage_form *first = *(const struct coverage_form *const *)left;
    const struct coverage_form *second = *(const struct coverage_form *const *)right;

    return (first->disputes < second->disputes) - (first->disputes > second->disputes);
}

static void print_disputes(const struct coverage *coverage, FILE *out)
{
    g_autoptr(GPtrArray) disputed = g_ptr_array_new();
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(g_free);

    for (size_t i = 0; i < coverage->forms->len; i++) {
        struct coverage_form *form = coverage->forms->pdata[i];

        if (form->disputes) {
            g_ptr_array_add(disputed, form);
        }
    }
    g_ptr_array_sort(disputed, most_disputed_first);
    for (size_t i = 0; i < MIN(disputed->len, NAMED_DISPUTES); i++) {
        const struct coverage_form *form = disputed->pdata[i];

        g_ptr_array_add(items, g_strdup_printf("%" PRIu64 " in %s", form->disputes, form->name));
    }
    if (disputed->len > NAMED_DISPUTES) {
        g_ptr_array_add(items, g_strdup_printf("fewer in %u more, which --forms lists",
                                               disputed->len - NAMED_DISPUTES));
    }
    print_list("disputed cases by form", items, out);
}

void coverage_print(const struct coverage *coverage, bool lists_all, FILE *out)
{
    g_autoptr(GPtrArray) unreached = g_ptr_array_new();
    const struct coverage_form *rarest = NULL;

    for (size_t i = 0; i < coverage->forms->len; i++) {
        const struct coverage_form *form = coverage->forms->pdata[i];

        if (form->cases == 0) {
            g_ptr_array_add(unreached, form->name);
        } else if (!rarest || form->cases < rarest->cases) {
            rarest = form;
        }
    }
    print_disputes(coverage, out);
    fprintf(out, "  forms reached: %u of %u", coverage->forms->len - unreached->len,
            coverage->forms->len);
    if (rarest) {
        fprintf(out, "; the rarest, with %" PRIu64 ": %s", rarest->cases, rarest->name);
    }
    fputc('\n', out);
    print_list("never reached", unreached, out);
    if (lists_all) {
        print_table(coverage, out);
    }
}
