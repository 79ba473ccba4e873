/* Starting the I/O manager. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/io/pnp.h"
#include "fakekernel/io/system.h"
#include "fakekernel/ipt/ipt.h"

VOID IoInitializeSystem(VOID)
{
    static UNICODE_STRING Null = RTL_CONSTANT_STRING(L"\\Driver\\Null");
    static UNICODE_STRING RamFs = RTL_CONSTANT_STRING(L"\\Driver\\RamFs");
    static UNICODE_STRING Ipt = RTL_CONSTANT_STRING(L"\\Driver\\Ipt");

    PnpInitialize();
    if (!NT_SUCCESS(IoCreateDriver(&Null, NullDriverEntry)) ||
        !NT_SUCCESS(IoCreateDriver(&RamFs, RamFsDriverEntry)) ||
        !NT_SUCCESS(IoCreateDriver(&Ipt, IptDriverEntry))) {
        KeBugCheck(IO1_INITIALIZATION_FAILED);
    }
}

/* Every Windows since Vista has WDM 6.0. */
BOOLEAN NTAPI IoIsWdmVersionAvailable(UCHAR Major, UCHAR Minor)
{
    return Major < WDM_MAJORVERSION || (Major == WDM_MAJORVERSION && Minor <= WDM_MINORVERSION);
}
