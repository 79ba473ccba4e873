/* What this folder exports, from the kernel and from ntdll.dll. */
#include "fakekernel/arch/pc/rtl/exports.inc"

_abnormal_termination = RtlpAbnormalTermination
_except_handler3
_except_handler4
_except_handler4_common
_global_unwind2
_local_unwind2
_local_unwind4

_alldiv
_alldvrm
_allmul
_allrem
_allshl
_allshr
_aulldiv
_aulldvrm
_aullrem
_aullshr

_chkstk
_alloca_probe = _chkstk
_alloca_probe_8 = _alloca_probe_16
_alloca_probe_16
