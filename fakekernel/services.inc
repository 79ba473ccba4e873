/*
 * The system services, in the order of their numbers. Each is SERVICE(Name, argument names...), and
 * the kernel implements it as NtName. This one list makes the service table, the Zw exports and
 * ntdll's stubs. Define SERVICE before including it.
 */
#include "fakekernel/cm/services.inc"
#include "fakekernel/ex/services.inc"
#include "fakekernel/io/services.inc"
#include "fakekernel/kd/services.inc"
#include "fakekernel/ke/services.inc"
#include "fakekernel/mm/services.inc"
#include "fakekernel/ob/services.inc"
#include "fakekernel/ps/services.inc"
#include "fakekernel/se/services.inc"
#include "fakekernel/etw/services.inc"
SERVICE(OpenKeyTransacted, KeyHandle, DesiredAccess, ObjectAttributes, TransactionHandle)
#undef SERVICE
