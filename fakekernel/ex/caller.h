/*
 * A system service's access to its caller's memory. When ExGetPreviousMode says UserMode, the range
 * must lie in user space. A fault becomes a status.
 */
#pragma once

#include "fakekernel/nt.h"

NTSTATUS ExCopyFromCaller(PVOID To, const VOID *From, SIZE_T Size);
NTSTATUS ExCopyToCaller(PVOID To, const VOID *From, SIZE_T Size);

/* As ExCopyToCaller, for a result that the caller may decline by passing NULL. */
NTSTATUS ExCopyToCallerIfAsked(PVOID To, const VOID *From, SIZE_T Size);

/* Tests that a result can be written, before the service does what cannot be undone. */
NTSTATUS ExProbeCallerForWrite(PVOID Address, SIZE_T Size, ULONG Alignment);

/* Copies a counted string into nonpaged pool, for RtlFreeUnicodeString, and terminates it. */
NTSTATUS ExCaptureString(PUNICODE_STRING To, PCUNICODE_STRING From);
