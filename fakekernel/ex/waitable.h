/* What events, semaphores, mutants and timers have in common. */
#pragma once

#include "fakekernel/ex/ex.h"

/* Every one of the types has its right to query here. All but mutants have a right to modify. */
#define EX_QUERY_STATE  0x1
#define EX_MODIFY_STATE 0x2

#define EX_ALL_ACCESS(Modify) (STANDARD_RIGHTS_REQUIRED | SYNCHRONIZE | EX_QUERY_STATE | (Modify))
#define EX_WAITABLE_TYPE(TypeName, Modify, ...)                                                    \
    {.Name = (TypeName),                                                                           \
     .Mapping = {STANDARD_RIGHTS_READ | EX_QUERY_STATE, STANDARD_RIGHTS_WRITE | (Modify),          \
                 STANDARD_RIGHTS_EXECUTE | SYNCHRONIZE, EX_ALL_ACCESS(Modify)},                    \
     .ValidAccess = EX_ALL_ACCESS(Modify),                                                         \
     .IsWaitable = TRUE,                                                                           \
     __VA_ARGS__}

/* The body of a service that changes an object, and tells its caller the state before. */
NTSTATUS ExpChangeState(HANDLE Handle, POBJECT_TYPE Type,
                        NTSTATUS (*Change)(PVOID Object, LONG Argument, PLONG Previous),
                        LONG Argument, PLONG Previous);

/*
 * The body of a service whose only class is 0. `Describe` writes up to 16 bytes, and says how many.
 */
NTSTATUS ExpQueryState(HANDLE Handle, POBJECT_TYPE Type,
                       ULONG (*Describe)(PVOID Object, PVOID Information), ULONG Class,
                       PVOID Buffer, ULONG Size, PULONG Needed);

NTSTATUS NTAPI NtSetEvent(HANDLE Handle, PLONG Previous);
