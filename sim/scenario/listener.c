#include "sim/scenario/listener.h"

#include <inttypes.h>

#include "sim/base/text.h"
#include "sim/inspect/dump.h"
#include "sim/inspect/names.h"
#include "sim/machine/simulator.h"
#include "sim/scenario/imports.h"

enum {
    MAX_TOLD_ALLOCATIONS = 10,
    MAX_LIVE_DUMPS = 16,
};

void listener_init(struct listener *listener, struct compilation *compilation,
                   struct recorder *recorder, struct pt_recorder *pt_recorder)
{
    *listener = (struct listener){
        .compilation = compilation,
        .recorder = recorder,
        .pt_recorder = pt_recorder,
        .missing_imports = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .places = g_string_chunk_new(TRACER_NAME_LENGTH),
        .printed = g_string_new(NULL),
        .visits = g_array_new(FALSE, FALSE, sizeof(struct visit)),
    };
    for (size_t i = 0; i < BOOT_MAX_FILES; i++) {
        g_ptr_array_add(listener->missing_imports, g_ptr_array_new_with_free_func(g_free));
    }
}

void listener_clear(struct listener *listener)
{
    g_string_chunk_free(listener->places);
    g_array_unref(listener->visits);
    g_string_free(listener->printed, TRUE);
    g_ptr_array_unref(listener->missing_imports);
}

const struct step *listener_source(const struct listener *listener, size_t visit)
{
    return compilation_step(listener->compilation, listener_visit(listener, visit)->step)->source;
}

size_t listener_end_of_step(const struct listener *listener, size_t visit)
{
    size_t end = visit + 1;

    while (end < listener->visits->len &&
           listener_visit(listener, end)->step == listener_visit(listener, end - 1)->step + 1 &&
           listener_source(listener, end) == listener_source(listener, visit)) {
        end++;
    }
    return end;
}

/* False for what was heard before the run went back to a snapshot, and if nobody is told at all. */
static bool is_news(const struct listener *listener)
{
    return listener->console && listener->so_far.bytes > listener->told;
}

/* The number comes from the guest, so there may be no such file. */
static struct module *module_of_file(const struct listener *listener, uint32_t file)
{
    const struct compilation *compilation = listener->compilation;

    return file < compilation_file_count(compilation) ? compilation_module(compilation, file)
                                                      : NULL;
}

/* Here is a place for a snapshot. */
static void pause_machine(const struct listener *listener)
{
    if (listener->compilation->scenario->machine == MACHINE_SIMULATOR) {
        simulator_pause(listener->machine);
    }
}

static void on_booted(const struct listener *listener, const struct notice_booted *booted)
{
    struct system *system = &listener->compilation->system;

    if (system->kernel.thread_list == 0) {
        system->kernel = *booted;
        pause_machine(listener);
    }
}

static void on_step(struct listener *listener, const struct notice_step *step)
{
    const struct visit visit = {step->index, step->printed};

    if (step->index < listener->compilation->steps->len &&
        listener->visits->len < listener->compilation->most_visits) {
        g_array_append_val(listener->visits, visit);
        listener->so_far.loads_before_step = listener->compilation->system.load_count;
        listener->so_far.has_exception = false;
    }
    if (step->index >= listener->compilation->first_seeded_step &&
        !listener->so_far.has_reached_seed) {
        listener->so_far.has_reached_seed = true;
        pause_machine(listener);
    }
}

static void on_missing_import(const struct listener *listener, const struct notice_import *import)
{
    struct system *system = &listener->compilation->system;
    const struct module *module = module_of_file(listener, import->file);
    g_autofree char *name = module ? module_import_name(module, import->slot) : NULL;

    if (name) {
        system_add_missing_import(system, import->address, name);
    }
    if (name && module->base == 0 && is_news(listener)) { /* Once is enough. */
        g_ptr_array_add(listener->missing_imports->pdata[import->file], g_steal_pointer(&name));
    }
}

static void on_loaded(const struct listener *listener, const struct notice_image *image)
{
    struct system *system = &listener->compilation->system;
    struct module *module = module_of_file(listener, image->file);

    if (!module || (module->base != 0 && !module->is_unloaded && !module_is_user(module))) {
        return;
    }
    GPtrArray *missing = listener->missing_imports->pdata[image->file];

    system_note_load(system, module, image->base);
    if (!is_news(listener)) {
        return;
    }
    if (!module_is_user(module)) {
        recorder_write_module(listener->recorder, module, module->base);
    }
    pt_recorder_note_load(listener->pt_recorder, module);
    imports_warn(system, module, missing);
    g_ptr_array_set_size(missing, 0);
}

static void on_unloaded(const struct listener *listener, const struct notice_image *image)
{
    struct module *module = module_of_file(listener, image->file);

    if (module && !module_is_user(module)) {
        module->is_unloaded = true;
    }
}

