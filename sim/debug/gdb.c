#include "sim/debug/gdb.h"

#include <inttypes.h>

#include "sim/debug/objects.h"
#include "sim/debug/packets.h"
#include "sim/debug/registers.h"
#include "sim/debug/timeline.h"
#include "sim/inspect/names.h"

#define FAILURE "E01"

/* The protocol's own numbers. */
enum {
    SIGNAL_INT = 2,
    SIGNAL_ILL = 4,
    SIGNAL_TRAP = 5,
    SIGNAL_ABRT = 6,
    SIGNAL_FPE = 8,
    SIGNAL_SEGV = 11,
};

struct session {
    struct connection connection;
    struct timeline timeline;
    struct objects objects;
    unsigned examined_cpu; /* The threads of process 1 are the CPUs, from 1. */
    unsigned stepped_cpu;
    bool is_over;
    bool runs_on; /* without GDB */
};

typedef void handler(struct session *session, const char *arguments, GString *reply);

static struct machine *machine_of(const struct session *session)
{
    return run_machine(session->timeline.run);
}

static const struct system *system_of(const struct session *session)
{
    return session->objects.system;
}

static struct register_file registers_of(const struct session *session, unsigned cpu)
{
    return register_file_read(simulator_cpu(machine_of(session), cpu));
}

/* To GDB's console. */
G_GNUC_PRINTF(2, 3)
static void say(struct session *session, const char *format, ...)
{
    g_autoptr(GString) packet = g_string_new("O");
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    packet_add_hex(packet, line, MIN(strlen(line), PACKET_MAX_SIZE / 4));
    packet_add_hex(packet, "\n", 1);
    connection_send(&session->connection, packet);
}

/* ---- Threads ---- */

/*
 * THREAD, pPROCESS.THREAD or pPROCESS, where thread 0 is any and -1 is all. Those two leave `*cpu`
 * alone. Returns false if there is no such thread.
 */
static bool take_thread(const struct session *session, const char *text, unsigned *cpu)
{
    text = text[0] == 'p' ? strchr(text, '.') ?: ".0" : text;
    text += text[0] == '.';

    const uint64_t id = packet_take_number(&text);

    if (id - 1 < machine_of(session)->cpu_count) {
        *cpu = (unsigned)id - 1;
        return true;
    }
    return id == 0 || id == UINT64_MAX;
}

static void choose_thread_to_examine(struct session *session, const char *arguments, GString *reply)
{
    g_string_assign(reply,
                    take_thread(session, arguments, &session->examined_cpu) ? "OK" : FAILURE);
}

static void choose_thread_to_step(struct session *session, const char *arguments, GString *reply)
{
    g_string_assign(reply, take_thread(session, arguments, &session->stepped_cpu) ? "OK" : FAILURE);
}

static void list_threads(struct session *session, const char *arguments, GString *reply)
{
    for (unsigned cpu = 0; cpu < machine_of(session)->cpu_count; cpu++) {
        g_string_append_printf(reply, "%cp1.%x", cpu == 0 ? 'm' : ',', cpu + 1);
    }
}

static void name_thread(struct session *session, const char *arguments, GString *reply)
{
    unsigned cpu = 0;

    take_thread(session, arguments, &cpu);

    g_autofree char *name = g_strdup_printf("CPU %u", cpu);
    packet_add_hex(reply, name, strlen(name));
}

/* ---- Registers and memory ---- */

static void edit(struct session *session, struct edit change, GString *reply)
{
    const bool is_made = timeline_edit(&session->timeline, change);

    g_string_assign(reply, is_made ? "OK" : FAILURE);
    if (!is_made) {
        warn("the run has been past this point, so it cannot change here");
    }
}

static void read_registers(struct session *session, const char *arguments, GString *reply)
{
    const struct register_file file = registers_of(session, session->examined_cpu);

    registers_encode(system_arch(system_of(session)), &file, reply);
}

static void write_register(struct session *session, const char *arguments, GString *reply)
{
    struct register_file file = registers_of(session, session->examined_cpu);
    const uint64_t number = packet_take_number(&arguments);
    g_autoptr(GBytes) value = packet_take_hex(&arguments);

    g_string_assign(reply, FAILURE);
    if (registers_set(system_arch(system_of(session)), &file, number, value)) {
        edit(session,
             (struct edit){
                 .cpu = session->examined_cpu, .registers = file.core, .vectors = file.vectors},
             reply);
    }
}

