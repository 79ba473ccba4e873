/* What filters ask about a file object. There are no paging files, oplocks or transactions. */
#include "fakekernel/io/file.h"

BOOLEAN NTAPI IoIsFileObjectIgnoringSharing(PFILE_OBJECT File)
{
    const IOP_FILE_EXTRAS *Extras = File->FileObjectExtension;

    return Extras && Extras->IgnoresSharing;
}

BOOLEAN NTAPI IoIsFileOriginRemote(PFILE_OBJECT File)
{
    return (File->Flags & FO_REMOTE_ORIGIN) != 0;
}

LOGICAL NTAPI FsRtlIsPagingFile(PFILE_OBJECT File)
{
    return FALSE;
}

PTXN_PARAMETER_BLOCK NTAPI IoGetTransactionParameterBlock(PFILE_OBJECT File)
{
    return NULL;
}

PVOID NTAPI IoGetOplockKeyContextEx(PFILE_OBJECT File)
{
    return NULL;
}
