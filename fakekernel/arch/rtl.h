/* Exception handling, which the rtl folders here provide to the kernel and to ntdll.dll alike. */
#pragma once

#include "cores/pe/image.h"
#include "fakekernel/nt.h"

#ifdef _WIN64
#define CONTEXT_IP(Context) ((Context)->Rip)
#define CONTEXT_SP(Context) ((Context)->Rsp)
#else
#define CONTEXT_IP(Context) ((Context)->Eip)
#define CONTEXT_SP(Context) ((Context)->Esp)
#define EXCEPTION_CHAIN_END ((PVOID) - 1)
#endif

/* Offers an exception to the handlers on the stack. Returns TRUE if one says to go on. */
BOOLEAN RtlDispatchException(PEXCEPTION_RECORD Record, PCONTEXT Context);

DECLSPEC_NORETURN VOID __cdecl RtlRestoreContext(PCONTEXT Context, PEXCEPTION_RECORD Record);
VOID NTAPI RtlRaiseException(PEXCEPTION_RECORD Record);
DECLSPEC_NORETURN VOID NTAPI RtlRaiseStatus(NTSTATUS Status);
VOID NTAPI RtlUnwind(PVOID TargetFrame, PVOID TargetIp, PEXCEPTION_RECORD Record,
                     PVOID ReturnValue);

PVOID NTAPI RtlPcToFileHeader(PVOID Address, PVOID *Base);

/* Stores the return addresses of the caller and beyond, less the first `Skip`. Returns how many. */
ULONG RtlpWalkStack(ULONG Skip, ULONG Count, PVOID *Callers);

/* The kernel and ntdll.dll each supply the four below. */

/* The mapped image that holds `Address`, or NULL. */
const struct pe_image *RtlpImageAt(const VOID *Address, PUCHAR *Base);
BOOLEAN RtlpIsReadable(const VOID *Address);
VOID RtlpGetStackLimits(PULONG_PTR Low, PULONG_PTR High);
/* Calls RtlDispatchException, and returns only if a handler says to go on from `Context`. */
VOID RtlpDispatchOrDie(PEXCEPTION_RECORD Record, PCONTEXT Context);
