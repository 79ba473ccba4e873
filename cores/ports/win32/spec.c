#include "cores/ports/win32/spec.h"

#include "cores/probe/fbt.h"

static bool take_part(char part[static SPEC_PART_SIZE], const char **text)
{
    const size_t length = strcspn(*text, ":");

    if (length >= SPEC_PART_SIZE) {
        return false;
    }
    memset(part, 0, SPEC_PART_SIZE);
    memcpy(part, length != 0 ? *text : "*", max(length, 1));
    *text += length + ((*text)[length] == ':');
    return true;
}

static char lower(char character)
{
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

/* After a mismatch, the latest star takes one character more. */
static bool glob_matches(const char *pattern, const char *name)
{
    const char *after_star = NULL;
    const char *taken = NULL;

    while (*name != '\0') {
        if (*pattern == '*') {
            after_star = ++pattern;
            taken = name;
        } else if (*pattern == '?' || lower(*pattern) == lower(*name)) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++taken;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool spec_parse(struct spec *spec, const char *text)
{
    char ending[SPEC_PART_SIZE];

    if (!take_part(spec->provider, &text) || !take_part(spec->module, &text) ||
        !take_part(spec->function, &text) || !take_part(ending, &text)) {
        return false;
    }
    spec->events = (glob_matches(ending, "entry") ? FBT_ENTRY : 0U) |
                   (glob_matches(ending, "return") ? FBT_RETURN : 0U);
    return *text == '\0' && spec->events != 0 && !strpbrk(spec->provider, "*?");
}

bool spec_matches(const struct spec *spec, const char *provider, const char *module,
                  const char *function)
{
    return glob_matches(spec->provider, provider) && glob_matches(spec->module, module) &&
           (!function || glob_matches(spec->function, function));
}
