/* Compiled only: the constants against mingw-w64's. The DDK and windows.h exclude each other. */
#define SET(name)
#define UNCHECKED(name, value)

#ifdef CHECK_SDK
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <winioctl.h>
#include <winternl.h>
#define DDK(name, value)
#define SDK(name, value) _Static_assert((ULONG)(name) == (value), #name);
#else
#include <ntifs.h>

#include <tdikrnl.h>
#define DDK(name, value) _Static_assert((ULONG)(name) == (value), #name);
#define SDK(name, value)
#endif

#include "sim/trace/constants/all.inc"
