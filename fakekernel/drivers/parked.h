/* Requests that wait on a list until there is data. The cancel lock guards every such list. */
#pragma once

#include "fakekernel/io/io.h"

/* Lets go of the lock. Returns what the dispatch routine should. */
NTSTATUS IoParkRequest(PLIST_ENTRY List, PIRP Irp, KIRQL Irql);

/* With the lock: the oldest, or the oldest for `File` unless that is NULL; or NULL. */
PIRP IoTakeParkedRequest(PLIST_ENTRY List, const FILE_OBJECT *File);

/* Takes the lock. */
VOID IoFailParkedRequests(PLIST_ENTRY List, const FILE_OBJECT *File, NTSTATUS Status);
