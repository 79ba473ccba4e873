/* Which functions the controller's specs ask for, and how each spec has fared. */
#include "cores/ports/win32/agent/agent.h"

static bool is_asked_by(const struct spec *spec, const struct agent_probe *described)
{
    return spec_matches(spec, described->is_api ? "api" : "fbt", described->module,
                        described->function);
}

uint8_t wanted_events(const struct agent_probe *described)
{
    uint32_t events = 0;

    for (uint32_t i = 0; agent_share && i < agent_share->spec_count; i++) {
        events |= is_asked_by(&agent_share->specs[i], described) ? agent_share->specs[i].events : 0;
    }
    return (uint8_t)events;
}

void tally(const struct agent_probe *described, const char *refusal)
{
    for (uint32_t i = 0; i < agent_share->spec_count; i++) {
        struct agent_tally *own = &agent_share->tallies[i];

        if (!is_asked_by(&agent_share->specs[i], described)) {
            continue;
        }
        if (!refusal) {
            own->armed++;
        } else if (own->skipped++ == 0) {
            PRINT_TO(own->first_refusal, "%s!%s cannot be probed: %s", described->module,
                     described->function, refusal);
        }
    }
}

const char *refusal_by_name(const char *function)
{
    static const char *const parts[] = {
        "setjmp",
        "chkstk",
        "alloca_probe",
        "EH_prolog",
        "SEH_prolog",
        "SEH_epilog",
        "CaptureContext",
        "RtlUnwind",
        "RtlRestoreContext",
        "KiUser",
        "KiRaiseUser",
        "LdrInitializeThunk",
        "RtlUserThreadStart",
        "__wine_",
        "_guard_",
        "local_unwind",
        "global_unwind",
    };

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strstr(function, parts[i])) {
            return "it uses its return address, or is not entered by a plain call";
        }
    }
    return NULL;
}
