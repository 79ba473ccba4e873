/* The tracer logs whatever its logger gets. Here the specs choose by name. */
#include "cores/log/data.h"
#include "sim/base/probe_spec.h"
#include "sim/scenario/recorder.h"
#include "sim/trace/etw.h"

/* Each part has a name and a number, and a spec may use either. */
struct names {
    char *provider;
    char *guid;
    char *event;
    char *id;
};

static void clear_names(struct names *names)
{
    g_free(names->provider);
    g_free(names->guid);
    g_free(names->event);
    g_free(names->id);
}

static bool find_names(const struct log_event *event, struct names *names)
{
    const struct log_item *item = log_item_next(event, NULL);
    struct etw_event parsed;

    if (!item || item->type != LOG_ITEM_ETW ||
        !etw_parse(&parsed, log_item_bytes(item), item->size)) {
        return false;
    }
    *names = (struct names){etw_provider_text(&parsed), etw_guid_text(&parsed.provider),
                            etw_event_text(&parsed), g_strdup_printf("%u", parsed.id)};
    return true;
}

/* The tracer has compared an armed probe's GUID. For WPP that is not the one in the message. */
static bool matches(const struct probe *probe, const struct names *names)
{
    return ((!probe->etw.is_counter && g_uuid_string_is_valid(probe->etw.provider)) ||
            probe_spec_matches(probe->etw.provider, names->provider) ||
            probe_spec_matches(probe->etw.provider, names->guid)) &&
           (probe_spec_matches(probe->function, names->event) ||
            probe_spec_matches(probe->function, names->id));
}

/* ETW's probes are the last, and those that only count are the last of them. */
static uint32_t first_etw_probe(const struct system *system)
{
    uint32_t number = system->probes->len;

    while (number > 0 && system_probe(system, number - 1)->kind == TRACER_ETW) {
        number--;
    }
    return number;
}

bool recorder_choose_etw(struct recorder *recorder, struct log_event *event)
{
    const struct system *system = recorder->system;
    const uint64_t are_on = event->value;
    struct names names;
    bool is_wanted = false;
    bool is_for_file = false;

    if (!find_names(event, &names)) {
        recorder->so_far.dropped++;
        return false;
    }
    for (uint32_t number = first_etw_probe(system); number < system->probes->len; number++) {
        const struct probe *probe = system_probe(system, number);
        const struct etw_choice *etw = &probe->etw;

        if (etw->is_counter) {
            recorder->counts[number][LOG_MESSAGE] += is_for_file && matches(probe, &names);
        } else if ((are_on >> etw->bit & 1) && matches(probe, &names)) {
            event->probe = number;
            is_wanted = true;
            is_for_file |= !etw->is_option;
        }
    }
    event->value = 0;
    clear_names(&names);
    return is_wanted;
}

void recorder_name_etw(struct recorder *recorder, struct log_event *event)
{
    struct names names = {0};

    find_names(event, &names);

    g_autofree char *key = g_strconcat(names.provider, "\n", names.event, NULL);

    /* No event gets 0, since a spec's probe comes before. */
    event->probe = GPOINTER_TO_UINT(g_hash_table_lookup(recorder->etw_numbers, key));
    if (event->probe == 0) {
        const struct trace_probe probe = {.provider = "etw",
                                          .module = names.provider,
                                          .function = names.event,
                                          .has_entry = true};

        event->probe = recorder->system->probes->len + g_hash_table_size(recorder->etw_numbers);
        trace_writer_add_probes(recorder->writer, &probe, 1);
        g_hash_table_insert(recorder->etw_numbers, g_steal_pointer(&key),
                            GUINT_TO_POINTER(event->probe));
    }
    clear_names(&names);
}
