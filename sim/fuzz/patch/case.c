#include "sim/fuzz/patch/case.h"

const uint8_t case_choice_limits[CHOICE_COUNT] = {
    [CHOICE_FIRST_LEAD] = LEAD_COUNT, [CHOICE_SECOND_LEAD] = LEAD_COUNT,
    [CHOICE_TAIL] = TAIL_COUNT,       [CHOICE_PADDING] = PADDING_COUNT,
    [CHOICE_MAY_BE_RUNNING] = 2,      [CHOICE_STUB_AREA] = WORLD_CODE_AREAS,
};

bool patch_case_simplify(enum architecture arch, struct patch_case *item, unsigned step)
{
    if (step >= CHOICE_COUNT) {
        return case_simplify(arch, &item->focus, step - CHOICE_COUNT);
    }
    item->choices[step] = 0;
    return true;
}

bool patch_case_parse(enum architecture arch, const char *text, struct patch_case *item,
                      GError **error)
{
    if (strspn(text, "0123456789") != CHOICE_COUNT || text[CHOICE_COUNT] != '/') {
        return refuse(error, "'%s' does not start with %d digits and a slash", text, CHOICE_COUNT);
    }
    for (size_t i = 0; i < CHOICE_COUNT; i++) {
        item->choices[i] = (uint8_t)g_ascii_digit_value(text[i]);
        if (item->choices[i] >= case_choice_limits[i]) {
            return refuse(error, "digit %zu of '%.*s' must be below %u", i + 1, CHOICE_COUNT, text,
                          case_choice_limits[i]);
        }
    }
    return case_parse(arch, text + CHOICE_COUNT + 1, &item->focus, error);
}

void patch_case_encode(const struct subject *focus, const struct patch_case *item, GString *text)
{
    for (size_t i = 0; i < CHOICE_COUNT; i++) {
        g_string_append_printf(text, "%u", item->choices[i]);
    }
    g_string_append_c(text, '/');
    case_encode(focus->arch, &item->focus, focus->length, text);
}
