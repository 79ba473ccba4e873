/* The kernel's side of arch/rtl.h. */
#include "fakekernel/mm/mm.h"

const struct pe_image *RtlpImageAt(const VOID *Address, PUCHAR *Base)
{
    const MM_IMAGE *Image = MmFindImage(Address);

    if (!Image) {
        return NULL;
    }
    *Base = Image->Base;
    return &Image->Pe;
}

BOOLEAN RtlpIsReadable(const VOID *Address)
{
    return (ULONG_PTR)Address >= ARCH_SYSTEM_RANGE && MmIsAddressReadable(Address);
}

VOID RtlpGetStackLimits(PULONG_PTR Low, PULONG_PTR High)
{
    IoGetStackLimits(Low, High);
}

VOID RtlpDispatchOrDie(PEXCEPTION_RECORD Record, PCONTEXT Context)
{
    KiDispatchException(Record, Context);
}

VOID NTAPI ExRaiseStatus(NTSTATUS Status)
{
    RtlRaiseStatus(Status);
}
