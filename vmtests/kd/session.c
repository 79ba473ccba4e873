#include "vmtests/kd/session.h"

#include "sim/base/text.h"

enum {
    RECENT_SIZE = 2048,
    MOST_MODULES = 4096,
    MOST_PER_POLL = 4096, /* packets, or bytes of noise */
    LONGEST_NAME = 512,   /* in bytes */
    BREAKPOINT_BYTE = 0xcc,
};

/* The start of an entry of the kernel's list, in pointers. */
enum {
    ENTRY_NEXT = 0,
    ENTRY_BASE = 6,
    ENTRY_SIZE = 8,
    ENTRY_NAME_SIZE = 11,
    ENTRY_NAME,
    ENTRY_LENGTH,
};

static void send_bytes(void *context, const void *bytes, size_t size)
{
    struct machine *machine = context;

    machine->operations->send(machine, bytes, size);
}

static int receive_byte(void *context, unsigned milliseconds)
{
    struct machine *machine = context;

    return machine->operations->receive(machine, milliseconds);
}

static void on_print(void *context, const char *text, size_t size)
{
    struct kd_session *session = context;

    g_string_append_len(session->recent, text, (gssize)strnlen(text, size));
    g_string_erase(session->recent, 0,
                   (gssize)(MAX(session->recent->len, RECENT_SIZE) - RECENT_SIZE));
    session->watcher.on_print(session->watcher.context, text, size);
}

static void clear_module(void *module)
{
    g_free(((struct kd_module *)module)->name);
}

struct kd_session *kd_session_new(struct machine *machine, struct kd_watcher watcher)
{
    struct kd_session *session = g_new0(struct kd_session, 1);

    session->client.port = (struct kd_port){send_bytes, receive_byte, machine};
    session->client.now = g_get_monotonic_time;
    session->client.on_print = on_print;
    session->client.context = session;
    session->watcher = watcher;
    session->recent = g_string_new(NULL);
    session->modules = g_array_new(FALSE, FALSE, sizeof(struct kd_module));
    g_array_set_clear_func(session->modules, clear_module);
    return session;
}

void kd_session_free(struct kd_session *session)
{
    g_array_unref(session->modules);
    g_string_free(session->recent, TRUE);
    g_free(session);
}

/* ---- Modules ---- */

static bool is_narrow(const struct kd_session *session)
{
    return kd_pointer_size(&session->version) == sizeof(uint32_t);
}

static uint64_t narrowed(const struct kd_session *session, uint64_t address)
{
    return is_narrow(session) ? (uint32_t)address : address;
}

static bool read_memory(struct kd_session *session, uint64_t address, void *buffer, size_t size,
                        GError **error)
{
    return kd_read(&session->client, KD_READ_MEMORY,
                   is_narrow(session) ? (uint64_t)(int32_t)address : address, buffer, size, error);
}

static size_t find_module(const struct kd_session *session, uint64_t base)
{
    size_t index = 0;

    while (index < session->modules->len &&
           g_array_index(session->modules, struct kd_module, index).base != base) {
        index++;
    }
    return index;
}

static void tell_module(const struct kd_session *session, const struct kd_module *module,
                        bool is_loaded)
{
    if (session->watcher.on_module) {
        session->watcher.on_module(session->watcher.context, module, is_loaded);
    }
}

static void add_module(struct kd_session *session, const char *path, uint64_t base, uint32_t size)
{
    if (find_module(session, base) == session->modules->len &&
        session->modules->len < MOST_MODULES) {
        const struct kd_module module = {
            text_printable(strrchr(path, '\\') ? strrchr(path, '\\') + 1 : path), base, size};

        g_array_append_val(session->modules, module);
        tell_module(session, &module, true);
    }
}

static void on_module_change(struct kd_session *session)
{
    const struct kd_packet *stop = &session->client.stop;
    const size_t size = MIN(stop->change.module.path_size, stop->header.size);
    g_autofree char *path = g_strndup((const char *)stop->bytes + stop->header.size - size, size);
    const uint64_t base = narrowed(session, stop->change.module.base);
    const size_t index = find_module(session, base);

    if (!stop->change.module.is_unloaded) {
        add_module(session, path, base, stop->change.module.size);
    } else if (index < session->modules->len) {
        tell_module(session, &g_array_index(session->modules, struct kd_module, index), false);
        g_array_remove_index(session->modules, (unsigned)index);
    }
}

