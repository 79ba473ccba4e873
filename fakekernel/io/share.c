/* Share access. An open that neither reads, writes nor deletes takes no part in it. */
#include "fakekernel/io/file.h"

static VOID IopRecordAccess(PFILE_OBJECT File, ACCESS_MASK Access, ULONG Sharing)
{
    File->ReadAccess = (Access & (FILE_READ_DATA | FILE_EXECUTE)) != 0;
    File->WriteAccess = (Access & (FILE_WRITE_DATA | FILE_APPEND_DATA)) != 0;
    File->DeleteAccess = (Access & DELETE) != 0;
    File->SharedRead = (Sharing & FILE_SHARE_READ) != 0;
    File->SharedWrite = (Sharing & FILE_SHARE_WRITE) != 0;
    File->SharedDelete = (Sharing & FILE_SHARE_DELETE) != 0;
}

static BOOLEAN IopTakesPart(PFILE_OBJECT File)
{
    return (File->ReadAccess || File->WriteAccess || File->DeleteAccess) &&
           !IoIsFileObjectIgnoringSharing(File);
}

static VOID IopCountSharer(PFILE_OBJECT File, PSHARE_ACCESS All, LONG Change)
{
    if (IopTakesPart(File)) {
        All->OpenCount += Change;
        All->Readers += Change * File->ReadAccess;
        All->Writers += Change * File->WriteAccess;
        All->Deleters += Change * File->DeleteAccess;
        All->SharedRead += Change * File->SharedRead;
        All->SharedWrite += Change * File->SharedWrite;
        All->SharedDelete += Change * File->SharedDelete;
    }
}

VOID NTAPI IoUpdateShareAccess(PFILE_OBJECT File, PSHARE_ACCESS All)
{
    IopCountSharer(File, All, 1);
}

VOID NTAPI IoRemoveShareAccess(PFILE_OBJECT File, PSHARE_ACCESS All)
{
    IopCountSharer(File, All, -1);
}

VOID NTAPI IoSetShareAccess(ACCESS_MASK Access, ULONG Sharing, PFILE_OBJECT File, PSHARE_ACCESS All)
{
    *All = (SHARE_ACCESS){0};
    IopRecordAccess(File, Access, Sharing);
    IoUpdateShareAccess(File, All);
}

NTSTATUS NTAPI IoCheckShareAccess(ACCESS_MASK Access, ULONG Sharing, PFILE_OBJECT File,
                                  PSHARE_ACCESS All, BOOLEAN Update)
{
    IopRecordAccess(File, Access, Sharing);

    const BOOLEAN IsRefused = (File->ReadAccess && All->SharedRead < All->OpenCount) ||
                              (File->WriteAccess && All->SharedWrite < All->OpenCount) ||
                              (File->DeleteAccess && All->SharedDelete < All->OpenCount);
    const BOOLEAN Refuses = (All->Readers != 0 && !File->SharedRead) ||
                            (All->Writers != 0 && !File->SharedWrite) ||
                            (All->Deleters != 0 && !File->SharedDelete);

    if (IopTakesPart(File) && (IsRefused || Refuses)) {
        return STATUS_SHARING_VIOLATION;
    }
    if (Update) {
        IoUpdateShareAccess(File, All);
    }
    return STATUS_SUCCESS;
}
