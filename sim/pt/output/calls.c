#include "sim/pt/output/calls.h"

#include <inttypes.h>

#include "sim/pt/branches.h"
#include "sim/pt/output/events.h"

enum {
    DEEPEST = 1 << 14, /* Beyond it, the calls so far are given up. */
    SEARCHED = 1 << 8, /* frames, for the one that a branch comes back to */
    LONGEST_INT = 2,   /* bytes, of the instruction behind which its handler comes back */
};

enum entry {
    BY_CALL,
    BY_EVENT,
    BY_JUMP, /* or it was running when the trace began. It ends with its caller. */
};

struct frame {
    uint64_t address; /* of its function */
    uint64_t next;
    uint32_t function;
    enum entry entry;
};

struct thread {
    GArray *frames;
    uint64_t time; /* of its latest event */
};

struct pt_calls {
    struct pt_branches branches;
    struct pt_events *events;
    GHashTable *threads;
    GHashTable *functions; /* numbers plus one, by the address of a name or of unnamed code */

    /* For the branch at hand. */
    const struct pt_branch *branch;
    struct thread *thread;
    bool has_started; /* on its piece */
    uint64_t delay;   /* A piece that repeats some of the one before is shown after it. */
};

static void free_thread(void *thread)
{
    g_array_unref(((struct thread *)thread)->frames);
    g_free(thread);
}

/* Each CPU has an idle thread with the id 0. */
static struct thread *find_thread(const struct pt_calls *calls)
{
    const unsigned cpu = calls->branches.decoder->piece.cpu;
    void *key = GSIZE_TO_POINTER(calls->branch->tid ?: (cpu + 1ULL) << 32);
    struct thread *thread = g_hash_table_lookup(calls->threads, key);

    if (!thread) {
        thread = g_new0(struct thread, 1);
        thread->frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
        g_hash_table_insert(calls->threads, key, thread);
    }
    return thread;
}

static uint32_t number_function(const struct pt_calls *calls, const struct pt_location *place,
                                uint64_t address)
{
    void *key = place->function ? (void *)place->function : GSIZE_TO_POINTER(~address);
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(calls->functions, key));

    if (known != 0) {
        return known - 1;
    }
    g_autofree char *module = pt_module_name(place->file_name ?: "?");
    g_autofree char *made_up = g_strdup_printf("sub_%" PRIx64, address - place->base);
    const uint32_t number = pt_events_function(calls->events, module, place->function ?: made_up,
                                               (uint32_t)(address - place->base));

    g_hash_table_insert(calls->functions, key, GUINT_TO_POINTER(number + 1));
    return number;
}

/* ---- A thread's stack ---- */

static size_t depth(const struct pt_calls *calls)
{
    return calls->thread->frames->len;
}

static const struct frame *frame_at(const struct pt_calls *calls, size_t index)
{
    return &g_array_index(calls->thread->frames, struct frame, index);
}

static void record(const struct pt_calls *calls, enum log_kind kind, uint32_t function)
{
    const struct pt_branch *branch = calls->branch;

    calls->thread->time = MAX(calls->thread->time, branch->time + calls->delay);
    pt_events_add(
        calls->events,
        (struct pt_event){.time = calls->thread->time,
                          .function = function,
                          .pid = branch->pid,
                          .tid = branch->tid,
                          .cpu = (uint8_t)(calls->branches.decoder->piece.cpu % LOG_MAX_CPUS),
                          .kind = (uint8_t)kind});
}

/* Leaves `kept` frames. The calls above the first `returning` are left without a return. */
static void pop(const struct pt_calls *calls, size_t kept, size_t returning)
{
    for (size_t i = depth(calls); i-- > kept;) {
        const struct frame *frame = frame_at(calls, i);

        record(calls,
               i < returning || (frame->entry == BY_JUMP && returning != 0) ? LOG_RETURN
                                                                            : LOG_UNWIND,
               frame->function);
    }
    g_array_set_size(calls->thread->frames, (guint)kept);
}

