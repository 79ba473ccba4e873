#include "sim/inspect/bugcheck.h"

#include <inttypes.h>

#include "sim/inspect/names.h"

#define ANY        0, UINT64_MAX
#define NO_FAULT   (1ULL << 32)
#define HAS_SECOND (1ULL << 33)
#define IS(value)  value, value

#define PROTECTED_POOL 0x80000000U

static const struct explanation {
    uint64_t code;
    uint64_t lowest; /* first parameter */
    uint64_t highest;
    const char *template;
} explanations[] = {
#include "sim/inspect/bugchecks.inc"
};

static char *describe_tag(uint32_t tag)
{
    char letters[sizeof(tag) + 1] = {0};

    for (size_t i = 0; i < sizeof(tag); i++) {
        const char letter = (char)((tag & ~PROTECTED_POOL) >> (i * CHAR_BIT));

        letters[i] = g_ascii_isprint(letter) ? letter : '.';
    }
    return g_strdup_printf("'%s'%s", letters, tag & PROTECTED_POOL ? " | PROTECTED_POOL" : "");
}

static char *describe_leak(const struct guest *guest, uint64_t address)
{
    struct notice_leak leak;

    if (!guest_read(guest, address, &leak, sizeof(leak))) {
        return g_strdup("a block was allocated");
    }
    g_autofree char *caller = system_symbol(guest->system, leak.caller, true);
    g_autofree char *tag = describe_tag(leak.tag);
    return g_strdup_printf("%s allocated the %" PRIu64 "-byte block at 0x%" PRIx64 ", tagged %s",
                           caller, leak.size, leak.address, tag);
}

static char *describe_parameter(const struct guest *guest, char form, uint64_t value)
{
    enum {
        ACCESS_WRITE = 1,
        ACCESS_EXECUTE = 8,
        INTERRUPTS_DISABLED = 0xff,
    };

    switch (form) {
    case 's':
        return status_text((uint32_t)value);
    case 'y':
    case 'r':
        return system_symbol(guest->system, value, form == 'r');
    case 'a':
        if (value == ACCESS_EXECUTE) {
            return g_strdup("ran into");
        }
        return g_strdup(value == ACCESS_WRITE ? "wrote to" : "read");
    case 'i':
        return value == INTERRUPTS_DISABLED ? g_strdup("with interrupts disabled")
                                            : g_strdup_printf("at IRQL %" PRIu64, value);
    case 't':
        return describe_tag((uint32_t)value);
    case 'l':
        return describe_leak(guest, value);
    default:
        return g_strdup_printf(form == 'x' ? "0x%" PRIx64 : "%" PRIu64, value);
    }
}

static const char *find_template(const struct notice_stopped *bugcheck,
                                 const struct suspects *suspects)
{
    const uint64_t first = bugcheck->parameters[0];
    const uint64_t met =
        (suspects->has_faulted ? 0 : NO_FAULT) | (bugcheck->parameters[1] ? HAS_SECOND : 0);

    for (size_t i = 0; i < COUNT_OF(explanations); i++) {
        const struct explanation *entry = &explanations[i];

        if ((entry->code & ~met) == bugcheck->code && entry->lowest <= first &&
            first <= entry->highest) {
            return entry->template;
        }
    }
    return NULL;
}

bool bugcheck_explain(GString *text, const struct guest *guest,
                      const struct notice_stopped *bugcheck, const struct suspects *suspects)
{
    const char *template = find_template(bugcheck, suspects);

    for (const char *next = template; next && *next; next++) {
        if (*next != '$') {
            g_string_append_c(text, *next);
        } else if (*++next == 'c') {
            g_string_append(text, suspects->culprit);
        } else if (*next == 'k') {
            g_string_append(text, suspects->callee ?: "the kernel");
        } else {
            const char form = *next++;
            g_autofree char *word =
                describe_parameter(guest, form, bugcheck->parameters[*next - '1']);

            g_string_append(text, word);
        }
    }
    return template != NULL;
}
