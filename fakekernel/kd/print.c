/* DbgPrint and its family, for the kernel and for ntdll.dll. Every component and level is shown. */
#include "fakekernel/kd/kd.h"
#include "fakekernel/rtl/rtl.h"

ULONG NTAPI vDbgPrintExWithPrefix(PCCH Prefix, ULONG Component, ULONG Level, PCCH Format,
                                  va_list Arguments)
{
    CHAR Text[KdPrintLimit];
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

/* DbgBreakPoint, whose name the DDK uses for a macro. */
VOID NTAPI KdpBreakPoint(VOID)
{
    __debugbreak();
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
