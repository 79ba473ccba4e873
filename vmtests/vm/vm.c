#include "vmtests/vm/vm.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <sys/file.h>

#include "cores/control/notice_text.h"
#include "sim/base/text.h"
#include "vmtests/kd/session.h"
#include "vmtests/qemu/hardware.h"
#include "vmtests/qemu/qemu.h"
#include "vmtests/vm/tool.h"

enum {
    LOCK_PAUSE = 100000 /* us */
};

/* An image, as QEMU is to be told of it. */
struct image {
    char *path;   /* whole, so that it cannot pass for an option or a protocol */
    char *format; /* NULL for a CD */
};

static bool examine(const char *name, struct image *image, GError **error)
{
    image->path = g_canonicalize_filename(name, NULL);
    if (access(name, R_OK) != 0) {
        return refuse_errno(error, name, "cannot open");
    }
    if (text_has_extension(name, ".iso")) {
        return true;
    }
    g_autofree char *text = TOOL(error, "qemu-img", "info", "--output=json", image->path);
    g_autoptr(json_t) facts = text ? json_loads(text, 0, NULL) : NULL;

    image->format = g_strdup(json_string_value(json_object_get(facts, "format")));
    return text && (image->format || refuse(error, "%s: qemu-img does not tell its format", name));
}

void vm_list_files(const struct vm_options *options, GStrvBuilder *paths)
{
    if (!options->image) {
        return;
    }
    g_autofree char *path = g_canonicalize_filename(options->image, NULL);
    g_autofree char *text =
        TOOL(NULL, "qemu-img", "info", "--output=json", "--backing-chain", "--force-share", path);
    g_autoptr(json_t) chain = text ? json_loads(text, 0, NULL) : NULL;

    g_strv_builder_add_many(paths, path, options->firmware, NULL);
    for (size_t i = 1; i < json_array_size(chain); i++) {
        g_strv_builder_add_many(
            paths, json_string_value(json_object_get(json_array_get(chain, i), "filename")), NULL);
    }
}

static void clear_image(struct image *image)
{
    g_free(image->path);
    g_free(image->format);
}

static struct machine *create(const struct vm_options *options, struct machine_config config,
                              struct qemu_hardware hardware, GError **error)
{
    hardware.firmware = options->firmware;
    config.hardware = &hardware;
    config.has_serial_port = true;
    config.memory_size = options->mebibytes << 20;
    return qemu_create(&config, error);
}

struct machine *vm_boot(const struct vm_options *options, struct machine_config config,
                        GError **error)
{
    struct image image = {0};
    struct machine *machine =
        examine(options->image, &image, error)
            ? create(options, config,
                     (struct qemu_hardware){image.path, image.format, .disc = -1, -1, -1}, error)
            : NULL;

    clear_image(&image);
    return machine;
}

/* ---- The snapshot: an overlay, and the state of the machine that goes with it ---- */

struct snapshot {
    char *overlay;
    char *state;
    char *partial_state;
    char *lock;
};

/* Its name has all that a saved machine depends on. */
static bool name_snapshot(const struct vm_options *options, unsigned cpus,
                          struct snapshot *snapshot, GError **error)
{
    g_autofree char *version = TOOL(error, QEMU_PROGRAM, "--version");
    g_autoptr(GString) facts = g_string_new(version);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    vm_list_files(options, builder);

    g_auto(GStrv) paths = g_strv_builder_end(builder);

    g_string_append_printf(facts, "%u %" PRIu64 " %s %d %s", cpus, options->mebibytes,
                           qemu_accelerator(), !qemu_why_no_pt(), g_get_host_name());
    for (char **path = paths; *path; path++) {
        GStatBuf status = {0};

        g_stat(*path, &status);
        g_string_append_printf(facts, " %s %jd %jd.%ld", *path, (intmax_t)status.st_size,
                               (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    }
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, facts->str, -1);
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "ntsim", NULL);

    snapshot->overlay = g_strdup_printf("%s/%.16s.qcow2", folder, sum);
    snapshot->state = g_strdup_printf("%s/%.16s.state", folder, sum);
    snapshot->partial_state = g_strdup_printf("%s/%.16s.partial", folder, sum);
    snapshot->lock = g_strdup_printf("%s/%.16s.lock", folder, sum);
    return version && (g_mkdir_with_parents(folder, 0700) == 0 ||
                       refuse_errno(error, folder, "cannot create"));
}

static int open_file(const char *path, int flags, GError **error)
{
    const int file = open(path, flags | O_CLOEXEC, 0600);

    if (file < 0) {
        refuse_errno(error, path, "cannot open");
    }
    return file;
}

static void note_readiness(void *is_ready, const char *text, size_t size)
{
    *(bool *)is_ready |= g_strstr_len(text, (gssize)size, NOTICE_READY_TEXT) != NULL;
}

