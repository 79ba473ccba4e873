/* Starting the I/O manager. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/io/pnp.h"
#include "fakekernel/io/system.h"

VOID IoInitializeSystem(VOID)
{
    static UNICODE_STRING Null = RTL_CONSTANT_STRING(L"\\Driver\\Null");
    static UNICODE_STRING RamFs = RTL_CONSTANT_STRING(L"\\Driver\\RamFs");

    PnpInitialize();
    if (!NT_SUCCESS(IoCreateDriver(&Null, NullDriverEntry)) ||
        !NT_SUCCESS(IoCreateDriver(&RamFs, RamFsDriverEntry))) {
        KeBugCheck(IO1_INITIALIZATION_FAILED);
    }
}

/* Every Windows since Vista has WDM 6.0. */
BOOLEAN NTAPI IoIsWdmVersionAvailable(UCHAR Major, UCHAR Minor)
{
    return Major < WDM_MAJORVERSION || (Major == WDM_MAJORVERSION && Minor <= WDM_MINORVERSION);
}
