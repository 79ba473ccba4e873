/* A program that calls an address with nothing behind it. */
#include "fakekernel/ntdll/ntdll.h"

NTSTATUS NTAPI NtProcessStartup(PEB *peb)
{
    NTSTATUS (*volatile nowhere)(void) = (void *)0x18;

    return nowhere();
}
