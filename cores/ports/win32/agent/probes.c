/* The probes and their stubs. Both last as long as the process, and the next attach uses them
 * again. */
#include "cores/patch/writer.h"
#include "cores/ports/win32/agent/agent.h"
#include "cores/probe/thunk.h"

enum {
    ARENA_SIZE = 64 << 10, /* what VirtualAlloc reserves at least */
    MOST_ARENAS = 1024,
    REACH = 1 << 30,
    BUCKET_COUNT = 4096,
};

/* Its first stub's place has the jump to the thunk, which may be out of reach. */
static struct arena {
    struct fbt_stub *stubs;
    size_t used;
} arenas[MOST_ARENAS];

static size_t arena_count;
static struct probe *buckets[BUCKET_COUNT];

struct probe *probes;
uint32_t probe_count;

/* ---- Specs ---- */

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

/* ---- Stubs ---- */

bool edit_memory(const struct patch_edit *edit)
{
    void *place = (void *)edit->code;
    MEMORY_BASIC_INFORMATION region;
    DWORD protection;

    if (!VirtualQuery(place, &region, sizeof(region)) ||
        !VirtualProtect(place, edit->size,
                        region.Protect >= PAGE_EXECUTE ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE,
                        &protection)) {
        return false;
    }
    const bool is_done = patch_edit_all(edit, 1);

    VirtualProtect(place, edit->size, protection, &protection);
    FlushInstructionCache(GetCurrentProcess(), place, edit->size);
    return is_done;
}

/* A thread may be in the stub, whose code is then the same as before. */
static void store_stub(struct fbt_stub *place, const struct fbt_stub *stub)
{
    DWORD protection;

    if (memcmp((const uint8_t *)place, (const uint8_t *)stub, sizeof(*stub)) != 0 &&
        VirtualProtect(place, sizeof(*stub), PAGE_EXECUTE_READWRITE, &protection)) {
        memcpy(place, stub, sizeof(*stub));
        VirtualProtect(place, sizeof(*stub), protection, &protection);
        FlushInstructionCache(GetCurrentProcess(), place, sizeof(*stub));
    }
}

/* No argument is recorded: one could be a key that was pressed. */
void write_stub(struct probe *probe, const struct fbt_stub *stub)
{
    struct fbt_stub whole = stub ? *stub : *probe->stub;

    fbt_probe_init(&whole.probe, (uint32_t)(probe - probes), wanted_events(&probe->described), 0,
                   0);
    store_stub(probe->stub, &whole);
}

uintptr_t way_to_thunk(const struct probe *probe)
{
    return (uintptr_t)probe->stub / ARENA_SIZE * ARENA_SIZE;
}

static bool is_in_reach(uintptr_t place, const void *function)
{
    return !function || sizeof(place) == sizeof(uint32_t) ||
           place - ((uintptr_t)function - REACH) < 2ULL * REACH;
}

static struct fbt_stub *allocate_near(const void *function)
{
    const uintptr_t center = (uintptr_t)function / ARENA_SIZE * ARENA_SIZE;
    void *found = !function || sizeof(center) == sizeof(uint32_t)
                      ? VirtualAlloc(NULL, ARENA_SIZE, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READ)
                      : NULL;

    for (uintptr_t distance = ARENA_SIZE; !found && distance < REACH - 2 * ARENA_SIZE;
         distance += ARENA_SIZE) {
        found = VirtualAlloc((void *)(center + distance), ARENA_SIZE, MEM_RESERVE | MEM_COMMIT,
                             PAGE_EXECUTE_READ);
        if (!found && center > distance) {
            found = VirtualAlloc((void *)(center - distance), ARENA_SIZE, MEM_RESERVE | MEM_COMMIT,
                                 PAGE_EXECUTE_READ);
        }
    }
    return found;
}

/* Within a jump's reach of the function, unless that is NULL. */
static struct fbt_stub *allocate_stub(const void *function)
{
    for (struct arena *arena = arenas; arena < arenas + arena_count; arena++) {
        if (arena->used < ARENA_SIZE / FBT_STUB_SIZE &&
            is_in_reach((uintptr_t)arena->stubs, function)) {
            return &arena->stubs[arena->used++];
        }
    }
    struct fbt_stub *stubs = arena_count < MOST_ARENAS ? allocate_near(function) : NULL;
    struct fbt_stub jump = {0};

    if (!stubs) {
        return NULL;
    }
    fbt_prepare_forward(&jump, (uintptr_t)stubs, 0, (uintptr_t)fbt_entry_thunk);
    store_stub(stubs, &jump);
    arenas[arena_count++] = (struct arena){stubs, 2};
    return &stubs[1];
}

struct probe *probe_with_stub(const void *address)
{
    for (const struct arena *arena = arenas; arena < arenas + arena_count; arena++) {
        if ((uintptr_t)address - (uintptr_t)arena->stubs < ARENA_SIZE) {
            return &probes[((const struct fbt_stub *)address)->probe.tag >> 8];
        }
    }
    return NULL;
}

/* ---- The table ---- */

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
