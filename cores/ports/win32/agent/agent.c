/* Attaching and detaching. */
#include "cores/ports/win32/agent/agent.h"

#include <winternl.h>

enum {
    TRACED_THREADS = 256,
    TRACED_DEPTH = 2048,
    TEB_CLIENT_ID = 8, /* in words */
};

NTSYSAPI NTSTATUS NTAPI LdrLockLoaderLock(ULONG Flags, PULONG Outcome, PULONG_PTR Cookie);
NTSYSAPI NTSTATUS NTAPI LdrUnlockLoaderLock(ULONG Flags, ULONG_PTR Cookie);

/* Each returns a Win32 error. The first takes over a handle to the shared section. */
DWORD WINAPI agent_start(void *section);
DWORD WINAPI agent_stop(void *unused);

struct fbt_engine fbt_thunk_engine;
struct agent_share *agent_share;

/* Between two controllers, calls that return still have somewhere to log. */
static _Alignas(LOG_CACHE_LINE) uint8_t idle_log[1024];

/* A fiber has a stack of its own, and may move between threads. So calls go by their stack. */
static void identify(struct fbt_caller *caller)
{
    const uintptr_t *block = (const uintptr_t *)NtCurrentTeb();

    caller->thread = (uintptr_t)((const NT_TIB *)block)->StackBase;
    caller->time = __builtin_ia32_rdtsc();
    caller->pid = (uint32_t)block[TEB_CLIENT_ID];
    caller->tid = (uint32_t)block[TEB_CLIENT_ID + 1];
    caller->cpu = 0;
}

static bool set_up(void)
{
    const struct shadow_table table = {.stack_count = TRACED_THREADS, .frame_count = TRACED_DEPTH};
    struct shadow_table *shadow =
        VirtualAlloc(NULL, (size_t)shadow_table_size(&table), MEM_COMMIT, PAGE_READWRITE);

    if (!probes) {
        probes =
            VirtualAlloc(NULL, AGENT_MOST_PROBES * sizeof(*probes), MEM_COMMIT, PAGE_READWRITE);
    }
    if (!shadow || !probes) {
        return false;
    }
    *shadow = table;
    shadow_table_init(shadow);
    log_buffer_init((struct log_buffer *)idle_log, 1, 1);
    fbt_thunk_engine =
        (struct fbt_engine){.identify = identify, (struct log_buffer *)idle_log, shadow};
    return true;
}

static void arm(const struct module *module)
{
    hook_imports(module);
    patch_functions(module);
}

/* If a thread will not leave the agent, what it may be using is left as it is. */
static DWORD detach(void)
{
    struct agent_share *share = agent_share;

    if (!share) {
        return ERROR_SUCCESS;
    }
    agent_share = NULL;
    unwatch_modules();
    visit_modules(unhook_imports);
    restore_entries();
    for (uint32_t i = 0; i < probe_count; i++) {
        write_stub(&probes[i], NULL);
    }
    fbt_thunk_engine.log = (struct log_buffer *)idle_log;
    if (!wait_for_threads()) {
        return ERROR_BUSY;
    }
    restore_islands();
    UnmapViewOfFile(share);
    return ERROR_SUCCESS;
}

/* The controller before this one may have died. */
static DWORD attach(struct agent_share *share)
{
    if (share->size != sizeof(*share)) {
        return ERROR_REVISION_MISMATCH;
    }
    if (!fbt_thunk_engine.shadow && !set_up()) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    const DWORD error = detach();

    if (error != ERROR_SUCCESS || !watch_modules(arm)) {
        return error ?: ERROR_NOT_ENOUGH_MEMORY;
    }
    agent_share = share;
    publish_probes();
    fbt_thunk_engine.log = (struct log_buffer *)share->log;
    visit_modules(arm);
    return ERROR_SUCCESS;
}

DWORD WINAPI agent_start(void *section)
{
    struct agent_share *share = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, 0);
    DWORD error = GetLastError();
    ULONG_PTR cookie;

    CloseHandle(section);
    if (!share) {
        return error;
    }
    LdrLockLoaderLock(0, NULL, &cookie);
    error = attach(share);
    LdrUnlockLoaderLock(0, cookie);
    if (error != ERROR_SUCCESS) {
        UnmapViewOfFile(share);
    }
    return error;
}

DWORD WINAPI agent_stop(void *unused)
{
    ULONG_PTR cookie;

    LdrLockLoaderLock(0, NULL, &cookie);
    const DWORD error = detach();
    LdrUnlockLoaderLock(0, cookie);
    return error;
}
