/* Getting the agent into a process, in the ordinary way: a new thread there calls LoadLibrary. */
#include "cores/ports/win32/controller/controller.h"
#include "cores/ports/win32/share.h"

#include <tlhelp32.h>

enum {
    LOAD_PATIENCE = 60000 /* ms */
};

struct user {
    TOKEN_USER token;
    uint8_t room[SECURITY_MAX_SID_SIZE];
};

static bool find_user(HANDLE process, struct user *user)
{
    HANDLE token;
    DWORD size;

    if (!OpenProcessToken(process, TOKEN_QUERY, &token)) {
        return false;
    }
    const bool is_found = GetTokenInformation(token, TokenUser, user, sizeof(*user), &size);

    CloseHandle(token);
    return is_found;
}

bool is_users_own(HANDLE process)
{
    struct user own;
    struct user other;

    return find_user(GetCurrentProcess(), &own) && find_user(process, &other) &&
           EqualSid(own.token.User.Sid, other.token.User.Sid);
}

/* Its exports' places are those of the file that it was loaded from, which may be another's. */
static bool find_agent(HANDLE process, MODULEENTRY32W *entry)
{
    HANDLE list = CreateToolhelp32Snapshot(TH32CS_SNAPMODULE, GetProcessId(process));
    bool is_there = false;

    *entry = (MODULEENTRY32W){.dwSize = sizeof(*entry)};
    if (list != INVALID_HANDLE_VALUE) {
        is_there = Module32FirstW(list, entry);
        while (is_there && _wcsicmp(entry->szModule, AGENT_FILE_NAME) != 0) {
            is_there = Module32NextW(list, entry);
        }
        CloseHandle(list);
    }
    return is_there;
}

static HANDLE start_thread(HANDLE process, const void *routine, void *argument)
{
    return CreateRemoteThread(process, NULL, 0, (LPTHREAD_START_ROUTINE)routine, argument, 0, NULL);
}

/* kernel32 is at one address in every process. */
static bool load_agent(HANDLE process, MODULEENTRY32W *entry)
{
    wchar_t path[PATH_LENGTH];
    void *copy = VirtualAllocEx(process, NULL, sizeof(path), MEM_COMMIT, PAGE_READWRITE);

    path_beside_program(path, AGENT_FILE_NAME);

    HANDLE thread =
        copy && WriteProcessMemory(process, copy, path, (wcslen(path) + 1) * sizeof(*path), NULL)
            ? start_thread(process, GetProcAddress(GetModuleHandleW(L"kernel32"), "LoadLibraryW"),
                           copy)
            : NULL;
    if (!thread) {
        return refuse_for_error(L"cannot start a thread in the program");
    }
    if (WaitForSingleObject(thread, LOAD_PATIENCE) == WAIT_OBJECT_0) {
        VirtualFreeEx(process, copy, 0, MEM_RELEASE);
    }
    CloseHandle(thread);
    return find_agent(process, entry) || refuse(L"the program did not load %ls", path);
}

HANDLE call_agent(HANDLE process, const char *export, void *argument)
{
    MODULEENTRY32W entry;
    BOOL is_narrow[2] = {FALSE, FALSE};

    IsWow64Process(GetCurrentProcess(), &is_narrow[0]);
    IsWow64Process(process, &is_narrow[1]);
    if (is_narrow[0] != is_narrow[1]) {
        refuse(L"the program is for %ls; use that build of ntsimctl",
               is_narrow[1] ? L"x86" : L"x64");
        return NULL;
    }
    if (!find_agent(process, &entry) && !load_agent(process, &entry)) {
        return NULL;
    }
    const uint8_t *own =
        (const uint8_t *)LoadLibraryExW(entry.szExePath, NULL, DONT_RESOLVE_DLL_REFERENCES);
    const uint8_t *routine = own ? (const uint8_t *)GetProcAddress((HMODULE)own, export) : NULL;
    HANDLE thread =
        routine ? start_thread(process, entry.modBaseAddr + (routine - own), argument) : NULL;

    if (!thread) {
        refuse_for_error(L"cannot call %ls in the program", entry.szExePath);
    }
    return thread;
}
