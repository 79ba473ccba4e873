#include "vmtests/qemu/qemu.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sim/base/text.h"
#include "vmtests/qemu/dump.h"
#include "vmtests/qemu/hardware.h"
#include "vmtests/qemu/process.h"

enum {
    POLL_MILLISECONDS = 1,
    MIGRATION_MILLISECONDS = 20,
    REPLY_SECONDS = 30,
    READ_SIZE = 65536,
    MAX_ERROR_TEXT = 4096,
};

struct qemu {
    struct machine machine;
    uint16_t consoles[MACHINE_CONSOLE_COUNT];
    void (*on_console)(void *context, uint16_t port, const uint8_t *bytes, size_t size);
    void *context;
    uint64_t max_seconds;
    struct qemu_process process;
    struct qemu_log log;
    GString *pending[QEMU_STREAM_COUNT]; /* read, and not yet used */
    bool is_closed[QEMU_STREAM_COUNT];
    json_t *reply;
    bool has_shut_down;
    bool was_reset;
    bool is_vm;
    size_t serial_taken; /* of its pending bytes */
    int64_t started_at;
    GHashTable *pages; /* read through QMP, by number */
};

static void on_monitor_line(struct qemu *qemu, const char *line)
{
    g_autoptr(json_t) message = json_loads(line, 0, NULL);
    const char *event = json_string_value(json_object_get(message, "event"));
    const json_t *reason = json_object_get(json_object_get(message, "data"), "reason");

    if (event) {
        qemu->has_shut_down |= strcmp(event, "SHUTDOWN") == 0;
        qemu->was_reset |= g_strcmp0(json_string_value(reason), "guest-reset") == 0;
    } else if (message && !json_object_get(message, "QMP")) {
        json_decref(qemu->reply);
        qemu->reply = g_steal_pointer(&message);
    }
}

static void on_lines(struct qemu *qemu, enum qemu_stream stream)
{
    GString *text = qemu->pending[stream];
    char *line = text->str;

    for (char *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        *end = '\0';
        if (stream == QEMU_LOG) {
            qemu_log_line(&qemu->log, line);
        } else {
            on_monitor_line(qemu, line);
        }
    }
    g_string_erase(text, 0, line - text->str);
}

static void read_stream(struct qemu *qemu, unsigned stream)
{
    char buffer[READ_SIZE];
    const ssize_t size = read(qemu->process.streams[stream], buffer, sizeof(buffer));

    if (size <= 0) {
        qemu->is_closed[stream] = size == 0 || errno != EINTR;
    } else if (stream < MACHINE_CONSOLE_COUNT) {
        qemu->on_console(qemu->context, qemu->consoles[stream], (const uint8_t *)buffer,
                         (size_t)size);
    } else if (stream == QEMU_LOG || stream == QEMU_MONITOR) {
        g_string_append_len(qemu->pending[stream], buffer, size);
        on_lines(qemu, (enum qemu_stream)stream);
    } else if (stream == QEMU_SERIAL || qemu->pending[stream]->len < MAX_ERROR_TEXT) {
        g_string_append_len(qemu->pending[stream], buffer, size);
    }
}

/* Reads every stream, since QEMU stalls when any is full. Returns whether there was anything. */
static bool pump(struct qemu *qemu, int milliseconds)
{
    struct pollfd polled[QEMU_STREAM_COUNT];

    for (unsigned i = 0; i < QEMU_STREAM_COUNT; i++) {
        polled[i] = (struct pollfd){qemu->is_closed[i] ? -1 : qemu->process.streams[i], POLLIN, 0};
    }
    if (poll(polled, QEMU_STREAM_COUNT, milliseconds) <= 0) {
        return false;
    }
    for (unsigned i = 0; i < QEMU_STREAM_COUNT; i++) {
        if (polled[i].revents) {
            read_stream(qemu, i);
        }
    }
    return true;
}

static void pump_dry(struct qemu *qemu)
{
    while (pump(qemu, 0)) {
    }
}

static bool fail_exited(struct qemu *qemu, GError **error)
{
    pump_dry(qemu);
    return refuse(error, "QEMU ended unexpectedly: %s",
                  g_strstrip(qemu->pending[QEMU_ERRORS]->str));
}

static bool is_past(int64_t start, uint64_t seconds)
{
    return (uint64_t)(g_get_monotonic_time() - start) / G_USEC_PER_SEC >= seconds;
}

