/* Writing to the program's code, and the arenas that hold the probes' stubs. */
#include "cores/ports/win32/agent/agent.h"
#include "cores/probe/thunk.h"

enum {
    ARENA_SIZE = 64 << 10, /* what VirtualAlloc reserves at least */
    MOST_ARENAS = 1024,
    REACH = 1 << 30,
};

/* Its first stub's place has the jump to the thunk, which may be out of reach. */
static struct arena {
    struct fbt_stub *stubs;
    size_t used;
} arenas[MOST_ARENAS];

static size_t arena_count;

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

struct fbt_stub *allocate_stub(const void *function)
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
            return &probes[fbt_tag_number(((const struct fbt_stub *)address)->probe.tag)];
        }
    }
    return NULL;
}
