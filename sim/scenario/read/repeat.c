/*
 * Loops. Handles and requests get their numbers once, as a step is read, so each round must leave
 * them as it found them.
 */
#include "sim/scenario/read/steps.h"

static void check_handles(struct reader *reader, const GArray *before)
{
    for (size_t i = 0; i < reader->handles->len; i++) {
        const struct named_handle *handle = reader_handle(reader, i);
        const bool was_open =
            i < before->len && g_array_index(before, struct named_handle, i).is_open;

        if (handle->is_open && !was_open) {
            reader_fail(reader, handle->line,
                        "each round would open this handle again; close it inside 'repeat'");
        } else if (was_open && !handle->is_open) {
            reader_fail(reader, handle->line,
                        "each round would close this handle again; open it inside 'repeat'");
        }
    }
}

static void check_requests(struct reader *reader, size_t first)
{
    for (size_t i = first; i < reader->requests->len; i++) {
        const struct named_request *request = reader_request(reader, i);

        if (!request->has_ended) {
            reader_fail(reader, request->line,
                        "the request '%.80s' may still be pending when the next round begins; "
                        "'wait' for its end, or 'cancel' it, inside 'repeat'",
                        request->name);
        }
    }
}

static void read_body(struct reader *reader, const struct node *steps, const char *number)
{
    g_autofree char *prefix = g_strconcat(number, ".", NULL);
    g_autoptr(GArray) handles = g_array_copy(reader->handles);
    const size_t request_count = reader->requests->len;

    if (steps && !read_item(reader, steps, 0)) {
        reader_want(reader, steps, "a list of one step or more");
    }
    read_steps(reader, steps, prefix);
    check_handles(reader, handles);
    check_requests(reader, request_count);
}

static size_t count_loops(const struct step *loop)
{
    return loop ? 1 + count_loops(loop->loop) : 0;
}

void read_repeat(struct reader *reader, const struct draft *draft)
{
    struct step *loop = step_new(PLAN_REPEAT);
    struct step *end = step_new(PLAN_END_REPEAT);

    if (draft->expect) {
        reader_fail(reader, draft->expect->key_line,
                    "'repeat' has no results; 'expect' belongs inside one of its steps");
    }
    if (count_loops(reader->loop) == PLAN_MAX_NESTING) {
        reader_fail(reader, draft->item->line, "'repeat' may nest %d deep", PLAN_MAX_NESTING);
    }
    loop->head.operands.times =
        (uint32_t)read_number(reader, draft_require(reader, draft, "times"), 1, READER_MAX_RUNS, 1);
    draft_finish(reader, draft, loop);

    reader->loop = loop;
    read_body(reader, draft_require(reader, draft, "steps"), draft->number);
    reader->loop = loop->loop;
    end->loop = loop;
    g_ptr_array_add(reader->scenario->steps, end);
}
