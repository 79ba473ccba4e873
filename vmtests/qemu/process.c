#include "vmtests/qemu/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sim/base/child.h"
#include "vmtests/qemu/hardware.h"
#include "vmtests/qemu/qemu.h"

struct launch {
    GStrvBuilder *arguments;
    GArray *passed; /* descriptors that QEMU gets, under the same numbers; closed here afterwards */
    int first_errno;
};

static int check(struct launch *launch, int result)
{
    if (result < 0 && launch->first_errno == 0) {
        launch->first_errno = errno;
    }
    return result;
}

static int pass(struct launch *launch, int descriptor)
{
    if (check(launch, descriptor) >= 0) {
        g_array_append_val(launch->passed, descriptor);
    }
    return descriptor;
}

static int pass_copy(struct launch *launch, int descriptor)
{
    return descriptor < 0 ? -1 : pass(launch, fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

static G_GNUC_PRINTF(3, 4) void add_option(struct launch *launch, const char *name,
                                           const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add_many(launch->arguments, name, value, NULL);
}

static int pass_bytes(struct launch *launch, GBytes *bytes)
{
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    const int file = pass(launch, memfd_create("ntsim", MFD_CLOEXEC));

    if (file >= 0 && write(file, data, size) != (ssize_t)size) {
        check(launch, -1);
    }
    return file;
}

/* Returns QEMU's end. */
static int open_pipe(struct launch *launch, int *own_end)
{
    int ends[2] = {-1, -1};

    check(launch, pipe2(ends, O_CLOEXEC));
    *own_end = ends[0];
    return pass(launch, ends[1]);
}

static void add_machine(struct launch *launch, struct qemu_process *process,
                        const struct machine_config *config)
{
    process->ram = check(launch, memfd_create("ntsim-ram", MFD_CLOEXEC));
    check(launch, ftruncate(process->ram, (off_t)config->memory_size));

    g_strv_builder_add_many(launch->arguments, QEMU_PROGRAM, "-S", "-nodefaults", "-no-user-config",
                            "-nic", "none", "-display", "none", "-no-reboot", "-no-shutdown",
                            "-machine", "pc,smm=off,memory-backend=ram", NULL);
    if (config->hardware && !qemu_why_no_kvm()) {
        g_strv_builder_add_many(launch->arguments, "-accel", "kvm", "-cpu",
                                qemu_why_no_pt() ? "host" : "host,intel-pt=on", NULL);
    } else {
        g_strv_builder_add_many(launch->arguments, "-accel", "tcg", "-cpu", "Westmere,+rdtscp",
                                NULL);
    }
    /* Its option ROM would rewrite a 32-bit kernel's accesses to the task priority. */
    add_option(launch, "-global", "apic.vapic=off");
    add_option(launch, "-smp", "%u,cores=%u", config->cpu_count, config->cpu_count);
    add_option(launch, "-m", "%zuB", config->memory_size);
    add_option(launch, "-object",
               "memory-backend-file,id=ram,share=on,size=%zu,mem-path=/dev/fd/%d",
               config->memory_size, pass_copy(launch, process->ram));
}

static void add_boot_files(struct launch *launch, const struct machine_config *config)
{
    g_autoptr(GString) modules = g_string_new(NULL);

    for (size_t i = 0; i < config->modules->len; i++) {
        g_string_append_printf(modules, "%s/dev/fd/%d", i ? "," : "",
                               pass_bytes(launch, config->modules->pdata[i]));
    }
    add_option(launch, "-kernel", "/dev/fd/%d", pass_bytes(launch, config->image));
    add_option(launch, "-initrd", "%s", modules->str);
    add_option(launch, "-append", "%s", config->command_line);
}

/* QEMU takes two commas for one in a name. */
static void add_hardware(struct launch *launch, struct qemu_process *process,
                         const struct qemu_hardware *hardware)
{
    g_autoptr(GString) image = g_string_new(hardware->image);

    g_string_replace(image, ",", ",,", 0);
    g_strv_builder_add_many(launch->arguments, "-vga", "std", "-rtc", "base=localtime", NULL);
    if (hardware->format) {
        add_option(launch, "-drive", "file=%s,format=%s,if=ide,index=0,snapshot=%s", image->str,
                   hardware->format, hardware->is_written ? "off" : "on");
        add_option(launch, "-drive", "id=disc,if=ide,index=2,media=cdrom");
    } else {
        add_option(launch, "-drive", "file=%s,format=raw,if=ide,index=2,media=cdrom", image->str);
    }
    if (hardware->firmware) {
        add_option(launch, "-bios", "%s", hardware->firmware);
    }
    if (hardware->saved_state >= 0) {
        add_option(launch, "-incoming", "fd:%d", pass_copy(launch, hardware->saved_state));
    }
    process->disc = pass_copy(launch, hardware->disc);
    process->new_state = pass_copy(launch, hardware->new_state);
}

/* For a disk that is not to be written, QEMU keeps the changes in a temporary file. */
static void add_disks(struct launch *launch, const struct machine_config *config)
{
    for (unsigned i = 0; i < ATA_DISK_COUNT && config->disks[i].sector_count != 0; i++) {
        add_option(launch, "-drive",
                   "file=/dev/fd/%d,format=raw,if=ide,index=%u,file.locking=off,snapshot=%s",
                   pass_copy(launch, config->disks[i].file), i,
                   config->disks[i].is_written ? "off" : "on");
    }
}

static void add_socket(struct launch *launch, const char *name, int *own_end)
{
    int ends[2] = {-1, -1};

    check(launch, socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    *own_end = ends[0];
    add_option(launch, "-chardev", "socket,id=%s,fd=%d", name, pass(launch, ends[1]));
}

/* A whole system takes too many interrupts to log them. */
static void add_streams(struct launch *launch, struct qemu_process *process,
                        const struct machine_config *config)
{
    for (unsigned i = 0; i < MACHINE_CONSOLE_COUNT && !config->hardware; i++) {
        add_option(launch, "-chardev", "file,id=console%u,path=/dev/fd/%d", i,
                   open_pipe(launch, &process->streams[i]));
        add_option(launch, "-device", "isa-debugcon,chardev=console%u,iobase=%u,readback=255", i,
                   config->consoles[i]);
    }
    add_option(launch, "-d", "%scpu_reset", config->hardware ? "" : "int,");
    add_option(launch, "-D", "/dev/fd/%d", open_pipe(launch, &process->streams[QEMU_LOG]));

    if (config->has_serial_port) {
        add_socket(launch, "serial", &process->streams[QEMU_SERIAL]);
        add_option(launch, "-serial", "chardev:serial");
    }
    add_socket(launch, "qmp", &process->streams[QEMU_MONITOR]);
    add_option(launch, "-mon", "chardev=qmp,mode=control");

    process->transfer = check(launch, memfd_create("ntsim-transfer", MFD_CLOEXEC));
    process->transfer_path = g_strdup_printf("/dev/fd/%d", pass_copy(launch, process->transfer));
}

static bool spawn(const struct launch *launch, struct qemu_process *process, GError **error)
{
    g_auto(GStrv) arguments = g_strv_builder_end(launch->arguments);
    const int *passed = (const int *)(void *)launch->passed->data;
    g_autoptr(GError) cause = NULL;

    if (launch->first_errno != 0) {
        return refuse(error, "cannot prepare QEMU's files: %s", g_strerror(launch->first_errno));
    }
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, (const char *const *)arguments, NULL,
            G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
            child_set_up, NULL, -1, -1, -1, passed, passed, launch->passed->len, &process->pid,
            NULL, NULL, &process->streams[QEMU_ERRORS], &cause)) {
        return refuse(error, "%s; this machine needs " QEMU_PROGRAM " (Debian's qemu-system-x86)",
                      cause->message);
    }
    return true;
}

bool qemu_process_start(struct qemu_process *process, const struct machine_config *config,
                        GError **error)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_autoptr(GArray) passed = g_array_new(FALSE, FALSE, sizeof(int));
    struct launch launch = {arguments, passed, 0};

    for (size_t i = 0; i < QEMU_STREAM_COUNT; i++) {
        process->streams[i] = -1;
    }
    add_machine(&launch, process, config);
    if (config->hardware) {
        add_hardware(&launch, process, config->hardware);
    } else {
        add_boot_files(&launch, config);
    }
    add_disks(&launch, config);
    add_streams(&launch, process, config);

    const bool started = spawn(&launch, process, error);
    for (size_t i = 0; i < passed->len; i++) {
        close(g_array_index(passed, int, i));
    }
    return started;
}

void qemu_process_end(struct qemu_process *process)
{
    child_end(process->pid);
    for (size_t i = 0; i < QEMU_STREAM_COUNT; i++) {
        close(process->streams[i]);
    }
    close(process->ram);
    close(process->transfer);
    g_free(process->transfer_path);
}
