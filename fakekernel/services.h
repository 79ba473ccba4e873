/* What C and assembly derive from a line of services.inc. */
#pragma once

#define SERVICE_MAX_ARGUMENTS 12

#define SERVICE_PICK(Name, A, B, C, D, E, F, G, H, I, J, K, L, Picked, ...) Picked

/* These take the whole line, with the name, and give a literal number. */
#define SERVICE_ARGUMENT_COUNT(...)                                                                \
    SERVICE_PICK(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define SERVICE_STDCALL_BYTES(...)                                                                 \
    SERVICE_PICK(__VA_ARGS__, 48, 44, 40, 36, 32, 28, 24, 20, 16, 12, 8, 4, 0)
