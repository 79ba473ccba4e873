/* Starting the I/O manager. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/io/pnp.h"
#include "fakekernel/io/system.h"
#include "fakekernel/ipt/ipt.h"

VOID IoInitializeSystem(VOID)
{
    static struct {
        UNICODE_STRING Name;
        PDRIVER_INITIALIZE Entry;
    } Drivers[] = {
        {RTL_CONSTANT_STRING(L"\\Driver\\Null"), NullDriverEntry},
        {RTL_CONSTANT_STRING(L"\\Driver\\RamFs"), RamFsDriverEntry},
        {RTL_CONSTANT_STRING(L"\\Driver\\Ipt"), IptDriverEntry},
        {RTL_CONSTANT_STRING(L"\\Driver\\Udp"), UdpDriverEntry},
        {RTL_CONSTANT_STRING(L"\\Driver\\Socket"), SocketDriverEntry},
    };

    PnpInitialize();
    IopInitializeFileSystems();
    for (SIZE_T Index = 0; Index < COUNT_OF(Drivers); Index++) {
        if (!NT_SUCCESS(IoCreateDriver(&Drivers[Index].Name, Drivers[Index].Entry))) {
            KeBugCheck(IO1_INITIALIZATION_FAILED);
        }
    }
}

/* Every Windows since Vista has WDM 6.0. */
BOOLEAN NTAPI IoIsWdmVersionAvailable(UCHAR Major, UCHAR Minor)
{
    return Major < WDM_MAJORVERSION || (Major == WDM_MAJORVERSION && Minor <= WDM_MINORVERSION);
}
