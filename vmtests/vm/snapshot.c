#include "vmtests/vm/snapshot.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <sys/file.h>

#include "cores/control/notice_text.h"
#include "vmtests/kd/session.h"
#include "vmtests/qemu/qemu.h"
#include "vmtests/vm/tool.h"

enum {
    BOOT_SECONDS = 1800,
    LOCK_PAUSE = 100000, /* us */
};

struct vm_snapshot {
    const struct vm *vm;
    unsigned cpu_count;
    char *overlay;
    char *state;
    char *partial_state;
    char *lock;
};

/* The names come from all that a saved machine depends on. */
static bool name_files(struct vm_snapshot *snapshot, GError **error)
{
    const struct vm *vm = snapshot->vm;
    g_autofree char *version = TOOL(error, QEMU_PROGRAM, "--version");
    g_autoptr(GString) facts = g_string_new(version);

    g_string_append_printf(facts, "%u %" PRIu64 " %s %d %s", snapshot->cpu_count,
                           vm->options.mebibytes, qemu_accelerator(), !qemu_why_no_pt(),
                           g_get_host_name());
    for (char **path = vm->files; *path; path++) {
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

static bool await_readiness(const char *image, struct machine *machine,
                            const volatile sig_atomic_t *interrupted, GError **error)
{
    bool is_ready = false;
    g_autoptr(kd_session_t) session =
        kd_session_new(machine, (struct kd_watcher){note_readiness, NULL, &is_ready});
    enum machine_status status = MACHINE_RUNNING;

    while (!is_ready && status == MACHINE_RUNNING && !session->has_bugcheck && !*interrupted) {
        status = machine->operations->run(machine, error);
        if (status == MACHINE_BROKEN || !kd_session_poll(session, error)) {
            return false;
        }
    }
    if (*interrupted) {
        return refuse(error, "interrupted");
    }
    if (status == MACHINE_OUT_OF_TIME) {
        g_autofree char *diagnosis = kd_diagnose(&session->client, &(struct kd_tally){0});

        return refuse(error, "%s: its start-up task did not ask for a payload in %d seconds: %s",
                      image, BOOT_SECONDS, diagnosis);
    }
    return is_ready ||
           refuse(
               error,
               "%s: it stopped before its start-up task asked for a payload; try `ntsim vm boot`",
               image);
}

/* The state gets its name last, so that a snapshot is whole or is not there. */
static bool take(const struct vm_snapshot *snapshot, const volatile sig_atomic_t *interrupted,
                 GError **error)
{
    const struct vm *vm = snapshot->vm;
    const struct machine_config config = {.cpu_count = snapshot->cpu_count,
                                          .max_seconds = BOOT_SECONDS};
    const int state = open_file(snapshot->partial_state, O_WRONLY | O_CREAT | O_TRUNC, error);
    const struct qemu_hardware hardware = {
        .image = snapshot->overlay,
        .format = "qcow2",
        .is_written = true,
        .disc = -1,
        .saved_state = -1,
        .new_state = state,
    };
    struct machine *machine = NULL;

    warn("%s: booting it once, for the snapshot %s", vm->options.image, snapshot->state);
    if (state >= 0 && tool_has_worked(TOOL(error, "qemu-img", "create", "-f", "qcow2", "-F",
                                           vm->format, "-b", vm->path, snapshot->overlay))) {
        machine = vm_start(vm, config, hardware, error);
    }
    const bool is_saved = machine &&
                          await_readiness(vm->options.image, machine, interrupted, error) &&
                          qemu_save(machine, error);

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
static bool take_unless_cached(const struct vm_snapshot *snapshot,
                               const volatile sig_atomic_t *interrupted, GError **error)
{
    const int lock = open_file(snapshot->lock, O_RDWR | O_CREAT, error);

    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           !*interrupted) {
        g_usleep(LOCK_PAUSE);
    }
    const bool is_there =
        lock >= 0 && (!*interrupted || refuse(error, "interrupted")) &&
        (g_file_test(snapshot->state, G_FILE_TEST_EXISTS) || take(snapshot, interrupted, error));

    close(lock);
    return is_there;
}

struct vm_snapshot *vm_snapshot_obtain(const struct vm *vm, unsigned cpu_count,
                                       const volatile sig_atomic_t *interrupted, GError **error)
{
    if (!vm->format) {
        set_error(error, "%s: scenarios need a disk's image, since the CD drive is for the payload",
                  vm->options.image);
        return NULL;
    }
    g_autoptr(vm_snapshot_t) snapshot = g_new0(struct vm_snapshot, 1);

    snapshot->vm = vm;
    snapshot->cpu_count = cpu_count;
    return name_files(snapshot, error) && take_unless_cached(snapshot, interrupted, error)
               ? g_steal_pointer(&snapshot)
               : NULL;
}

void vm_snapshot_free(struct vm_snapshot *snapshot)
{
    g_free(snapshot->overlay);
    g_free(snapshot->state);
    g_free(snapshot->partial_state);
    g_free(snapshot->lock);
    g_free(snapshot);
}

struct machine *vm_snapshot_resume(const struct vm_snapshot *snapshot, struct machine_config config,
                                   int disc, GError **error)
{
    const struct qemu_hardware hardware = {
        .image = snapshot->overlay,
        .format = "qcow2",
        .disc = disc,
        .saved_state = open_file(snapshot->state, O_RDONLY, error),
        .new_state = -1,
    };

    if (hardware.saved_state < 0) {
        return NULL;
    }
    struct machine *machine = vm_start(snapshot->vm, config, hardware, error);

    if (!machine) {
        g_prefix_error(error, "the snapshot %s, which you can delete: ", snapshot->state);
    }
    close(hardware.saved_state);
    return machine;
}
