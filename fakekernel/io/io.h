/* What the I/O manager's files share with each other and with the built-in drivers. */
#pragma once

#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/ob.h"

enum {
    IoDispositionShift = 24, /* where IRP_MJ_CREATE's options hold the disposition */
    IoEndOfFileOffset = -1,  /* FILE_WRITE_TO_END_OF_FILE, as a whole offset */
    IoCurrentOffset = -2,    /* FILE_USE_FILE_POINTER_POSITION */
};

/* Where an entry of a directory listing has its fields. */
typedef struct _IO_DIRECTORY_LAYOUT {
    FILE_INFORMATION_CLASS Class;
    ULONG Size;
    ULONG Name;
    ULONG Id; /* 0 if it has none */
} IO_DIRECTORY_LAYOUT;

#define IOP_FILE_MAPPING                                                                           \
    {FILE_GENERIC_READ, FILE_GENERIC_WRITE, FILE_GENERIC_EXECUTE, FILE_ALL_ACCESS}

extern OBJECT_TYPE IopDeviceType;
extern OBJECT_TYPE IopFileType;

static inline NTSTATUS IoCompleteWith(PIRP Irp, NTSTATUS Status)
{
    Irp->IoStatus.Status = Status;
    IoCompleteRequest(Irp, IO_NO_INCREMENT);
    return Status;
}

/* On both architectures, system space is the upper half. */
static inline BOOLEAN IopIsSystemAddress(const VOID *Address)
{
    return (LONG_PTR)Address < 0;
}

static inline UNICODE_STRING IoSkipCharacters(PCUNICODE_STRING Text, SIZE_T Count)
{
    const USHORT Size = (USHORT)(Text->Length - Count * sizeof(WCHAR));
    return (UNICODE_STRING){Size, Size, Text->Buffer + Count};
}

/* buffer.c */
/*
 * Gives an address for a request's buffer that is good in any process. It uses `*Mdl`, or leaves
 * one there for a buffer in user space.
 */
NTSTATUS IoMapBuffer(PVOID Buffer, ULONG Length, KPROCESSOR_MODE Mode, LOCK_OPERATION Operation,
                     PMDL *Mdl, PVOID *Mapped);
/* Unlocks those that are locked. */
VOID IoFreeMdlChain(PMDL Mdl);

/* query.c. NULL for a class that is not a listing's. */
const IO_DIRECTORY_LAYOUT *IoDirectoryLayout(FILE_INFORMATION_CLASS Class);

/* names.c. Prints into a terminated string in nonpaged pool, for RtlFreeUnicodeString. */
NTSTATUS IoFormatString(PUNICODE_STRING Result, PCWSTR Format, ...);
UNICODE_STRING IoLastComponent(PCUNICODE_STRING Path);
/* Turns each backslash into a #, so that a device's id can be one component of a name. */
VOID IoFlattenName(UNICODE_STRING Name);
