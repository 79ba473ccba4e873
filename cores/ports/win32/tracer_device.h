/* Opening the tracer's device from Win32. */
#pragma once

#include "cores/ports/win32/win32.h"

/* NULL on failure. An administrator has the privilege that it takes, but switched off. */
static inline HANDLE open_tracer_device(void)
{
    TOKEN_PRIVILEGES wanted = {1, {{.Attributes = SE_PRIVILEGE_ENABLED}}};
    HANDLE token;

    if (LookupPrivilegeValueW(NULL, L"SeLoadDriverPrivilege", &wanted.Privileges[0].Luid) &&
        OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token)) {
        AdjustTokenPrivileges(token, FALSE, &wanted, 0, NULL, NULL);
        CloseHandle(token);
    }
    HANDLE tracer = CreateFileW(L"\\\\.\\NtsimTracer", GENERIC_READ | GENERIC_WRITE,
                                FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING, 0, NULL);

    return tracer != INVALID_HANDLE_VALUE ? tracer : NULL;
}