/* Takes `arguments`, which may be NULL. The result lasts until the next command. */
static const json_t *command(struct qemu *qemu, const char *name, json_t *arguments, GError **error)
{
    g_autoptr(json_t) request = json_pack("{ss so*}", "execute", name, "arguments", arguments);
    g_autofree char *text = json_dumps(request, 0);
    const int64_t start = g_get_monotonic_time();

    g_clear_pointer(&qemu->reply, json_decref);
    send(qemu->process.streams[QEMU_MONITOR], text, strlen(text), MSG_NOSIGNAL);
    while (!qemu->reply && !qemu->is_closed[QEMU_MONITOR] && !is_past(start, REPLY_SECONDS)) {
        pump(qemu, POLL_MILLISECONDS);
    }

    const json_t *result = json_object_get(qemu->reply, "return");
    if (qemu->is_closed[QEMU_MONITOR]) {
        fail_exited(qemu, error);
        return NULL;
    }
    if (!result) {
        const char *cause =
            json_string_value(json_object_get(json_object_get(qemu->reply, "error"), "desc"));
        refuse(error, "QEMU's monitor failed at %s: %s", name, cause ? cause : "it did not answer");
    }
    return result;
}

static void send_serial(struct machine *machine, const void *bytes, size_t size)
{
    send(((struct qemu *)machine)->process.streams[QEMU_SERIAL], bytes, size,
         MSG_NOSIGNAL | MSG_DONTWAIT);
}

static int receive_serial(struct machine *machine, unsigned milliseconds)
{
    struct qemu *qemu = (struct qemu *)machine;
    GString *pending = qemu->pending[QEMU_SERIAL];

    if (qemu->serial_taken == pending->len) {
        const int64_t deadline = g_get_monotonic_time() + milliseconds * 1000LL;

        g_string_truncate(pending, qemu->serial_taken = 0);
        while (pending->len == 0 && g_get_monotonic_time() < deadline) {
            pump(qemu, POLL_MILLISECONDS);
        }
    }
    return pending->len != 0 ? (uint8_t)pending->str[qemu->serial_taken++] : -1;
}

static enum machine_status run(struct machine *machine, GError **error)
{
    struct qemu *qemu = (struct qemu *)machine;

    pump(qemu, POLL_MILLISECONDS);
    if (qemu->has_shut_down) {
        pump_dry(qemu);
        /* KVM reports a triple fault as it does any reset. */
        return qemu->log.saw_triple_fault || (qemu->is_vm && qemu->was_reset && !qemu_why_no_kvm())
                   ? MACHINE_TRIPLE_FAULT
                   : MACHINE_RESET;
    }
    if (qemu->is_closed[QEMU_MONITOR]) {
        fail_exited(qemu, error);
        return MACHINE_BROKEN;
    }
    return is_past(qemu->started_at, qemu->max_seconds) ? MACHINE_OUT_OF_TIME : MACHINE_RUNNING;
}

static bool transfer(struct qemu *qemu, uint64_t address, void *buffer, size_t size)
{
    json_t *arguments = json_pack("{sI sI ss}", "val", (json_int_t)address, "size",
                                  (json_int_t)size, "filename", qemu->process.transfer_path);

    return command(qemu, "pmemsave", arguments, NULL) &&
           pread(qemu->process.transfer, buffer, size, 0) == (ssize_t)size;
}

/* A stack walk makes thousands of small reads from a few pages, so those are cached. */
static bool read_through_monitor(void *context, uint64_t address, void *buffer, size_t size)
{
    struct qemu *qemu = context;
    const size_t within = address % PAGE_SIZE;
    void *number = GSIZE_TO_POINTER(address / PAGE_SIZE);

    if (!range_fits(address, size, qemu->machine.ram.size)) {
        return false;
    }
    if (within + size > PAGE_SIZE) {
        return transfer(qemu, address, buffer, size);
    }
    if (!g_hash_table_contains(qemu->pages, number)) {
        g_autofree uint8_t *page = g_malloc(PAGE_SIZE);

        if (!transfer(qemu, address - within, page, PAGE_SIZE)) {
            return false;
        }
        g_hash_table_insert(qemu->pages, number, g_steal_pointer(&page));
    }
    memcpy(buffer, (uint8_t *)g_hash_table_lookup(qemu->pages, number) + within, size);
    return true;
}

/* Gives each CPU the history with its mark. */
static void assign_histories(struct qemu *qemu, const struct machine_state *state)
{
    struct machine *machine = &qemu->machine;

    for (unsigned cpu = 0; cpu < machine->cpu_count; cpu++) {
        for (unsigned i = 0; i < qemu->log.known_count; i++) {
            if (qemu->log.marks[i] != qemu_cpu_mark(&state->cpus[cpu])) {
                continue;
            }
            machine->histories[cpu] = qemu->log.histories[i];
            if (qemu->log.saw_triple_fault && i == qemu->log.double_faulter) {
                machine->last_cpu = cpu;
            }
        }
    }
}