static void on_process(const struct listener *listener, const struct notice_process *process)
{
    const struct module *program = module_of_file(listener, process->file);

    if (program && is_news(listener)) {
        recorder_write_process(listener->recorder, process->pid, program);
    }
}

/* The place is named at once, since a later process may have another image there. */
static void on_exception(struct listener *listener, const struct notice_user_exception *exception)
{
    g_autofree char *place = system_symbol(&listener->compilation->system, exception->ip, false);

    listener->so_far.has_exception = true;
    listener->so_far.exception = *exception;
    listener->so_far.exception_place = g_string_chunk_insert_const(listener->places, place);
}

static void on_failed_allocation(struct listener *listener, const struct notice_allocation *failure)
{
    if (++listener->so_far.failed_allocations <= MAX_TOLD_ALLOCATIONS && is_news(listener)) {
        g_autofree char *place =
            system_symbol(&listener->compilation->system, failure->caller, true);

        warn("allocation %" PRIu32 ", by %s, fails on purpose%s", failure->number, place,
             listener->so_far.failed_allocations == MAX_TOLD_ALLOCATIONS
                 ? "; later ones are not listed"
                 : "");
    }
}

static void on_failed_device(const struct listener *listener, const struct notice_device *device)
{
    const struct module *module = module_of_file(listener, device->file);
    g_autofree char *status = status_text(device->status);

    if (module && is_news(listener)) {
        warn("%s runs without a device: adding and starting one, which has no hardware, failed "
             "with %s",
             module->file_name, status);
    }
}

static void on_tracing_off(const struct listener *listener, const struct notice_tracing_off *off)
{
    static const char *const faults[NOTICE_TRACING_FAULT_COUNT] = {
        [NOTICE_NO_DEBUGGING] = "the kernel has booted without debugging",
        [NOTICE_NO_INIT_EXPORT] = "it does not export TraceInitSystem",
        [NOTICE_EXTENSION_FAILED] = "its TraceInitSystem returned ",
        [NOTICE_NO_TABLE_POINTER] = "its TraceInitSystem gave no place for the kernel's table",
        [NOTICE_BAD_ACCESS_ROUTINE] =
            "its TraceAccessMemory is no function of an image, or on x64 has no unwind data",
        [NOTICE_LOADED_AGAIN] =
            "the kernel calls TraceInitSystem only when an extension first loads",
    };
    const struct module *module = module_of_file(listener, off->file);
    g_autofree char *status =
        off->fault == NOTICE_EXTENSION_FAILED ? status_text(off->status) : NULL;

    if (module && off->fault < COUNT_OF(faults) && is_news(listener)) {
        warn("%s: dynamic tracing stays off: %s%s", module->file_name, faults[off->fault],
             status ?: "");
    }
}

static void give_receipt(const struct listener *listener, const struct notice_receipt *receipt)
{
    const struct ram *ram = &listener->machine->ram;

    if (receipt->physical_address < ram->size) {
        ram_note_write(ram, receipt->physical_address, 1);
        __atomic_store_n(&ram->bytes[receipt->physical_address], 1, __ATOMIC_RELEASE);
    }
}

/* After the receipt the guest frees the log and the shadow stacks. */
static void on_tracer_stopped(const struct listener *listener, const struct notice_receipt *receipt)
{
    recorder_let_go(listener->recorder);
    listener->compilation->system.tracer = (struct tracer_layout){0};
    give_receipt(listener, receipt);
}

static void write_live_dump(const struct listener *listener, const struct notice_live_dump *dump)
{
    const unsigned number = listener->so_far.live_dumps;
    const char *first = listener->live_dump_path;
    g_autofree char *path = number == 1 ? g_strdup(first) : g_strdup_printf("%s.%u", first, number);
    g_autoptr(GError) error = NULL;

    if (dump_write_live(path, &listener->compilation->system, listener->machine, dump, &error)) {
        warn("%s: a live dump, with the code 0x%x", path, dump->state.code);
    } else {
        warn("%s", error->message);
    }
}

static void on_live_dump(struct listener *listener, const struct notice_live_dump *dump)
{
    const unsigned most = listener->live_dump_path ? MAX_LIVE_DUMPS : 0;

    if (++listener->so_far.live_dumps <= most && is_news(listener)) {
        write_live_dump(listener, dump);
    } else if (listener->so_far.live_dumps == most + 1 && is_news(listener)) {
        warn("%s", most != 0 ? "further live dumps are not written"
                             : "the guest asks for a live dump; add --live-dump FILE to keep it");
    }
    give_receipt(listener, &dump->receipt);
}

