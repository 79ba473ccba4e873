/* The steps that a user-mode process performs. Names of handles and requests become numbers. */
#include "cores/control/socket.h"
#include "sim/scenario/read/steps.h"

#define GENERIC_READ    0x80000000U
#define GENERIC_WRITE   0x40000000U
#define GENERIC_EXECUTE 0x20000000U
#define GENERIC_ALL     0x10000000U
#define DELETE          0x00010000U

enum {
    FILE_SHARE_READ = 1,
    FILE_SHARE_WRITE = 2,
    FILE_SHARE_DELETE = 4,
    FILE_OPEN = 1,
    FILE_DEVICE_UNKNOWN = 0x22,
    FILE_READ_ACCESS = 1,
    FILE_WRITE_ACCESS = 2,
    LAST_CONTROL_FUNCTION = 0xfff,
    MAX_DIGITS_IN_A_LENGTH = 5,
};

/* Words from `choices`, which stand for `bits`, or numbers. */
static uint32_t read_bits(struct reader *reader, const struct node *node, const char *choices,
                          const uint32_t *bits, uint32_t fallback)
{
    const struct node *item;
    uint32_t all = node ? 0 : fallback;

    FOR_EACH_ITEM (item, reader, node) {
        all |= g_ascii_isdigit(item->text[0])
                   ? (uint32_t)read_number(reader, item, 0, UINT32_MAX, 0)
                   : bits[read_choice(reader, item, choices, 0)];
    }
    return all;
}

/* Takes Win32's ways to write a path as well as NT's. */
static GBytes *read_path(struct reader *reader, const struct node *node)
{
    const char *name = read_name(reader, node);
    g_autofree char *path = NULL;

    if (g_str_has_prefix(name, "\\\\.\\") || g_str_has_prefix(name, "\\\\?\\")) {
        path = g_strconcat("\\??\\", name + strlen("\\\\.\\"), NULL);
    } else if (g_ascii_isalpha(name[0]) && name[1] == ':') {
        path = g_strdelimit(g_strconcat("\\??\\", name, NULL), "/", '\\');
    } else if (node && (name[0] != '\\' || name[1] == '\\')) {
        reader_want(reader, node, "a path such as \\Device\\Echo, \\\\.\\Echo or C:\\Temp\\a.txt");
    }
    return step_text(path ?: name);
}

/* The latest that is open, and has the name if there is one. PLAN_NONE if none is. */
static uint32_t find_handle(const struct reader *reader, const char *name)
{
    for (uint32_t number = reader->handles->len; number-- > 0;) {
        const struct named_handle *handle = reader_handle(reader, number);

        if (handle->is_open && (!name || g_strcmp0(handle->name, name) == 0)) {
            return number;
        }
    }
    return PLAN_NONE;
}

bool reader_has_open_handle(const struct reader *reader)
{
    return find_handle(reader, NULL) != PLAN_NONE;
}

static void add_open(struct reader *reader, const struct draft *draft, GBytes *path)
{
    static const uint32_t rights[] = {0,      GENERIC_READ, GENERIC_WRITE, GENERIC_EXECUTE,
                                      DELETE, GENERIC_ALL};
    static const uint32_t shares[] = {0, FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_SHARE_DELETE};
    const struct node *name = draft_get(draft, "name");
    struct step *step = step_new(PLAN_OPEN);
    struct named_handle handle = {
        .name = name ? read_name(reader, name) : NULL,
        .is_overlapped = read_flag(reader, draft_get(draft, "overlapped"), false),
        .line = draft->item->line,
    };

    step->parts[PLAN_NAME] = path;
    step->head.operands.open = (struct plan_open){
        .handle = reader->handles->len,
        .access =
            read_bits(reader, draft_get(draft, "access"), "none read write execute delete all",
                      rights, GENERIC_READ | GENERIC_WRITE),
        .share = read_bits(reader, draft_get(draft, "share"), "none read write delete", shares,
                           FILE_SHARE_READ | FILE_SHARE_WRITE),
        .disposition =
            read_choice(reader, draft_get(draft, "disposition"),
                        "supersede open create open-if overwrite overwrite-if", FILE_OPEN),
        .is_overlapped = handle.is_overlapped,
    };
    if (name && find_handle(reader, handle.name) != PLAN_NONE) {
        reader_fail(reader, name->line, "a handle named '%.80s' is open already", handle.name);
    }
    if (reader->handles->len == PLAN_MAX_HANDLES) {
        reader_fail(reader, draft->item->line, "a scenario may open %d handles", PLAN_MAX_HANDLES);
    }
    draft_finish(reader, draft, step);
    handle.is_open = step_may_succeed(step);
    g_array_append_val(reader->handles, handle);
}

