#include "sim/fuzz/sandbox/sandbox.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/fuzz/sandbox/control.h"

enum {
    HAS_FSGSBASE = 1 << 1, /* in AT_HWCAP2 */
    SPARE_DESCRIPTOR = 3,

    /* A run has hung if the child has had the CPU in this many periods, and is still at it. */
    PATIENCE_PERIODS = 10,
    PERIOD_MILLISECONDS = 20,
};

extern const uint8_t sandbox_child_image[], sandbox_child_image_end[];

struct sandbox {
    enum architecture arch;
    int image;
    int memory;
    struct sandbox_control *control;
    uint8_t *watched_page;
    pid_t child; /* 0 if there is none */
    int socket;
};

static bool unsupported(const struct sandbox *sandbox, GError **error, const char *reason)
{
    g_set_error(error, SANDBOX_UNSUPPORTED, 0, "this host cannot run %s code in a sandbox: %s",
                arch_name(sandbox->arch), reason);
    return false;
}

/* ---- The child ---- */

/* Its own session keeps the terminal's signals from it. */
static _Noreturn void become_child(const struct sandbox *sandbox, pid_t parent, int socket)
{
    const int image = fcntl(sandbox->image, F_DUPFD_CLOEXEC, SPARE_DESCRIPTOR);
    const int memory = fcntl(sandbox->memory, F_DUPFD_CLOEXEC, SPARE_DESCRIPTOR);
    const int own_socket = fcntl(socket, F_DUPFD_CLOEXEC, SPARE_DESCRIPTOR);

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && setsid() >= 0 &&
        dup2(own_socket, CHILD_SOCKET) >= 0 && dup2(memory, CHILD_MEMORY) >= 0 &&
        close_range(CHILD_MEMORY + 1, UINT_MAX, CLOSE_RANGE_CLOEXEC) == 0) {
        fexecve(image, (char *[]){"ntsim-sandbox", NULL}, (char *[]){NULL});
    }
    _exit(EXIT_FAILURE);
}

static void stop_child(struct sandbox *sandbox)
{
    if (sandbox->child) {
        kill(sandbox->child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(sandbox->child, NULL, 0));
        close(sandbox->socket);
        sandbox->child = 0;
    }
}

static bool receive(const struct sandbox *sandbox)
{
    uint8_t token;

    return TEMP_FAILURE_RETRY(read(sandbox->socket, &token, 1)) == 1;
}

static bool start_child(struct sandbox *sandbox, GError **error)
{
    static const char *const failures[] = {
        [CHILD_NOT_STARTED] =
            "a program in memory cannot be started; that needs Linux 5.11, and vm.memfd_noexec off",
        [CHILD_CANNOT_MAP] = "memory cannot be mapped at fixed addresses",
        [CHILD_CANNOT_CATCH] = "signals cannot be caught",
        [CHILD_CANNOT_CONFINE] = "the kernel has no seccomp filters",
    };
    const pid_t parent = getpid();
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        return refuse_errno(error, "the sandbox", "cannot make a socket");
    }
    const pid_t child = fork();

    if (child == 0) {
        become_child(sandbox, parent, sockets[1]);
    }
    if (child < 0) {
        refuse_errno(error, "the sandbox", "cannot start a process");
        close(sockets[0]);
    }
    close(sockets[1]);
    sandbox->child = MAX(child, 0);
    sandbox->socket = sockets[0];
    return child > 0 &&
           (receive(sandbox) || unsupported(sandbox, error, failures[sandbox->control->failure]));
}

