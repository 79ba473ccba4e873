/* Security, as the rest of the kernel uses it. */
#pragma once

#include "fakekernel/nt.h"

#undef PsDereferenceImpersonationToken /* It is a function, as the DDK also says. */

VOID SeInitialize(VOID);

/* Gives a process an administrator's token, which the process holds one reference to. */
NTSTATUS SeCreateProcessToken(PEPROCESS Process);

/*
 * A checked, self-relative copy in pool. For KernelMode without `Force`, it is the descriptor
 * itself.
 */
NTSTATUS NTAPI SeCaptureSecurityDescriptor(PSECURITY_DESCRIPTOR Descriptor, KPROCESSOR_MODE Mode,
                                           POOL_TYPE PoolType, BOOLEAN Force,
                                           PSECURITY_DESCRIPTOR *Captured);

VOID NTAPI SeCaptureSubjectContextEx(PETHREAD Thread, PEPROCESS Process,
                                     PSECURITY_SUBJECT_CONTEXT Subject);

/* What stands for the descriptor of an object that was given none. It allows everything. */
extern const SECURITY_DESCRIPTOR SeOpenDescriptor;