void read_open(struct reader *reader, const struct draft *draft)
{
    add_open(reader, draft, read_path(reader, draft_require(reader, draft, "path")));
}

void read_bind(struct reader *reader, const struct draft *draft)
{
    g_autofree char *path =
        g_strdup_printf(SOCKET_DEVICE_NAME "\\%u",
                        (unsigned)read_number(reader, draft_get(draft, "port"), 0, UINT16_MAX, 0));

    add_open(reader, draft, step_text(path));
}

static uint32_t read_handle(struct reader *reader, const struct draft *draft)
{
    const struct node *name = draft_get(draft, "handle");
    const uint32_t number = find_handle(reader, name ? read_name(reader, name) : NULL);

    if (number == PLAN_NONE && name) {
        reader_fail(reader, name->line,
                    "no handle named '%.80s' is open; 'open' gives one its 'name'", name->text);
    } else if (number == PLAN_NONE) {
        reader_fail(reader, draft->item->line, "no handle is open; put an 'open' step before this");
    }
    return number;
}

void read_close(struct reader *reader, const struct draft *draft)
{
    struct step *step = step_new(PLAN_CLOSE);

    step->head.operands.request.handle = read_handle(reader, draft);
    if (!reader->error) {
        struct named_handle *handle = reader_handle(reader, step->head.operands.request.handle);

        handle->is_open = false;
        handle->line = draft->item->line;
    }
    draft_finish(reader, draft, step);
}

/* A number, or CTL_CODE's arguments. */
static uint32_t read_control_code(struct reader *reader, const struct node *node)
{
    static const uint32_t rights[] = {0, FILE_READ_ACCESS, FILE_WRITE_ACCESS};

    if (!node || node->kind != NODE_MAPPING ||
        !read_mapping(reader, node, "device function method access")) {
        return (uint32_t)read_number(reader, node, 0, UINT32_MAX, 0);
    }
    const uint64_t device =
        read_number(reader, node_get(node, "device"), 0, UINT16_MAX, FILE_DEVICE_UNKNOWN);
    const uint64_t function =
        read_number(reader, reader_require(reader, node, node_get(node, "function"), "function"), 0,
                    LAST_CONTROL_FUNCTION, 0);
    const unsigned method =
        read_choice(reader, node_get(node, "method"), "buffered in-direct out-direct neither", 0);
    const uint32_t access =
        read_bits(reader, node_get(node, "access"), "any read write", rights, 0);

    if (access > (FILE_READ_ACCESS | FILE_WRITE_ACCESS)) {
        reader_want(reader, node_get(node, "access"), "any, read, write or [read, write]");
    }
    return (uint32_t)(device << 16 | access << 14 | function << 2 | method);
}

static GBytes *read_output(struct reader *reader, const struct node *node)
{
    if (node && node->is_plain && node->length != 0 && node->length <= MAX_DIGITS_IN_A_LENGTH &&
        (strspn(node->text, "0123456789") == node->length || g_str_has_prefix(node->text, "0x"))) {
        reader_fail(reader, node->line,
                    "'out: %s' could be a length or bytes; write 'out-length: %s', or put the "
                    "bytes in quotes",
                    node->text, node->text);
    }
    return read_bytes(reader, node, NULL);
}

static void expect_status(struct step *step, uint32_t status)
{
    step->parts[PLAN_STATUSES] = g_bytes_new(&status, sizeof(status));
}

static uint32_t read_pending(struct reader *reader, const struct draft *draft, struct step *step)
{
    const struct node *node = draft_get(draft, "pending");
    const char *name = read_name(reader, node);

    if (!node || reader->error) {
        return PLAN_NONE;
    }
    if (g_ascii_strcasecmp(name, "false") == 0) {
        reader_want(reader, node, "a name for the request");
    } else if (!reader_handle(reader, step->head.operands.request.handle)->is_overlapped) {
        reader_fail(reader, node->line,
                    "only a handle that was opened with 'overlapped: true' can leave a request "
                    "pending");
    } else if (reader->requests->len == PLAN_MAX_REQUESTS) {
        reader_fail(reader, node->line, "a scenario may leave %d requests pending",
                    PLAN_MAX_REQUESTS);
    } else if (node_get(draft->expect, "out") || node_get(draft->expect, "buffer") ||
               node_get(draft->expect, "information")) {
        reader_fail(reader, draft->expect->line,
                    "a pending request has no results yet; expect them of 'wait'");
    }
    expect_status(step, PLAN_STATUS_PENDING);
    g_array_append_vals(reader->requests, &(struct named_request){.name = name, .line = node->line},
                        1);
    return reader->requests->len - 1;
}