static int64_t child_time(const struct sandbox *sandbox)
{
    struct timespec time = {0};
    clockid_t clock;

    if (clock_getcpuclockid(sandbox->child, &clock) == 0) {
        clock_gettime(clock, &time);
    }
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

/* Returns SANDBOX_EXITED if the child has answered. A busy host only makes this wait longer. */
static enum sandbox_ending await_child(const struct sandbox *sandbox)
{
    struct pollfd answer = {.fd = sandbox->socket, .events = POLLIN};
    size_t last_run = SIZE_MAX;
    int64_t last_time = 0;
    unsigned periods = 0;

    while (poll(&answer, 1, PERIOD_MILLISECONDS) != 1) {
        const size_t run = sandbox->control->next;
        const int64_t time = child_time(sandbox);

        periods = run == last_run ? periods + (time != last_time) : 0;
        if (periods == PATIENCE_PERIODS) {
            return SANDBOX_HUNG;
        }
        last_run = run;
        last_time = time;
    }
    return receive(sandbox) ? SANDBOX_EXITED : SANDBOX_LOST;
}

/* ---- Batches ---- */

/* What compatibility mode cannot reach has no defined value after it. */
static void narrow(struct sandbox_state *state)
{
    for (size_t i = 0; i < X86_REGISTER_COUNT; i++) {
        state->general[i] = i < X86_R8 ? (uint32_t)state->general[i] : 0;
    }
}

bool sandbox_execute(struct sandbox *sandbox, size_t count, GError **error)
{
    struct sandbox_control *control = sandbox->control;
    uint8_t watched[SANDBOX_PAGE_SIZE];

    if (sandbox->watched_page) {
        memcpy(watched, sandbox->watched_page, sizeof(watched));
    }
    for (size_t done = 0; done < count;) {
        if (!sandbox->child && !start_child(sandbox, error)) {
            return false;
        }
        if (sandbox->watched_page) {
            memcpy(control->watched, watched, sizeof(watched));
        }
        control->next = done;
        control->count = count;
        send(sandbox->socket, "", 1, MSG_NOSIGNAL);

        const enum sandbox_ending ending = await_child(sandbox);
        if (ending == SANDBOX_EXITED && control->next == count) {
            break;
        }
        stop_child(sandbox);

        done = CLAMP(control->next, done, count - 1);
        control->runs[done++].result =
            (struct sandbox_result){.ending = ending == SANDBOX_HUNG ? ending : SANDBOX_LOST};
        if (sandbox->watched_page) {
            memcpy(sandbox->watched_page, watched, sizeof(watched));
        }
    }
    for (size_t i = 0; sandbox->arch == ARCH_X86 && i < count; i++) {
        narrow(&control->runs[i].result.after);
    }
    return true;
}

uint8_t *sandbox_memory(const struct sandbox *sandbox, uint64_t address)
{
    uint8_t *byte = NULL;

    setup_find(&sandbox->control->setup, sandbox->control->pages, address, &byte);
    return byte;
}

struct sandbox_run *sandbox_runs(const struct sandbox *sandbox)
{
    return sandbox->control->runs;
}

size_t sandbox_write_exit(enum architecture arch, uint8_t *code)
{
    static const uint8_t through_pointer[] = {0xff, 0x25, 0, 0, 0, 0}; /* jmp [rip] */
    static const uint8_t far_jump = 0xea;

    if (arch == ARCH_X86) {
        code[0] = far_jump;
        store32(code + 1, SANDBOX_EXIT_64);
        store16(code + 1 + sizeof(uint32_t), USER_CODE_64);
        return 1 + sizeof(uint32_t) + sizeof(uint16_t);
    }
    memcpy(code, through_pointer, sizeof(through_pointer));
    store64(code + sizeof(through_pointer), SANDBOX_EXIT_64);
    return SANDBOX_MAX_EXIT_SIZE;
}

/* ---- Setting up ---- */

static bool make_files(struct sandbox *sandbox, const struct sandbox_setup *setup, GError **error)
{
    const size_t image_size = (uintptr_t)sandbox_child_image_end - (uintptr_t)sandbox_child_image;

    if (image_size == 0) {
        return unsupported(sandbox, error, "it is not x86-64");
    }
    if (!(getauxval(AT_HWCAP2) & HAS_FSGSBASE)) {
        return unsupported(sandbox, error, "it lacks FSGSBASE, which came with Linux 5.9");
    }
    sandbox->image = memfd_create("ntsim-sandbox", MFD_CLOEXEC);
    sandbox->memory = memfd_create("ntsim-sandbox-memory", MFD_CLOEXEC);
    if (sandbox->image < 0 || sandbox->memory < 0 ||
        write(sandbox->image, sandbox_child_image, image_size) != (ssize_t)image_size ||
        ftruncate(sandbox->memory, CHILD_SHARED_SIZE) != 0) {
        return refuse_errno(error, "the sandbox", "cannot make a file in memory");
    }
    void *shared =
        mmap(NULL, CHILD_SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, sandbox->memory, 0);
    if (shared == MAP_FAILED) {
        return refuse_errno(error, "the sandbox", "cannot map its memory");
    }
    sandbox->control = shared;
    sandbox->control->setup = *setup;
    return true;
}

/* A kernel without 32-bit support has no descriptor for the mode, and the way in faults. */
static bool try_mode(struct sandbox *sandbox, GError **error)
{
    struct sandbox_run *run = sandbox_runs(sandbox);

    run->before.ip = sandbox_exit_address(sandbox->arch);
    return sandbox_execute(sandbox, 1, error) &&
           (run->result.ending == SANDBOX_EXITED ||
            unsupported(sandbox, error, "the kernel has no code segment for that mode"));
}

struct sandbox *sandbox_open(enum architecture arch, const struct sandbox_region *regions,
                             size_t region_count, GError **error)
{
    struct sandbox *sandbox = g_new(struct sandbox, 1);
    struct sandbox_setup setup = {.mode = arch_mode(arch), .region_count = region_count};
    size_t size = sizeof(struct sandbox_control);

    g_assert(region_count <= SANDBOX_MAX_REGIONS);
    *sandbox = (struct sandbox){.arch = arch, .image = -1, .memory = -1};
    for (size_t i = 0; i < region_count; i++) {
        setup.regions[i] = regions[i];
        size += regions[i].size;
    }
    g_assert(size <= CHILD_SHARED_SIZE);

    if (!make_files(sandbox, &setup, error) || !try_mode(sandbox, error)) {
        sandbox_close(sandbox);
        return NULL;
    }
    for (size_t i = 0; i < region_count; i++) {
        if (regions[i].is_watched) {
            sandbox->watched_page = sandbox_memory(sandbox, regions[i].address);
        }
    }
    return sandbox;
}

void sandbox_close(struct sandbox *sandbox)
{
    stop_child(sandbox);
    if (sandbox->control) {
        munmap(sandbox->control, CHILD_SHARED_SIZE);
    }
    if (sandbox->image >= 0) {
        close(sandbox->image);
    }
    if (sandbox->memory >= 0) {
        close(sandbox->memory);
    }
    g_free(sandbox);
}
