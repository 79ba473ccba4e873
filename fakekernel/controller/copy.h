/* Copying a file, 4 KiB at a time, as a program with a C library would. */
#pragma once

#include "fakekernel/ntdll/ntdll.h"

NTSTATUS CopyFile(PCWSTR From, PCWSTR To, uint64_t *Size);