static size_t part_size(const struct step *step, enum plan_part part)
{
    return step->parts[part] ? g_bytes_get_size(step->parts[part]) : 0;
}

void read_transfer(struct reader *reader, const struct draft *draft)
{
    const enum plan_operation operation = draft->kind->operation;
    const struct node *length = draft_get(draft, "length") ?: draft_get(draft, "out-length");
    struct step *step = step_new(operation);
    struct plan_request *request = &step->head.operands.request;

    request->handle = read_handle(reader, draft);
    request->pending = read_pending(reader, draft, step);
    request->has_offset = draft_get(draft, "offset") != NULL;
    request->offset = read_number(reader, draft_get(draft, "offset"), 0, INT64_MAX, 0);
    if (operation == PLAN_CONTROL) {
        request->code = read_control_code(reader, draft_require(reader, draft, "code"));
        step->parts[PLAN_INPUT] = read_bytes(reader, draft_get(draft, "in"), NULL);
        step->parts[PLAN_OUTPUT] = read_output(reader, draft_get(draft, "out"));
    } else if (operation == PLAN_WRITE) {
        step->parts[PLAN_INPUT] = read_bytes(reader, draft_require(reader, draft, "data"), NULL);
    }
    draft_finish(reader, draft, step);
    if (operation == PLAN_READ && !step->parts[PLAN_EXPECTED]) {
        draft_require(reader, draft, "length");
    }
    const size_t needed = MAX(part_size(step, PLAN_OUTPUT), part_size(step, PLAN_EXPECTED));
    /* A driver that answers in place would refuse a request with no room for the answer. */
    const size_t usual = operation == PLAN_CONTROL ? part_size(step, PLAN_INPUT) : 0;

    request->output_size =
        (uint32_t)read_number(reader, length, needed, PLAN_MAX_TRANSFER, needed ?: usual);
}

void read_wait(struct reader *reader, const struct draft *draft)
{
    const struct node *node = draft_get(draft, "request");
    const char *name = read_name(reader, node);
    struct step *step = step_new(draft->kind->operation);
    uint32_t count = reader->requests->len;

    while (node && count != 0 && strcmp(reader_request(reader, count - 1)->name, name) != 0) {
        count--;
    }
    if (count == 0) {
        reader_fail(reader, draft->item->line, "no step before this has 'pending: %.80s'%s",
                    node ? name : "NAME",
                    draft->kind->operation == PLAN_WAIT ? "; to let time pass, use 'advance'" : "");
    }
    step->head.operands.wait = (struct plan_wait){
        .pending = count - 1,
        .has_timeout = draft_get(draft, "timeout") != NULL,
        .timeout = read_duration(reader, draft_get(draft, "timeout"), 0),
    };
    if (draft->kind->operation == PLAN_CANCEL) {
        expect_status(step, PLAN_STATUS_CANCELLED);
    }
    draft_finish(reader, draft, step);
    if (count != 0 &&
        !(step->head.operands.wait.has_timeout && step_allows_status(step, PLAN_STATUS_PENDING))) {
        reader_request(reader, count - 1)->has_ended = true;
    }
}

void read_copy(struct reader *reader, const struct draft *draft)
{
    struct step *step = step_new(PLAN_COPY);

    step->parts[PLAN_NAME] = read_path(reader, draft_require(reader, draft, "from"));
    step->parts[PLAN_DETAIL] = read_path(reader, draft_require(reader, draft, "to"));
    draft_finish(reader, draft, step);
}

void read_send(struct reader *reader, const struct draft *draft)
{
    const uint16_t port =
        (uint16_t)read_number(reader, draft_require(reader, draft, "port"), 1, UINT16_MAX, 0);
    GByteArray *input =
        g_bytes_unref_to_array(read_bytes(reader, draft_require(reader, draft, "data"), NULL));
    struct step *step = step_new(PLAN_CONTROL);

    if (!reader_has_open_handle(reader)) {
        reader_fail(reader, draft->item->line, "no socket is open; put a 'bind' step before this");
    }
    step->head.operands.request = (struct plan_request){
        .handle = read_handle(reader, draft), .pending = PLAN_NONE, .code = SOCKET_SEND};
    step->parts[PLAN_INPUT] = g_byte_array_free_to_bytes(
        g_byte_array_prepend(input, (const uint8_t *)&port, sizeof(port)));
    draft_finish(reader, draft, step);
}
