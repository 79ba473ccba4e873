/* DbgPrint and its family. Every component and level is shown. */
#include "fakekernel/kd/kd.h"
#include "fakekernel/ke/ke.h"
#include "fakekernel/rtl/rtl.h"

enum {
    PrintLimit = 512 /* bytes for each call, as on Windows */
};

/* exports.def gives these their names, which the DDK headers use for macros. */
BOOLEAN KdpDebuggerEnabled = TRUE;
BOOLEAN KdpDebuggerNotPresent = TRUE;

static KSPIN_LOCK KdpConsoleLock;
static ULONG64 KdpPrinted;

VOID KdDisableDebugging(VOID)
{
    KdpDebuggerEnabled = FALSE;
    SharedUserData->KdDebuggerEnabled = FALSE;
}

ULONG64 KdQueryPrinted(VOID)
{
    const KIRQL Irql = KiLockAtIrql(&KdpConsoleLock, HIGH_LEVEL);
    const ULONG64 Printed = KdpPrinted;

    KiUnlock(&KdpConsoleLock, Irql);
    return Printed;
}

VOID KdWriteConsole(const CHAR *Text, SIZE_T Length)
{
    const KIRQL Irql = KiLockAtIrql(&KdpConsoleLock, HIGH_LEVEL);

    __outbytestring(CONSOLE_PORT, (PUCHAR)Text, (ULONG)Length);
    KdpPrinted += Length;
    KiUnlock(&KdpConsoleLock, Irql);
}

ULONG NTAPI vDbgPrintExWithPrefix(PCCH Prefix, ULONG Component, ULONG Level, PCCH Format,
                                  va_list Arguments)
{
    CHAR Text[PrintLimit];
    RTL_TEXT Output = {.Buffer = Text, .Capacity = sizeof(Text), .Encoding = RtlUtf8};
    NTSTATUS Status = STATUS_SUCCESS;

    __try {
        RtlAppendText(&Output, Prefix);
        RtlFormat(&Output, Format, Arguments);
    } __except (Status = GetExceptionCode(), EXCEPTION_EXECUTE_HANDLER) {
        return (ULONG)Status;
    }
    KdWriteConsole(Text, min(Output.Length, sizeof(Text)));
    return STATUS_SUCCESS;
}

ULONG NTAPI vDbgPrintEx(ULONG Component, ULONG Level, PCCH Format, va_list Arguments)
{
    return vDbgPrintExWithPrefix("", Component, Level, Format, Arguments);
}

ULONG DbgPrintEx(ULONG Component, ULONG Level, PCSTR Format, ...)
{
    va_list Arguments;

    va_start(Arguments, Format);
    const ULONG Status = vDbgPrintEx(Component, Level, Format, Arguments);
    va_end(Arguments);
    return Status;
}

ULONG DbgPrint(PCSTR Format, ...)
{
    va_list Arguments;

    va_start(Arguments, Format);
    const ULONG Status = vDbgPrintEx(0, 0, Format, Arguments);
    va_end(Arguments);
    return Status;
}

VOID NTAPI DbgBreakPointWithStatus(ULONG Status)
{
    __debugbreak();
}

VOID NTAPI RtlAssert(PVOID Assertion, PVOID File, ULONG Line, PSTR Message)
{
    DbgPrint("%s:%lu: assertion failed: %s %s\n", File, Line, Assertion, Message ? Message : "");
    ExRaiseStatus(STATUS_ASSERTION_FAILURE);
}