static bool await_readiness(const struct vm_options *options, struct machine *machine,
                            GError **error)
{
    bool is_ready = false;
    g_autoptr(kd_session_t) session =
        kd_session_new(machine, (struct kd_watcher){note_readiness, NULL, &is_ready});
    enum machine_status status = MACHINE_RUNNING;

    while (!is_ready && status == MACHINE_RUNNING && !session->has_bugcheck &&
           !*options->interrupted) {
        status = machine->operations->run(machine, error);
        if (status == MACHINE_BROKEN || !kd_session_poll(session, error)) {
            return false;
        }
    }
    if (*options->interrupted) {
        return refuse(error, "interrupted");
    }
    if (status == MACHINE_OUT_OF_TIME) {
        g_autofree char *diagnosis = kd_diagnose(&session->client, &(struct kd_tally){0});

        return refuse(error, "%s: its start-up task did not ask for a payload in %d seconds: %s",
                      options->image, VM_BOOT_SECONDS, diagnosis);
    }
    return is_ready ||
           refuse(
               error,
               "%s: it stopped before its start-up task asked for a payload; try `ntsim vm boot`",
               options->image);
}

/* The state gets its name last, so that a snapshot is whole or is not there. */
static bool take_snapshot(const struct vm_options *options, struct machine_config config,
                          const struct image *image, const struct snapshot *snapshot,
                          GError **error)
{
    const int state = open_file(snapshot->partial_state, O_WRONLY | O_CREAT | O_TRUNC, error);
    struct machine *machine = NULL;

    warn("%s: booting it once, for the snapshot %s", options->image, snapshot->state);
    config.max_seconds = VM_BOOT_SECONDS;
    if (state >= 0 && tool_has_worked(TOOL(error, "qemu-img", "create", "-f", "qcow2", "-F",
                                           image->format, "-b", image->path, snapshot->overlay))) {
        machine = create(
            options, config,
            (struct qemu_hardware){snapshot->overlay, "qcow2", true, .disc = -1, -1, state}, error);
    }
    const bool is_saved =
        machine && await_readiness(options, machine, error) && qemu_save(machine, error);

    if (machine) {
        machine->operations->destroy(machine);
    }
    close(state);
    if (!is_saved) {
        g_remove(snapshot->partial_state);
        g_remove(snapshot->overlay);
    }
    return is_saved && (g_rename(snapshot->partial_state, snapshot->state) == 0 ||
                        refuse_errno(error, snapshot->state, "cannot create"));
}

/* Tests that start together wait for the one that boots. */
static bool ensure_snapshot(const struct vm_options *options, const struct machine_config *config,
                            const struct image *image, const struct snapshot *snapshot,
                            GError **error)
{
    const int lock = open_file(snapshot->lock, O_RDWR | O_CREAT, error);

    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           !*options->interrupted) {
        g_usleep(LOCK_PAUSE);
    }
    const bool is_there = lock >= 0 && (!*options->interrupted || refuse(error, "interrupted")) &&
                          (g_file_test(snapshot->state, G_FILE_TEST_EXISTS) ||
                           take_snapshot(options, *config, image, snapshot, error));

    close(lock);
    return is_there;
}

static bool find_snapshot(const struct vm_options *options, unsigned cpu_count,
                          struct snapshot *snapshot, GError **error)
{
    struct image image = {0};
    const bool is_there =
        examine(options->image, &image, error) &&
        (image.format ||
         refuse(error, "%s: scenarios need a disk's image, since the CD drive is for the payload",
                options->image)) &&
        name_snapshot(options, cpu_count, snapshot, error) &&
        ensure_snapshot(options, &(struct machine_config){.cpu_count = cpu_count}, &image, snapshot,
                        error);

    clear_image(&image);
    return is_there;
}

static void clear_snapshot(struct snapshot *snapshot)
{
    g_free(snapshot->overlay);
    g_free(snapshot->state);
    g_free(snapshot->partial_state);
    g_free(snapshot->lock);
}

bool vm_prepare(const struct vm_options *options, unsigned cpu_count, GError **error)
{
    struct snapshot snapshot = {0};
    const bool is_there = find_snapshot(options, cpu_count, &snapshot, error);

    clear_snapshot(&snapshot);
    return is_there;
}

struct machine *vm_resume(const struct vm_options *options, struct machine_config config, int disc,
                          GError **error)
{
    struct snapshot snapshot = {0};
    const int state = find_snapshot(options, config.cpu_count, &snapshot, error)
                          ? open_file(snapshot.state, O_RDONLY, error)
                          : -1;
    struct machine *machine =
        state >= 0
            ? create(options, config,
                     (struct qemu_hardware){snapshot.overlay, "qcow2", .disc = disc, state, -1},
                     error)
            : NULL;

    if (state >= 0 && !machine) {
        g_prefix_error(error, "the snapshot %s, which you can delete: ", snapshot.state);
    }
    close(state);
    clear_snapshot(&snapshot);
    return machine;
}
