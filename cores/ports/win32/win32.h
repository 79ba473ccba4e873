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