static void read_memory(struct session *session, const char *arguments, GString *reply)
{
    const struct physical_memory memory = ram_as_memory(&machine_of(session)->ram);
    const struct register_file file = registers_of(session, session->examined_cpu);
    const uint64_t address = packet_take_number(&arguments);
    const uint64_t wanted = packet_take_number(&arguments);
    uint8_t bytes[PACKET_MAX_SIZE / 2];
    const size_t size =
        instruction_read_bytes(&(struct guest){system_of(session), &memory, &file.core}, address,
                               bytes, MIN(wanted, sizeof(bytes)));

    packet_add_hex(g_string_assign(reply, size == 0 ? FAILURE : ""), bytes, size);
}

static void write_memory(struct session *session, const char *arguments, GString *reply)
{
    const struct physical_memory memory = ram_as_memory(&machine_of(session)->ram);
    const struct register_file file = registers_of(session, session->examined_cpu);
    const uint64_t address = packet_take_number(&arguments);
    const uint64_t size = packet_take_number(&arguments);
    g_autoptr(GBytes) bytes = packet_take_hex(&arguments);
    uint8_t old[PACKET_MAX_SIZE];
    struct page_mapping mapping;

    if (size != g_bytes_get_size(bytes) || size > sizeof(old) ||
        memory_read(&memory, &file.core, address, old, size) != size) {
        g_string_assign(reply, FAILURE);
        return;
    }
    g_string_assign(reply, "OK");
    for (size_t done = 0, piece;
         done < size && memory_translate(&memory, &file.core, address + done, &mapping);
         done += piece) {
        piece = MIN(size - done, PAGE_SIZE - (address + done) % PAGE_SIZE);
        edit(session,
             (struct edit){.physical = mapping.physical,
                           .bytes = g_bytes_new_from_bytes(bytes, done, piece)},
             reply);
    }
}

/* ---- Breakpoints and watchpoints ---- */

/* TYPE,ADDRESS,SIZE. The first two types are software and hardware breakpoints. */
static bool take_trap(const char *arguments, struct trap *trap)
{
    static const enum trap_kind kinds[] = {TRAP_EXECUTE, TRAP_EXECUTE, TRAP_WRITE, TRAP_READ,
                                           TRAP_ACCESS};
    const uint64_t type = packet_take_number(&arguments);

    if (type >= COUNT_OF(kinds)) {
        return false;
    }
    trap->kind = kinds[type];
    trap->range.start = packet_take_number(&arguments);
    trap->range.size = trap->kind == TRAP_EXECUTE ? 1 : packet_take_number(&arguments);
    return true;
}

static void add_trap(struct session *session, const char *arguments, GString *reply)
{
    struct trap trap;
    const bool is_added =
        take_trap(arguments, &trap) && timeline_add_trap(&session->timeline, trap);

    g_string_assign(reply, is_added ? "OK" : FAILURE);
}

static void remove_trap(struct session *session, const char *arguments, GString *reply)
{
    struct trap trap;

    if (take_trap(arguments, &trap)) {
        timeline_remove_trap(&session->timeline, trap);
    }
    g_string_assign(reply, "OK");
}

/* ---- Moving ---- */

static unsigned signal_for(const struct stop *stop)
{
    switch (stop->reason) {
    case STOP_END:
        return SIGNAL_ABRT;
    case STOP_INTERRUPT:
        return SIGNAL_INT;
    case STOP_FAULT: /* GDB would take a SIGTRAP for its own. */
        if (stop->vector == VECTOR_DE) {
            return SIGNAL_FPE;
        }
        return stop->vector < VECTOR_DF ? SIGNAL_ILL : SIGNAL_SEGV;
    default:
        return SIGNAL_TRAP;
    }
}

static void describe_stop(struct session *session, const char *arguments, GString *reply)
{
    static const char *const watches[] = {
        [TRAP_WRITE] = "watch", [TRAP_READ] = "rwatch", [TRAP_ACCESS] = "awatch"};
    const struct stop *here = &session->timeline.here;

    session->examined_cpu = session->stepped_cpu = here->cpu;
    g_string_printf(reply, "T%02xthread:p1.%x;", signal_for(here), here->cpu + 1);
    if (here->reason == STOP_TRAP && here->trap.kind == TRAP_EXECUTE) {
        g_string_append(reply, "swbreak:;");
    } else if (here->reason == STOP_TRAP) {
        g_string_append_printf(reply, "%s:%" PRIx64 ";", watches[here->trap.kind],
                               here->trap.range.start);
    }
}

