#include "fakekernel/ke/ke.h"

__attribute__((weak)) VOID KiDispatchUserException(PEXCEPTION_RECORD Record)
{
}

__attribute__((weak)) VOID KiPrepareUserReturn(VOID)
{
}

__attribute__((weak)) VOID KiCheckServiceReturn(const VOID *Service)
{
}
