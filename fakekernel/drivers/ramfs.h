/* The file system in RAM, which is drive C. */
#pragma once

#include "fakekernel/nt.h"

typedef struct _RAMFS_BOOT_FILE {
    const UCHAR *Bytes; /* nonpaged, and there for good */
    ULONG Size;
    ULONG File; /* the number by which the host knows it */
} RAMFS_BOOT_FILE;

/*
 * Adds a file at a path such as \Windows\a.dll, and any folders that lead to it. Its bytes are
 * copied only when it is first changed.
 */
NTSTATUS RamFsAddBootFile(PCUNICODE_STRING Path, const RAMFS_BOOT_FILE *Contents);

/* Tells whether `File` is an open boot file that nobody has changed, and which. */
BOOLEAN RamFsQueryBootFile(const FILE_OBJECT *File, RAMFS_BOOT_FILE *Contents);
