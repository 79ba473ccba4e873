#include "sim/inspect/waits.h"

#include <inttypes.h>

#include "sim/base/text.h"

enum {
    MAX_WAITS = 256,
    MAX_OBJECTS = 64, /* of one wait, and holders of one object */
    TYPE_MASK = 0x7f,
    TYPE_MUTANT = 2,
    TYPE_THREAD = 6,
    WAIT_ANY = 1,
};

struct search {
    const struct guest *guest;
    const struct notice_booted *kernel;
    const GArray *threads;
    GArray *parties; /* whose waits are wanted */
    GArray *waits;
};

static bool is_same(struct party left, struct party right)
{
    return left.kind == right.kind && left.number == right.number;
}

static uint64_t read_word(const struct search *search, uint64_t address, size_t size)
{
    uint64_t value = 0;

    return guest_read(search->guest, address, &value, size) ? value : 0;
}

static uint64_t read_pointer(const struct search *search, uint64_t address)
{
    return read_word(search, address, system_pointer_size(search->guest->system));
}

static struct party thread_at(const struct search *search, uint64_t address)
{
    const struct thread *thread = threads_find(search->threads, address);

    return thread ? (struct party){PARTY_THREAD, thread->id} : (struct party){0};
}

static struct party cpu_at(const struct search *search, uint64_t address)
{
    for (size_t cpu = 0; address != 0 && cpu < COUNT_OF(search->kernel->processors); cpu++) {
        if (search->kernel->processors[cpu] == address) {
            return (struct party){PARTY_CPU, cpu};
        }
    }
    return (struct party){0};
}

static void want(const struct search *search, struct party party)
{
    for (size_t i = 0; i < search->parties->len; i++) {
        if (is_same(g_array_index(search->parties, struct party, i), party)) {
            return;
        }
    }
    g_array_append_val(search->parties, party);
}

static void add(const struct search *search, struct wait wait, struct party holder)
{
    wait.holder = holder;
    if (search->waits->len < MAX_WAITS) {
        g_array_append_val(search->waits, wait);
        want(search, holder);
    }
}

/* ---- Locks ---- */

static void add_for_each_holder(const struct search *search, struct wait wait, uint64_t table)
{
    const size_t word = system_pointer_size(search->guest->system);
    const uint64_t entries = read_pointer(search, table);
    const uint64_t count = read_word(search, table + word, sizeof(uint32_t));

    for (size_t i = 0; i < CLAMP(count, 1, MAX_OBJECTS); i++) {
        add(search, wait,
            thread_at(search, i < count ? read_pointer(search, entries + 2 * word * i) : 0));
    }
}

static struct party writer_of(const struct search *search, uint64_t lock)
{
    const uint64_t word = read_word(search, lock, sizeof(uint32_t));

    return word & NOTICE_SPIN_WRITER
               ? (struct party){PARTY_CPU, (word & ~NOTICE_SPIN_WRITER) >> NOTICE_SPIN_WRITER_SHIFT}
               : (struct party){0};
}

/* Returns false if the pointer at `address` leads to no obstacle. */
static bool add_obstacle(const struct search *search, struct party waiter, uint64_t address)
{
    static const char *const types[NOTICE_OBSTACLE_KIND_COUNT] = {
        [NOTICE_SPIN_LOCK] = "spin lock",
        [NOTICE_SHARED_SPIN_LOCK] = "shared spin lock",
        [NOTICE_SPIN_READERS] = "readers of the spin lock",
        [NOTICE_FAST_MUTEX] = "fast mutex",
        [NOTICE_RESOURCE] = "resource",
        [NOTICE_PUSH_LOCK] = "push lock",
        [NOTICE_RUNDOWN] = "rundown reference",
    };
    struct notice_obstacle obstacle;

    if (!guest_read(search->guest, read_pointer(search, address), &obstacle, sizeof(obstacle)) ||
        obstacle.kind >= COUNT_OF(types)) {
        return false;
    }
    const struct wait wait = {
        .waiter = waiter, .type = types[obstacle.kind], .object = obstacle.lock};

    switch (obstacle.kind) {
    case NOTICE_SPIN_LOCK:
        add(search, wait, cpu_at(search, read_pointer(search, obstacle.lock)));
        break;
    case NOTICE_SHARED_SPIN_LOCK:
        add(search, wait, writer_of(search, obstacle.lock));
        break;
    case NOTICE_RESOURCE:
        add_for_each_holder(search, wait, obstacle.holder);
        break;
    default:
        add(search, wait, thread_at(search, read_pointer(search, obstacle.holder)));
        break;
    }
    return true;
}

/* ---- Dispatcher objects ---- */

static void add_object(const struct search *search, struct wait wait)
{
    static const char *const types[] = {"event",     "event",  "mutex", "process", "queue",
                                        "semaphore", "thread", NULL,    "timer",   "timer"};
    const uint64_t type = read_word(search, wait.object, 1) & TYPE_MASK;
    uint64_t holder = type == TYPE_THREAD ? wait.object : 0;

    if (type == TYPE_MUTANT) {
        holder = read_pointer(search, wait.object + search->kernel->wait.mutant_owner);
    }
    wait.type = type < COUNT_OF(types) && types[type] ? types[type] : "object";
    add(search, wait, thread_at(search, holder));
}