static void on_notice(struct listener *listener, enum notice_type type,
                      const union notice_body *body)
{
    switch (type) {
    case NOTICE_BOOTED:
        on_booted(listener, &body->booted);
        break;
    case NOTICE_STEP:
        on_step(listener, &body->step);
        break;
    case NOTICE_MISSING_IMPORT:
        on_missing_import(listener, &body->import);
        break;
    case NOTICE_LOADED:
        on_loaded(listener, &body->image);
        break;
    case NOTICE_UNLOADED:
        on_unloaded(listener, &body->image);
        break;
    case NOTICE_PROCESS:
        on_process(listener, &body->process);
        break;
    case NOTICE_TRACER:
        listener->compilation->system.tracer = body->tracer;
        break;
    case NOTICE_TRACER_STOPPED:
        on_tracer_stopped(listener, &body->receipt);
        break;
    case NOTICE_USER_EXCEPTION:
        on_exception(listener, &body->user_exception);
        break;
    case NOTICE_ALLOCATION_FAILED:
        on_failed_allocation(listener, &body->allocation);
        break;
    case NOTICE_DEVICE_FAILED:
        on_failed_device(listener, &body->device);
        break;
    case NOTICE_TRACING_OFF:
        on_tracing_off(listener, &body->tracing_off);
        break;
    case NOTICE_LIVE_DUMP:
        on_live_dump(listener, &body->live_dump);
        break;
    case NOTICE_PT:
        if (is_news(listener)) {
            pt_recorder_take_buffer(listener->pt_recorder, &body->pt);
        }
        break;
    default:
        listener->so_far.has_ended =
            type == NOTICE_FINISHED || body->stopped.reason < NOTICE_STOP_REASON_COUNT;
        listener->so_far.last_type = type;
        listener->so_far.last_notice = *body;
        break;
    }
}

static void hear_print(struct listener *listener, uint8_t byte)
{
    listener->so_far.printed++;
    if (is_news(listener)) {
        fputc(byte, listener->console);
    }
    if (listener->compilation->scenario->path && listener->printed->len < LISTENER_MAX_PRINTED) {
        g_string_append_c(listener->printed, (char)byte);
    }
}

static void take_notice(struct listener *listener, enum notice_type type,
                        const union notice_body *body)
{
    if (listener->so_far.has_ended) {
        return;
    }
    if (is_news(listener)) {
        fflush(listener->console); /* so that a warning comes after the prints before it */
    }
    on_notice(listener, type, body);
}

static void hear_notice(struct listener *listener, uint8_t byte)
{
    enum notice_type type;
    union notice_body body;

    if (notice_decoder_feed(&listener->so_far.decoder, byte, &type, &body)) {
        take_notice(listener, type, &body);
    }
}

void listener_hear(void *context, uint16_t port, const uint8_t *bytes, size_t size)
{
    struct listener *listener = context;

    for (size_t i = 0; i < size; i++) {
        listener->so_far.bytes++;
        (port == CONSOLE_PORT ? hear_print : hear_notice)(listener, bytes[i]);
        listener->told = MAX(listener->told, listener->so_far.bytes);
    }
}

/* ---- Through a kernel debugger ---- */

void listener_hear_notice(struct listener *listener, enum notice_type type,
                          const union notice_body *body)
{
    listener->so_far.bytes++;
    take_notice(listener, type, body);
    listener->told = listener->so_far.bytes;
}

/* What Windows prints before the plan has begun, or for a bugcheck, is not the run's. */
void listener_hear_print(void *context, const char *text, size_t size)
{
    struct listener *listener = context;
    enum notice_type type;
    union notice_body body;

    if (notice_from_text(text, size, &type, &body)) {
        if (type == NOTICE_STEP) {
            body.step.printed = listener->so_far.printed;
        }
        listener_hear_notice(listener, type, &body);
    } else if (listener->visits->len != 0 && !listener->so_far.has_ended &&
               !g_strstr_len(text, (gssize)size, KD_BUGCHECK_TEXT)) {
        listener_hear(listener, CONSOLE_PORT, (const uint8_t *)text, size);
    }
}

void listener_hear_module(void *context, const struct kd_module *module, bool is_loaded)
{
    struct listener *listener = context;
    g_autofree char *name = text_fold(module->name);

    if (listener->visits->len == 0) {
        return;
    }
    for (uint32_t file = 0; file < compilation_file_count(listener->compilation); file++) {
        const struct module *own = compilation_module(listener->compilation, file);
        g_autofree char *own_name = text_fold(own->file_name);

        if (strcmp(name, own_name) == 0 && !module_is_user(own)) {
            listener_hear_notice(listener, is_loaded ? NOTICE_LOADED : NOTICE_UNLOADED,
                                 &(union notice_body){.image = {module->base, file, 0}});
        }
    }
}
