#include "sim/lab/explore.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "sim/base/pool.h"

/* All workers share it. It counts seeds from the first. */
struct tally {
    _Atomic uint64_t next;
    _Atomic uint64_t end; /* the lowest that has failed, or else the count */
    _Atomic uint64_t passed;
    atomic_bool has_warned;
    _Atomic uint64_t trying[]; /* for each worker */
};

struct search {
    const struct exploration *exploration;
    struct run *run;
    struct run_snapshot *start;
    struct tally *tally;
    GError *error;
};

static void note_failure(struct tally *tally, uint64_t number)
{
    uint64_t end = tally->end;

    while (number < end && !atomic_compare_exchange_weak(&tally->end, &end, number)) {
    }
}

static bool is_wanted(const struct search *search, uint64_t number)
{
    return number < search->tally->end && !*search->exploration->interrupted;
}

/* With no files to write, the simulator has no way to fail. */
static void try_seed(const struct search *search, uint64_t number)
{
    struct run *run = search->run;

    run_restore(run, search->start);
    run_set_seed(run, search->exploration->first_seed + number);
    while (!run_is_over(run) && is_wanted(search, number)) {
        run_advance(run, NULL);
    }
    if (!run_is_over(run)) {
        return;
    }
    run_conclude(run, NULL);
    if (run_result(run)->has_passed) {
        if (run_result(run)->warning && !atomic_exchange(&search->tally->has_warned, true)) {
            warn("%s", run_result(run)->warning);
        }
        search->tally->passed++;
    } else {
        note_failure(search->tally, number);
    }
}

static int work(void *context, size_t worker, int output)
{
    const struct search *search = context;

    for (uint64_t number; is_wanted(search, number = search->tally->next++);) {
        search->tally->trying[worker] = number;
        try_seed(search, number);
    }
    return 0;
}

static void finish(void *context, size_t worker, int wait_status)
{
    struct search *search = context;

    if (wait_status != 0 && !search->error) {
        g_autofree char *end = pool_describe_end(wait_status);

        refuse(&search->error, "seed %" PRIu64 ": %s",
               search->exploration->first_seed + search->tally->trying[worker], end);
        note_failure(search->tally, 0);
    }
}

static void tick(void *context, size_t oldest)
{
    const struct search *search = context;

    search->exploration->progress(search->exploration->context, search->tally->passed);
}

static bool search_in_parallel(struct search *search, struct explored *explored, GError **error)
{
    const struct exploration *exploration = search->exploration;
    const struct pool pool = {
        .count = MIN(exploration->jobs, exploration->seed_count),
        .jobs = exploration->jobs,
        .interrupted = exploration->interrupted,
        .work = work,
        .finish = finish,
        .tick = tick,
        .context = search,
    };
    const size_t size = sizeof(struct tally) + pool.count * sizeof(uint64_t);
    struct tally *tally =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (tally == MAP_FAILED) {
        return refuse_errno(error, "memory for the workers", "cannot allocate");
    }
    tally->end = exploration->seed_count;
    search->tally = tally;

    const bool ran = pool_run(&pool, error);

    explored->has_failure = tally->end < exploration->seed_count;
    explored->passed = explored->has_failure ? tally->end : tally->passed;
    munmap(tally, size);
    if (search->error) {
        g_propagate_error(ran ? error : NULL, search->error);
    }
    return ran && !search->error;
}

bool explore(struct run *run, const struct exploration *exploration, struct explored *explored,
             GError **error)
{
    struct search search = {.exploration = exploration, .run = run};

    *explored = (struct explored){0};
    if (!run_start(run, NULL, NULL, error)) {
        return false;
    }
    search.start = run_save_at_seed(run, exploration->interrupted);
    if (!search.start) { /* No seed can make a difference. */
        run_conclude(run, NULL);
        explored->has_failure = run_is_over(run) && !run_result(run)->has_passed;
        explored->passed = run_result(run)->has_passed ? exploration->seed_count : 0;
        return true;
    }
    const bool is_sound = search_in_parallel(&search, explored, error);

    run_snapshot_free(search.start);
    return is_sound;
}