static void push(const struct pt_calls *calls, const struct pt_location *place, enum entry entry)
{
    const uint64_t address = place->function ? place->function_address : calls->branch->to;
    const struct frame frame = {address, calls->branch->next,
                                number_function(calls, place, address), entry};

    if (depth(calls) == DEEPEST) {
        pop(calls, 0, 0);
    }
    record(calls, LOG_ENTRY, frame.function);
    g_array_append_val(calls->thread->frames, frame);
}

/* ---- Branches ---- */

static bool come_back(const struct pt_calls *calls)
{
    for (size_t i = depth(calls); i-- > depth(calls) - MIN(depth(calls), SEARCHED);) {
        const struct frame *frame = frame_at(calls, i);

        if (frame->entry != BY_JUMP &&
            calls->branch->to - frame->next <= (frame->entry == BY_EVENT ? LONGEST_INT : 0)) {
            pop(calls, i, i + 1);
            return true;
        }
    }
    return false;
}

/* A jump to the start of a function that was called is a call of it too. */
static bool resume(const struct pt_calls *calls, uint64_t function)
{
    for (size_t i = depth(calls); i-- > depth(calls) - MIN(depth(calls), SEARCHED);) {
        if (frame_at(calls, i)->address == function) {
            pop(calls, i + 1, i + 1);
            return true;
        }
        if (calls->branch->to == function && frame_at(calls, i)->entry != BY_JUMP) {
            break;
        }
    }
    return false;
}

static void land(const struct pt_calls *calls)
{
    const struct pt_branch *branch = calls->branch;
    const struct pt_location place = pt_decoder_locate(calls->branches.decoder, branch->to);

    if (place.function && resume(calls, place.function_address)) {
        return;
    }
    /* A return from the function in which the trace began. */
    if (branch->kind == PT_RETURN && depth(calls) == 1 && frame_at(calls, 0)->entry == BY_JUMP) {
        pop(calls, 0, 1);
    }
    if (place.function || depth(calls) == 0) {
        push(calls, &place, BY_JUMP);
    }
}

static void on_branch(void *context, const struct pt_branch *branch)
{
    struct pt_calls *calls = context;
    const struct pt_decoder *decoder = calls->branches.decoder;

    calls->branch = branch;
    calls->thread = find_thread(calls);
    if (!calls->has_started && decoder->piece.event) {
        pop(calls, 0, 0);
    }
    if (!calls->has_started && !decoder->piece.threads) {
        calls->delay = calls->thread->time - MIN(calls->thread->time, branch->time);
    }
    calls->has_started = true;
    if (branch->kind == PT_GAP) {
        pt_warn_of_gap(&decoder->piece, branch->gap);
        pop(calls, 0, 0);
    } else if (branch->to == 0) {
        return;
    } else if (branch->kind == PT_CALL || branch->kind == PT_INTERRUPT) {
        const struct pt_location place = pt_decoder_locate(decoder, branch->to);

        push(calls, &place, branch->kind == PT_CALL ? BY_CALL : BY_EVENT);
    } else if (branch->kind == PT_JUMP || !come_back(calls)) {
        land(calls);
    }
}

static void end_piece(void *branches)
{
    struct pt_calls *calls = ((struct pt_branches *)branches)->context;

    calls->has_started = false;
    calls->delay = 0;
}

struct pt_calls *pt_calls_new(struct pt_decoder *decoder, GError **error)
{
    struct pt_events *events = pt_events_new(error);

    if (!events) {
        return NULL;
    }
    struct pt_calls *calls = g_new(struct pt_calls, 1);

    *calls = (struct pt_calls){
        .branches = {.decoder = decoder, .on_branch = on_branch, .context = calls},
        .events = events,
        .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
        .functions = g_hash_table_new(NULL, NULL),
    };
    decoder->sink = pt_branches_sink(&calls->branches);
    decoder->sink.end = end_piece;
    return calls;
}

void pt_calls_free(struct pt_calls *calls)
{
    g_hash_table_unref(calls->functions);
    g_hash_table_unref(calls->threads);
    pt_events_free(calls->events);
    g_free(calls);
}

bool pt_calls_write(struct pt_calls *calls, const char *path, GError **error)
{
    return pt_events_write(calls->events, path, error);
}
