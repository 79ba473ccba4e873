/* What this folder exports, from the kernel and from ntdll.dll. */
#include "fakekernel/arch/pc/rtl/exports.inc"

__C_specific_handler
__chkstk
_local_unwind
RtlLookupFunctionEntry
RtlRestoreContext
RtlUnwindEx
RtlVirtualUnwind
