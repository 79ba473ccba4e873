/* The I/O manager's use of the registry. */
#pragma once

#include "fakekernel/nt.h"

#define IOP_CONTROL_SET L"\\REGISTRY\\MACHINE\\SYSTEM\\ControlSet001"

/* keys.c. Handles are the kernel's. */
NTSTATUS IopOpenKey(PCUNICODE_STRING Path, PHANDLE Key);
/*
 * Also creates the keys that lead to it. It frees `Path`, and passes on a failure to have made it.
 */
NTSTATUS IopCreateKey(NTSTATUS Made, PUNICODE_STRING Path, ACCESS_MASK Access, PHANDLE Key);
/* Gives a block of pool, in which the data is followed by two wide NULs. */
NTSTATUS IopReadValue(HANDLE Key, PCWSTR Name, PKEY_VALUE_PARTIAL_INFORMATION *Value);
/* Gives a copy for RtlFreeUnicodeString. */
NTSTATUS IopReadText(HANDLE Key, PCWSTR Name, PUNICODE_STRING Text);
/* These leave alone a value that is there already. A REG_MULTI_SZ ends with an empty string. */
NTSTATUS IopOfferText(HANDLE Key, PCWSTR Name, ULONG Type, PCWSTR Text);
NTSTATUS IopOfferNumber(HANDLE Key, PCWSTR Name, ULONG Number);

/* service.c. Gives a driver's service its key and the usual values, and the key's path in pool. */
NTSTATUS IopRegisterService(PCUNICODE_STRING Service, PCUNICODE_STRING Image, PUNICODE_STRING Path);