/* A crash may have spoilt the list, and a name may be paged out. So it takes what it can. */
static void list_modules(struct kd_session *session)
{
    const size_t width = kd_pointer_size(&session->version);
    const uint64_t head = narrowed(session, session->version.module_list);
    uint8_t bytes[ENTRY_LENGTH * sizeof(uint64_t)];
    uint64_t link = 0;

    read_memory(session, head, &link, width, NULL);
    for (size_t count = 0; count < MOST_MODULES && link != head &&
                           read_memory(session, link, bytes, ENTRY_LENGTH * width, NULL);
         count++) {
        uint64_t entry[ENTRY_LENGTH] = {0};
        uint8_t units[LONGEST_NAME];

        for (size_t i = 0; i < ENTRY_LENGTH; i++) {
            memcpy(&entry[i], bytes + i * width, width);
        }
        const size_t size = MIN((uint16_t)entry[ENTRY_NAME_SIZE], sizeof(units));
        g_autofree char *name = read_memory(session, entry[ENTRY_NAME], units, size, NULL)
                                    ? text_from_utf16(units, size)
                                    : NULL;

        add_module(session, name ?: "?", entry[ENTRY_BASE], (uint32_t)entry[ENTRY_SIZE]);
        link = entry[ENTRY_NEXT];
    }
}

/* ---- Stops ---- */

static bool parse_bugcheck(const char *text, struct kd_bugcheck *bugcheck)
{
    const char *start = g_strrstr(text, KD_BUGCHECK_TEXT);
    char *next;

    if (!start) {
        return false;
    }
    bugcheck->code = (uint32_t)g_ascii_strtoull(start + strlen(KD_BUGCHECK_TEXT), &next, 16);
    for (size_t i = 0; i < G_N_ELEMENTS(bugcheck->parameters); i++) {
        bugcheck->parameters[i] = g_ascii_strtoull(next + strspn(next, " \r\n(,"), &next, 16);
    }
    return true;
}

/* Windows leaves it to the debugger to get past an int3. */
static bool resume_from_break(struct kd_session *session, GError **error)
{
    struct kd_registers registers;
    uint8_t byte = 0;

    if (!kd_get_registers(&session->client, &session->version, &registers, error)) {
        return false;
    }
    read_memory(session, registers.ip++, &byte, 1, NULL);
    if (byte == BREAKPOINT_BYTE &&
        !kd_set_registers(&session->client, &session->version, &registers, error)) {
        return false;
    }
    session->client.break_ins--;
    kd_continue(&session->client, KD_HANDLED);
    return true;
}

static bool is_in_kernel(const struct kd_session *session, uint64_t address)
{
    const size_t index = find_module(session, narrowed(session, session->version.kernel_base));

    return index < session->modules->len &&
           address - session->version.kernel_base <
               g_array_index(session->modules, struct kd_module, index).size;
}

/* Any other exception is the guest's own to handle, or to die of. */
static bool on_stop(struct kd_session *session, GError **error)
{
    const struct kd_state_change *change = &session->client.stop.change;
    const bool is_break =
        change->api == KD_EXCEPTION && change->exception.code == KD_BREAKPOINT_CODE;

    if (!session->has_version && !kd_get_version(&session->client, &session->version, error)) {
        return false;
    }
    session->has_version = true;
    if (is_break && parse_bugcheck(session->recent->str, &session->bugcheck)) {
        session->has_bugcheck = true;
        session->bugcheck.cpu = change->processor;
        list_modules(session);
        return kd_get_registers(&session->client, &session->version, &session->bugcheck.registers,
                                error);
    }
    if (is_break && session->client.break_ins != 0 && !session->has_listed) {
        session->has_listed = true;
        list_modules(session);
        return resume_from_break(session, error);
    }
    if (is_break && change->exception.is_first_chance && session->client.break_ins != 0 &&
        is_in_kernel(session, change->ip)) {
        return resume_from_break(session, error);
    }
    if (change->api == KD_MODULE) {
        on_module_change(session);
    }
    kd_continue(&session->client, change->api == KD_EXCEPTION ? KD_NOT_HANDLED : KD_HANDLED);
    return true;
}

bool kd_session_attach(struct kd_session *session, GError **error)
{
    while (!session->has_bugcheck && !session->has_listed) {
        if (!kd_break_in(&session->client, error) || !on_stop(session, error)) {
            return false;
        }
    }
    return true;
}

bool kd_session_poll(struct kd_session *session, GError **error)
{
    for (unsigned i = 0;
         i < MOST_PER_POLL && !session->has_bugcheck && kd_poll(&session->client, 0); i++) {
        if (session->client.is_stopped) {
            return on_stop(session, error);
        }
    }
    return true;
}
