/* The version checks by NTDDI number. The DDK makes macros of their public names. */
#include "fakekernel/nt.h"

_Static_assert(NtBuild == 19041, "the build whose NTDDI number this is");
#define OWN_NTDDI_VERSION NTDDI_WIN10_VB

/* A number that names a service pack is for the other routine. */
BOOLEAN NTAPI RtlpIsNtDdiVersionAvailable(ULONG Version)
{
    return SPVER(Version) == 0 && Version <= OWN_NTDDI_VERSION;
}

/* True only for this very release, which has no service pack. */
BOOLEAN NTAPI RtlpIsServicePackVersionInstalled(ULONG Version)
{
    return Version == OSVER(OWN_NTDDI_VERSION);
}