static bool stop(struct machine *machine, struct machine_state *state, GError **error)
{
    struct qemu *qemu = (struct qemu *)machine;

    if (!command(qemu, "stop", NULL, error)) {
        return false;
    }
    pump_dry(qemu);

    const char *text =
        json_string_value(command(qemu, "human-monitor-command",
                                  json_pack("{ss}", "command-line", "info registers -a"), error));
    if (!text) {
        return false;
    }
    if (qemu_parse_all_registers(text, state) != machine->cpu_count) {
        return refuse(error, "this QEMU prints its registers in a form that ntsim does not know");
    }
    assign_histories(qemu, state);
    state->memory = qemu->is_vm ? ram_as_memory(&machine->ram)
                                : (struct physical_memory){read_through_monitor, qemu};
    return true;
}

static void destroy(struct machine *machine)
{
    struct qemu *qemu = (struct qemu *)machine;

    qemu_process_end(&qemu->process);
    if (machine->ram.bytes) {
        munmap(machine->ram.bytes, machine->ram.size);
    }
    for (size_t i = 0; i < QEMU_STREAM_COUNT; i++) {
        g_string_free(qemu->pending[i], TRUE);
    }
    json_decref(qemu->reply);
    g_hash_table_unref(qemu->pages);
    g_free(qemu->log.histories);
    g_free(machine->histories);
    g_free(qemu);
}

static bool await_migration(struct qemu *qemu, GError **error)
{
    for (;;) {
        const json_t *progress = command(qemu, "query-migrate", NULL, error);
        const char *status = json_string_value(json_object_get(progress, "status"));

        if (!progress || g_strcmp0(status, "completed") == 0) {
            return progress != NULL;
        }
        if (g_strcmp0(status, "failed") == 0) {
            return refuse(error, "QEMU could not save the machine: %s",
                          json_string_value(json_object_get(progress, "error-desc"))
                              ?: "is the disk full?");
        }
        pump(qemu, MIGRATION_MILLISECONDS);
    }
}

bool qemu_save(struct machine *machine, GError **error)
{
    struct qemu *qemu = (struct qemu *)machine;

    return command(qemu, "stop", NULL, error) &&
           command(qemu, "migrate-set-parameters",
                   json_pack("{sI}", "max-bandwidth", (json_int_t)1 << 40), error) &&
           command(qemu, "migrate",
                   json_pack("{so}", "uri",
                             json_sprintf("exec:cat >/proc/%d/fd/%d", qemu->process.pid,
                                          qemu->process.new_state)),
                   error) &&
           await_migration(qemu, error);
}

bool qemu_insert_disc(struct machine *machine, GError **error)
{
    struct qemu *qemu = (struct qemu *)machine;

    qemu->started_at = g_get_monotonic_time();
    return command(qemu, "blockdev-change-medium",
                   json_pack("{ss so ss}", "device", "disc", "filename",
                             json_sprintf("/dev/fd/%d", qemu->process.disc), "format", "raw"),
                   error);
}

static bool power_on(struct qemu *qemu, const struct machine_config *config, GError **error)
{
    if (!qemu_process_start(&qemu->process, config, error)) {
        return false;
    }
    void *bytes =
        mmap(NULL, config->memory_size, PROT_READ | PROT_WRITE, MAP_SHARED, qemu->process.ram, 0);
    if (bytes == MAP_FAILED) {
        return refuse_errno(error, "the guest's memory", "cannot map");
    }
    qemu->machine.ram = (struct ram){.bytes = bytes, .size = config->memory_size};
    qemu->started_at = g_get_monotonic_time();
    return command(qemu, "qmp_capabilities", NULL, error) &&
           (!qemu->is_vm || config->hardware->saved_state < 0 || await_migration(qemu, error)) &&
           command(qemu, "cont", NULL, error);
}

struct machine *qemu_create(const struct machine_config *config, GError **error)
{
    static const struct machine_operations operations = {.run = run,
                                                         .stop = stop,
                                                         .destroy = destroy,
                                                         .send = send_serial,
                                                         .receive = receive_serial};
    struct qemu *qemu = g_new0(struct qemu, 1);

    qemu->machine = (struct machine){
        .operations = &operations,
        .cpu_count = config->cpu_count,
        .runs_concurrently = true,
        .histories = g_new0(struct history, config->cpu_count),
    };
    memcpy(qemu->consoles, config->consoles, sizeof(qemu->consoles));
    qemu->on_console = config->on_console;
    qemu->context = config->context;
    qemu->max_seconds = config->max_seconds;
    qemu->is_vm = config->hardware != NULL;
    qemu->log.histories = g_new0(struct history, config->cpu_count);
    qemu->log.capacity = config->cpu_count;
    qemu->pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < QEMU_STREAM_COUNT; i++) {
        qemu->pending[i] = g_string_new(NULL);
    }
    if (!power_on(qemu, config, error)) {
        destroy(&qemu->machine);
        return NULL;
    }
    return &qemu->machine;
}
