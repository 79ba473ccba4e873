/* What a driver may ask about who sent an IRP, and how. */
#include "fakekernel/io/file.h"
#include "fakekernel/ps/ps.h"

PEPROCESS NTAPI IoGetRequestorProcess(PIRP Irp)
{
    const ETHREAD *Thread = Irp->Tail.Overlay.Thread;

    if (!Thread) {
        return NULL;
    }
    return (PEPROCESS)(Irp->ApcEnvironment == OriginalApcEnvironment
                           ? Thread->Tcb.Process
                           : KiApcState(&Thread->Tcb)->Process);
}

ULONG NTAPI IoGetRequestorProcessId(PIRP Irp)
{
    PEPROCESS Process = IoGetRequestorProcess(Irp);

    return Process ? (ULONG)(ULONG_PTR)PsGetProcessId(Process) : 0;
}

#ifdef _WIN64
/* A 64-bit kernel runs only 64-bit programs. */
BOOLEAN NTAPI IoIs32bitProcess(PIRP Irp)
{
    return FALSE;
}
#endif

BOOLEAN NTAPI IoIsOperationSynchronous(PIRP Irp)
{
    const FILE_OBJECT *File = IoGetCurrentIrpStackLocation(Irp)->FileObject;

    if (Irp->Flags & IRP_PAGING_IO) {
        return (Irp->Flags & IRP_SYNCHRONOUS_PAGING_IO) != 0;
    }
    return (Irp->Flags & IRP_SYNCHRONOUS_API) || (File && IopIsSynchronous(File));
}

PIRP NTAPI IoGetTopLevelIrp(VOID)
{
    return PsGetCurrentThread()->TopLevelIrp;
}

VOID NTAPI IoSetTopLevelIrp(PIRP Irp)
{
    PsGetCurrentThread()->TopLevelIrp = Irp;
}
