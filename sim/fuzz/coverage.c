#include "sim/fuzz/coverage.h"

#include <inttypes.h>

enum {
    LINE_WIDTH = 100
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

static void print_unreached(const struct coverage *coverage, FILE *out)
{
    const char *separator = "  never reached:";
    size_t column = 0;

    for (size_t i = 0; i < coverage->forms->len; i++) {
        const struct coverage_form *form = coverage->forms->pdata[i];

        if (form->cases != 0) {
            continue;
        }
        column += (size_t)fprintf(out, "%s", separator);
        if (column + strlen(form->name) + strlen(" ;") > LINE_WIDTH) {
            column = (size_t)fprintf(out, "\n   ") - 1;
        }
        column += (size_t)fprintf(out, " %s", form->name);
        separator = ";";
    }
    if (column != 0) {
        fputc('\n', out);
    }
}

static void print_table(const struct coverage *coverage, bool lists_all, FILE *out)
{
    bool has_heading = false;

    for (size_t i = 0; i < coverage->forms->len; i++) {
        const struct coverage_form *form = coverage->forms->pdata[i];

        if (!lists_all && form->disputes == 0) {
            continue;
        }
        if (!has_heading) {
            fprintf(out, "  %12s %10s %10s  form\n", "cases", "faults", "disputed");
            has_heading = true;
        }
        fprintf(out, "  %12" PRIu64 " %10" PRIu64 " %10" PRIu64 "  %s\n", form->cases, form->faults,
                form->disputes, form->name);
    }
}

void coverage_print(const struct coverage *coverage, bool lists_all, FILE *out)
{
    const struct coverage_form *rarest = NULL;
    unsigned reached = 0;

    for (size_t i = 0; i < coverage->forms->len; i++) {
        const struct coverage_form *form = coverage->forms->pdata[i];

        if (form->cases != 0) {
            reached++;
            rarest = rarest && rarest->cases <= form->cases ? rarest : form;
        }
    }
    fprintf(out, "  forms reached: %u of %u", reached, coverage->forms->len);
    if (rarest) {
        fprintf(out, "; the rarest, with %" PRIu64 ": %s", rarest->cases, rarest->name);
    }
    fputc('\n', out);
    print_unreached(coverage, out);
    print_table(coverage, lists_all, out);
}
