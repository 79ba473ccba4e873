/*
 * Waiting for the program's threads to leave the agent. One that holds a place in the log runs only
 * the agent's code, so its instruction pointer is enough to go by.
 */
#include "cores/ports/win32/agent/agent.h"

#include <tlhelp32.h>

enum {
    PATIENCE = 5000 /* ms, for each thread */
};

static bool is_outside(HANDLE thread)
{
    CONTEXT context = {.ContextFlags = CONTEXT_CONTROL};

    if (SuspendThread(thread) == (DWORD)-1) {
        return true; /* It is ending. */
    }
    GetThreadContext(thread, &context);
    ResumeThread(thread);
#ifdef _WIN64
    const uintptr_t address = context.Rip;
#else
    const uintptr_t address = context.Eip;
#endif
    return !is_in_agent(address) && !is_in_island(address);
}

static bool wait_for(DWORD id)
{
    HANDLE thread = OpenThread(THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT, FALSE, id);
    bool has_left = !thread;

    for (const DWORD start = GetTickCount(); !has_left && GetTickCount() - start < PATIENCE;) {
        has_left = is_outside(thread);
        Sleep(has_left ? 0 : 1);
    }
    if (thread) {
        CloseHandle(thread);
    }
    return has_left;
}

bool wait_for_threads(void)
{
    HANDLE list = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 entry = {.dwSize = sizeof(entry)};
    bool have_left = list != INVALID_HANDLE_VALUE;

    for (BOOL is_there = have_left && Thread32First(list, &entry); is_there && have_left;
         is_there = Thread32Next(list, &entry)) {
        have_left = entry.th32OwnerProcessID != GetCurrentProcessId() ||
                    entry.th32ThreadID == GetCurrentThreadId() || wait_for(entry.th32ThreadID);
    }
    if (list != INVALID_HANDLE_VALUE) {
        CloseHandle(list);
    }
    return have_left;
}
