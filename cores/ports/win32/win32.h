/* Windows' headers, and the C library that every Windows has. */
#pragma once

#define WIN32_LEAN_AND_MEAN

#include <windows.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cores/base/bytes.h"

/* As snprintf. msvcrt's leaves out the NUL when it cuts. */
#define PRINT_TO(array, ...)                                                                       \
    ((void)_snprintf(array, COUNT_OF(array), __VA_ARGS__), (array)[COUNT_OF(array) - 1] = '\0')
#define PRINT_WIDE_TO(array, ...)                                                                  \
    ((void)_snwprintf(array, COUNT_OF(array), __VA_ARGS__), (array)[COUNT_OF(array) - 1] = L'\0')

enum {
    PATH_LENGTH = 1024
};

/* The time that all CPUs have spent, in units of 100 ns. */
struct cpu_times {
    uint64_t idle;
    uint64_t all;
};

static inline uint64_t filetime_as_number(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

static inline struct cpu_times read_cpu_times(void)
{
    FILETIME idle = {0};
    FILETIME kernel = {0}; /* which includes the idle time */
    FILETIME user = {0};

    GetSystemTimes(&idle, &kernel, &user);
    return (struct cpu_times){filetime_as_number(idle),
                              filetime_as_number(kernel) + filetime_as_number(user)};
}

/* True if the CPUs were idle for at least that share of the time between two readings. */
static inline bool were_cpus_idle(struct cpu_times before, struct cpu_times after, uint32_t percent)
{
    return 100 * (after.idle - before.idle) >= percent * (after.all - before.all);
}

/* Waits up to `patience` ms while the service starts or stops. Returns its state, or 0. */
static inline DWORD settled_service_state(SC_HANDLE service, DWORD patience)
{
    const DWORD pause = 10;
    SERVICE_STATUS status = {0};

    for (DWORD waited = 0; QueryServiceStatus(service, &status) && waited < patience &&
                           (status.dwCurrentState == SERVICE_START_PENDING ||
                            status.dwCurrentState == SERVICE_STOP_PENDING);
         waited += pause) {
        Sleep(pause);
    }
    return status.dwCurrentState;
}
