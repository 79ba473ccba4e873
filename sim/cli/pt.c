/* ntsim pt */
#include "sim/base/text.h"
#include "sim/cli/cli.h"
#include "sim/pt/decode.h"

static bool check_operands(char *const *operands, GError **error)
{
    if (strcmp(operands[0], "decode") != 0) {
        return refuse(error, "there is no command 'pt %s'; see `ntsim pt --help`", operands[0]);
    }
    return (operands[1] && !operands[2]) || refuse(error, "pt decode takes one trace");
}

static bool read_filters(char *const *values, struct pt_request *request, GError **error)
{
    for (; values && *values; values++) {
        if (request->filter_count == IPT_MAX_FILTERS) {
            return refuse(error, "--range: a CPU has no more than %d", IPT_MAX_FILTERS);
        }
        g_auto(GStrv) ends = g_strsplit(*values, "-", 2);
        struct ipt_range *range = &request->filters[request->filter_count++];

        if (g_strv_length(ends) != 2 || !text_to_number(ends[0], 0, UINT64_MAX, &range->first) ||
            !text_to_number(ends[1], range->first, UINT64_MAX, &range->last)) {
            return refuse(error,
                          "--range: '%s' is not a first and a last address, as in 0x1000-0x1fff",
                          *values);
        }
    }
    return true;
}

static bool read_code(char *const *raws, char *const *images, struct pt_code *code, GError **error)
{
    bool is_sound = true;

    for (; is_sound && raws && *raws; raws++) {
        is_sound = pt_code_add_raw(code, *raws, error);
    }
    for (; is_sound && images && *images; images++) {
        is_sound = pt_code_add_image(code, *images, error);
    }
    return is_sound;
}

enum outcome command_pt(const struct command *command, int argc, const char **argv, GError **error)
{
    g_auto(GStrv) raws = NULL;
    g_auto(GStrv) images = NULL;
    g_auto(GStrv) ranges = NULL;
    g_auto(GStrv) formats = NULL;
    struct poptOption options[] = {
        {"raw", 0, POPT_ARG_ARGV, &raws, 0, "code, as it was in memory; repeatable", "FILE@ADDR"},
        {"image", 0, POPT_ARG_ARGV, &images, 0, "code, as a PE file; repeatable", "PE[@ADDR]"},
        {"range", 0, POPT_ARG_ARGV, &ranges, 0, "an address filter that the CPU had; repeatable",
         "FIRST-LAST"},
        {"format", 'f', POPT_ARG_ARGV, &formats, 0, "ips (default), count or packets", "NAME"},
        POPT_TABLEEND,
    };
    const char *const names[] = {
        [PT_IPS] = "ips", [PT_COUNT] = "count", [PT_PACKETS] = "packets", NULL};
    g_auto(GStrv) operands = cli_parse(command, argc, argv, options, error);
    g_autoptr(pt_code_t) code = pt_code_new();
    struct pt_request request = {.code = code};
    unsigned format = PT_IPS;

    if (!operands || !check_operands(operands, error) ||
        !cli_choice("format", formats, names, &format, error) ||
        !read_filters(ranges, &request, error) || !read_code(raws, images, code, error)) {
        return OUTCOME_BAD_INPUT;
    }
    if (format != PT_PACKETS && !raws && !images) {
        refuse(error,
               "%s: to follow it takes the code that ran; give --raw or --image, or use --format "
               "packets",
               operands[1]);
        return OUTCOME_BAD_INPUT;
    }
    request.path = operands[1];
    request.format = format;
    return pt_decode(&request, stdout, error) ? OUTCOME_OK : OUTCOME_BAD_INPUT;
}