static void describe_exit(struct session *session, GString *reply)
{
    const struct run_result *result = run_result(session->timeline.run);
    const enum outcome outcome = result->has_passed ? OUTCOME_OK : result->outcome;

    g_string_printf(reply, "W%02x;process:1",
                    session->timeline.error ? OUTCOME_BAD_INPUT : outcome);
    session->is_over = true;
}

static void report_move(struct session *session, GString *reply)
{
    const enum stop_reason reason = session->timeline.here.reason;
    const struct run_result *result = run_result(session->timeline.run);

    if (session->timeline.error || (reason == STOP_END && result->outcome == OUTCOME_OK)) {
        describe_exit(session, reply);
        return;
    }
    if (reason == STOP_END) {
        say(session, "%s", result->cause);
    } else if (reason == STOP_FAULT) {
        g_autofree char *name =
            event_name(&(struct cpu_event){.vector = session->timeline.here.vector});

        say(session, "This %s is the first fault of the chain that kills the machine.", name);
    }
    objects_note_modules(&session->objects);
    describe_stop(session, "", reply);
    g_string_append(reply, reason == STOP_LOAD ? "library:;" : "");
    g_string_append(reply, reason == STOP_START ? "replaylog:begin;" : "");
}

/* ACTION[:THREAD];... Only a step matters, since the schedule decides what other CPUs do. */
static void resume(struct session *session, const char *arguments, GString *reply)
{
    g_auto(GStrv) actions = g_strsplit(arguments, ";", -1);
    char **step = actions;

    while (*step && g_ascii_tolower(**step) != 's') {
        step++;
    }
    if (session->timeline.here.reason == STOP_END) {
        describe_exit(session, reply);
        return;
    }
    if (*step) {
        take_thread(session, strchr(*step, ':') ? strchr(*step, ':') + 1 : "0",
                    &session->stepped_cpu);
        timeline_step_forward(&session->timeline, session->stepped_cpu, actions[1] != NULL);
    } else {
        timeline_continue_forward(&session->timeline);
    }
    report_move(session, reply);
}

static void continue_backward(struct session *session, const char *arguments, GString *reply)
{
    timeline_continue_backward(&session->timeline);
    report_move(session, reply);
}

static void step_backward(struct session *session, const char *arguments, GString *reply)
{
    timeline_step_backward(&session->timeline, session->stepped_cpu);
    report_move(session, reply);
}

static void leave(struct session *session, const char *arguments, GString *reply)
{
    g_string_assign(reply, "OK");
    session->is_over = true;
}

static void detach(struct session *session, const char *arguments, GString *reply)
{
    leave(session, arguments, reply);
    session->runs_on = true;
}

/* ---- monitor ---- */

static void show_stack(struct session *session)
{
    const struct physical_memory memory = ram_as_memory(&machine_of(session)->ram);
    const struct register_file file = registers_of(session, session->examined_cpu);
    const struct guest guest = {system_of(session), &memory, &file.core};
    g_autoptr(GArray) frames = stack_walk(&guest, guest.cpu, NULL);
    const int digits = 2 * (int)cpu_word_size(guest.cpu);

    for (size_t i = 0; i < frames->len; i++) {
        g_autofree char *symbol = frame_symbol(guest.system, stack_at(frames, i));

        say(session, "%0*" PRIx64 "  %s", digits, stack_at(frames, i)->sp, symbol);
    }
}

static void monitor(struct session *session, const char *arguments, GString *reply)
{
    g_autoptr(GBytes) bytes = packet_take_hex(&arguments);
    g_autofree char *command =
        g_strndup(g_bytes_get_data(bytes, NULL) ?: "", g_bytes_get_size(bytes));

    if (strcmp(command, "stack") == 0) {
        show_stack(session);
    } else if (strcmp(command, "when") == 0) {
        say(session, "%" PRIu64, session->timeline.here.moment);
    } else {
        say(session, "monitor stack   the stack as a post-mortem has it, through traps and probes");
        say(session, "monitor when    how many instructions the machine has run");
    }
    g_string_assign(reply, "OK");
}

/* ---- The conversation ---- */

