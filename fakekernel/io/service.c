/* Drivers as services in the registry. */
#include "fakekernel/io/service.h"

#include "fakekernel/io/device.h"

NTSTATUS IopRegisterService(PCUNICODE_STRING Service, PCUNICODE_STRING Image, PUNICODE_STRING Path)
{
    static const UNICODE_STRING Services =
        RTL_CONSTANT_STRING(L"\\REGISTRY\\MACHINE\\SYSTEM\\ControlSet001\\Services\\");

    return ObJoinNames(Path, &Services, Service);
}
