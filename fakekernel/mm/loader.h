/* Inside the driver loader. */
#pragma once

#include "fakekernel/mm/paging.h"

#define MM_DRIVER_FOLDER "\\SystemRoot\\system32\\drivers\\"

/* modules.c */
/* One thread at a time loads and unloads. It may take the lock again, for a library. */
VOID MiLockLoader(VOID);
VOID MiUnlockLoader(VOID);
/* An entry with addresses of its own, or NULL. It is never freed. */
MM_IMAGE *MiCreateImage(PCUNICODE_STRING Name, ULONG File, ULONG Size);
BOOLEAN MiPublishImage(MM_IMAGE *Image);
VOID MiWithdrawImage(MM_IMAGE *Image);

/* imports.c. It loads libraries, and refers to every image that it binds to. */
NTSTATUS MiBindImports(MM_IMAGE *Image, const struct pe_image *File);
VOID MiReleaseExporters(MM_IMAGE *Image);

/* library.c. Fails with STATUS_DLL_NOT_FOUND if there is no such library. */
NTSTATUS MiLoadLibrary(PCUNICODE_STRING Name, MM_IMAGE **Library);
/* A driver that was loaded for an importer, before its own turn, or NULL. Gives a reference. */
MM_IMAGE *MiTakeOverLibrary(ULONG File);
/* Tells whether the library agrees to go. */
BOOLEAN MiStopLibrary(const MM_IMAGE *Library);

/* driver_paging.c. Makes each page pageable or resident, as the image's state now says. */
VOID MiUpdateImagePaging(const MM_IMAGE *Image);