static void transfer(struct session *session, const char *arguments, GString *reply)
{
    objects_transfer(&session->objects, arguments, reply);
}

static void use_file(struct session *session, const char *arguments, GString *reply)
{
    objects_use_file(&session->objects, arguments, reply);
}

static void stop_acknowledging(struct session *session, const char *arguments, GString *reply)
{
    session->connection.acknowledges = false;
    g_string_assign(reply, "OK");
}

static void list_features(struct session *session, const char *arguments, GString *reply)
{
    g_string_printf(reply,
                    "PacketSize=%x;QStartNoAckMode+;multiprocess+;swbreak+;vContSupported+;"
                    "ReverseStep+;ReverseContinue+;qXfer:features:read+;qXfer:libraries:read+;"
                    "qXfer:exec-file:read+",
                    PACKET_MAX_SIZE);
}

/* The first whose name begins the packet takes it. An empty reply tells GDB that none does. */
static const struct {
    const char *name;
    handler *handle;
    const char *fixed_reply;
} requests[] = {
    {"?", describe_stop, NULL},
    {"bc", continue_backward, NULL},
    {"bs", step_backward, NULL},
    {"D", detach, NULL},
    {"g", read_registers, NULL},
    {"Hc", choose_thread_to_step, NULL},
    {"Hg", choose_thread_to_examine, NULL},
    {"k", leave, NULL},
    {"M", write_memory, NULL},
    {"m", read_memory, NULL},
    {"P", write_register, NULL},
    {"qAttached", NULL, "1"},
    {"qfThreadInfo", list_threads, NULL},
    {"qRcmd,", monitor, NULL},
    {"qsThreadInfo", NULL, "l"},
    {"QStartNoAckMode", stop_acknowledging, NULL},
    {"qSupported", list_features, NULL},
    {"qThreadExtraInfo,", name_thread, NULL},
    {"qXfer:", transfer, NULL},
    /* GDB names no thread for a step back. But it asks if one is alive when the user selects it. */
    {"T", choose_thread_to_step, NULL},
    {"vCont;", resume, NULL},
    {"vCont?", NULL, "vCont;c;C;s;S"},
    {"vFile:", use_file, NULL},
    {"vKill", leave, NULL},
    {"Z", add_trap, NULL},
    {"z", remove_trap, NULL},
};

static void answer(struct session *session, const char *packet)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    size_t i = 0;

    while (i < COUNT_OF(requests) && !g_str_has_prefix(packet, requests[i].name)) {
        i++;
    }
    if (i < COUNT_OF(requests) && requests[i].handle) {
        requests[i].handle(session, packet + strlen(requests[i].name), reply);
    } else if (i < COUNT_OF(requests)) {
        g_string_assign(reply, requests[i].fixed_reply);
    }
    connection_send(&session->connection, reply);
}

static bool is_interrupted(void *context)
{
    struct session *session = context;

    return session->is_over ? *session->connection.interrupted
                            : connection_wants_stop(&session->connection);
}

/* False if the user has files, and none of them has loaded yet. */
static bool is_worth_a_stop(const struct run *run)
{
    const size_t count = run_scenario(run)->images->len;

    for (size_t i = 0; i < count; i++) {
        if (system_module(run_system(run), 1 + i)->base != 0) {
            return true;
        }
    }
    return count == 0;
}

bool gdb_serve(struct run *run, uint16_t port, const volatile sig_atomic_t *interrupted,
               GError **error)
{
    struct session session = {0};
    struct timeline *timeline = &session.timeline;

    if (!connection_accept(&session.connection, port, interrupted, error)) {
        connection_close(&session.connection);
        return false;
    }
    timeline_init(timeline, run, is_interrupted, &session);
    while ((timeline->here.reason == STOP_START || timeline->here.reason == STOP_LOAD) &&
           !is_worth_a_stop(run)) {
        timeline_continue_forward(timeline);
    }
    objects_init(&session.objects, run_system(run));
    for (char *packet; !session.is_over && (packet = connection_receive(&session.connection));
         g_free(packet)) {
        answer(&session, packet);
    }
    session.is_over = true;
    timeline_finish(timeline, session.runs_on);

    const bool is_sound = !timeline->error;

    if (!is_sound) {
        g_propagate_error(error, g_steal_pointer(&timeline->error));
    }
    objects_clear(&session.objects);
    timeline_clear(timeline);
    connection_close(&session.connection);
    return is_sound;
}
