/* The probes. They last as long as the process, and the next attach uses them again. */
#include "cores/ports/win32/agent/agent.h"

enum {
    BUCKET_COUNT = 4096
};

static struct probe *buckets[BUCKET_COUNT];

struct probe *probes;
uint32_t probe_count;

static void publish(uint32_t number)
{
    probes[number].described.events = wanted_events(&probes[number].described);
    agent_share->probes[number] = probes[number].described;
    agent_share->probe_count = number + 1;
}

void publish_probes(void)
{
    for (uint32_t number = 0; number < probe_count; number++) {
        publish(number);
    }
}

struct probe *find_probe(const struct agent_probe *described, const uint8_t *function)
{
    struct probe **bucket = &buckets[(uintptr_t)function / 16 % BUCKET_COUNT];

    for (struct probe *probe = *bucket; probe; probe = probe->next) {
        if (probe->function == function && probe->described.is_api == described->is_api &&
            (probe->entry.size != 0 ||
             (strcmp(probe->described.function, described->function) == 0 &&
              strcmp(probe->described.module, described->module) == 0))) {
            return probe;
        }
    }
    struct fbt_stub *stub =
        probe_count < AGENT_MOST_PROBES ? allocate_stub(described->is_api ? NULL : function) : NULL;

    if (!stub) {
        return NULL;
    }
    probes[probe_count] = (struct probe){*described, function, stub, .next = *bucket};
    *bucket = &probes[probe_count];
    publish(probe_count++);
    return *bucket;
}
