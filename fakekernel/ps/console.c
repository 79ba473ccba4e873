/* A program's text, which goes where DbgPrint's does. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/ntdll/process.h"

enum {
    PieceLength = KdPrintLimit / 3, /* in wide characters, of which each takes up to three */
    SurrogateMask = 0xfc00,
    HighSurrogate = 0xd800,
};

NTSTATUS NTAPI NtDebugPrint(PCCH Text, ULONG Length)
{
    CHAR Captured[KdPrintLimit];
    const SIZE_T Size = min(Length, sizeof(Captured));
    const NTSTATUS Status = ExCopyFromCaller(Captured, Text, Size);

    if (NT_SUCCESS(Status)) {
        KdWriteConsole(Captured, Size);
    }
    return Status;
}

NTSTATUS NTAPI NtDisplayString(PUNICODE_STRING String)
{
    UNICODE_STRING Captured;
    const NTSTATUS Status = ExCaptureString(&Captured, String);
    PWCHAR Text = Captured.Buffer;

    for (SIZE_T Left = Captured.Length / sizeof(WCHAR); Left != 0;) {
        SIZE_T Length = min(Left, PieceLength);

        if (Length < Left && (Text[Length - 1] & SurrogateMask) == HighSurrogate) {
            Length--;
        }
        const USHORT Size = (USHORT)(Length * sizeof(WCHAR));
        DbgPrint("%wZ", &(UNICODE_STRING){Size, Size, Text});
        Text += Length;
        Left -= Length;
    }
    RtlFreeUnicodeString(&Captured);
    return Status;
}