static void add_waits_of_thread(const struct search *search, const struct thread *thread)
{
    const struct notice_wait_layout *layout = &search->kernel->wait;
    const uint64_t first = read_pointer(search, thread->address + layout->blocks);
    struct wait wait = {
        .waiter = {PARTY_THREAD, thread->id},
        .is_one_of_any = read_word(search, first + layout->block_type, 1) == WAIT_ANY &&
                         read_pointer(search, first + layout->block_next) != 0,
        .has_timeout = read_word(search, thread->address + layout->has_timeout, 1) != 0,
    };

    if (add_obstacle(search, wait.waiter, thread->address + layout->thread_obstacle)) {
        return;
    }
    for (uint64_t block = first, count = 0; block != 0 && count < MAX_OBJECTS;
         block = read_pointer(search, block + layout->block_next), count++) {
        wait.object = read_pointer(search, block + layout->block_object);
        add_object(search, wait);
    }
}

static void add_waits_of(const struct search *search, struct party party)
{
    if (party.kind == PARTY_CPU && party.number < COUNT_OF(search->kernel->processors)) {
        add_obstacle(search, party,
                     search->kernel->processors[party.number] + search->kernel->wait.cpu_obstacle);
    }
    for (size_t i = 0; party.kind == PARTY_THREAD && i < search->threads->len; i++) {
        const struct thread *thread = threads_at(search->threads, i);

        if (thread->id == party.number && thread->is_waiting) {
            add_waits_of_thread(search, thread);
        }
    }
}

/* ---- Deadlocks ---- */

static bool needs_its_holder(const struct wait *wait)
{
    return !wait->is_one_of_any && !wait->has_timeout;
}

static bool leads_to(const GArray *waits, const struct wait *wait, struct party goal, bool *is_seen)
{
    if (!needs_its_holder(wait) || is_same(wait->holder, goal)) {
        return needs_its_holder(wait);
    }
    for (size_t i = 0; i < waits->len; i++) {
        if (!is_seen[i] && is_same(waits_at(waits, i)->waiter, wait->holder)) {
            is_seen[i] = true;
            if (leads_to(waits, waits_at(waits, i), goal, is_seen)) {
                return true;
            }
        }
    }
    return false;
}

GArray *waits_find(const struct guest *guest, const GArray *threads, const GArray *ids,
                   bool has_cpus)
{
    g_autoptr(GArray) parties = g_array_new(FALSE, FALSE, sizeof(struct party));
    const struct search search = {guest, &guest->system->kernel, threads, parties,
                                  g_array_new(FALSE, FALSE, sizeof(struct wait))};

    for (size_t cpu = 0; has_cpus && cpu < COUNT_OF(search.kernel->processors); cpu++) {
        want(&search, cpu_at(&search, search.kernel->processors[cpu]));
    }
    for (size_t i = 0; i < ids->len; i++) {
        want(&search, (struct party){PARTY_THREAD, g_array_index(ids, uint64_t, i)});
    }
    for (size_t i = 0; i < parties->len; i++) {
        add_waits_of(&search, g_array_index(parties, struct party, i));
    }
    for (size_t i = 0; i < search.waits->len; i++) {
        struct wait *wait = &g_array_index(search.waits, struct wait, i);

        wait->is_in_deadlock = leads_to(search.waits, wait, wait->waiter, (bool[MAX_WAITS]){0});
    }
    return search.waits;
}

/* ---- Telling ---- */

static char *party_text(struct party party)
{
    return party.kind == PARTY_NOBODY
               ? NULL
               : g_strdup_printf("%s %" PRIu64, party.kind == PARTY_CPU ? "CPU" : "thread",
                                 party.number);
}

char *wait_text(const struct system *system, const struct wait *wait)
{
    g_autofree char *waiter = party_text(wait->waiter);
    g_autofree char *holder = party_text(wait->holder);
    g_autofree char *object = system_symbol(system, wait->object, false);
    GString *text = g_string_new(waiter);

    g_string_append_printf(text, " %s%s%s for ", wait->waiter.kind == PARTY_CPU ? "spins" : "waits",
                           wait->has_timeout ? " for a time" : "",
                           wait->is_one_of_any ? ", as one of several," : "");
    if (holder && strcmp(wait->type, "thread") == 0) {
        g_string_append_printf(text, "%s to end", holder);
    } else if (holder) {
        g_string_append_printf(text, "the %s at %s, which %s holds", wait->type, object, holder);
    } else {
        g_string_append_printf(text, "the %s at %s", wait->type, object);
    }
    return g_string_free(text, FALSE);
}

json_t *wait_json(const struct system *system, const struct wait *wait)
{
    g_autofree char *waiter = party_text(wait->waiter);
    g_autofree char *holder = party_text(wait->holder);
    g_autofree char *symbol = system_symbol(system, wait->object, false);

    return json_pack("{ss ss so ss ss* sb sb sb}", "waiter", waiter, "type", wait->type, "object",
                     json_hex(wait->object), "symbol", symbol, "holder", holder, "any",
                     wait->is_one_of_any, "timeout", wait->has_timeout, "deadlock",
                     wait->is_in_deadlock);
}
