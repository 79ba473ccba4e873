/* NT's public types, from mingw-w64's DDK, and what every part of the kernel uses. */
#pragma once

#include <ntifs.h>

#include <stdatomic.h>

#include "cores/base/bytes.h"

/* Visits each `Type` on a list. The body must not remove the entry and go on. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these declare a variable. */
#define FOR_EACH_ENTRY(Type, Name, Head, Link)                                                     \
    for (Type *Name = CONTAINING_RECORD((Head)->Flink, Type, Link); &(Name)->Link != (Head);       \
         (Name) = CONTAINING_RECORD((Name)->Link.Flink, Type, Link))

/* NOLINTEND(bugprone-macro-parentheses) */

#define STATIC_LIST(Name) LIST_ENTRY Name = {&(Name), &(Name)}

/*
 * A __try catches only what happens in a call. So code that touches a caller's memory goes in a
 * function with this mark, which the compiler neither inlines nor takes to be free of exceptions.
 */
#define MAY_FAULT __attribute__((noinline, optnone))

/* What the DDK headers lack. */
#define RTL_CONST_CAST(Type) (Type)
LOGICAL NTAPI KeIsExecutingDpc(VOID);

#define DRIVER_VERIFIER_DETECTED_VIOLATION         0xc4U
#define TIMER_OR_DPC_INVALID                       0xc7U
#define DRIVER_PAGE_FAULT_IN_FREED_SPECIAL_POOL    0xd5U
#define DRIVER_PAGE_FAULT_BEYOND_END_OF_ALLOCATION 0xd6U
#define KERNEL_SECURITY_CHECK_FAILURE              0x139U

/* The first parameter of DRIVER_VERIFIER_DETECTED_VIOLATION. */
enum {
    VerifierPagedAllocationIrql = 0x01,
    VerifierNonPagedAllocationIrql = 0x02,
    VerifierPagedFreeIrql = 0x11,
    VerifierNonPagedFreeIrql = 0x12,
    VerifierRaiseIrql = 0x30,
    VerifierLowerIrql = 0x31,
    VerifierReleaseSpinLockIrql = 0x32,
    VerifierFastMutexIrql = 0x33,
    VerifierWaitIrql = 0x3b,
    VerifierAcquireAtDpcLevelIrql = 0x40,
    VerifierReleaseFromDpcLevelIrql = 0x41,
    VerifierAcquireSpinLockIrql = 0x42,
    VerifierSetEventIrql = 0x80,
};

/* The Windows release that the kernel claims to be. */
enum {
    NtMajorVersion = 10,
    NtMinorVersion = 0,
    NtBuild = 19041,
};

#define POOL_TAG(Text) ((ULONG)(Text)[0] | (Text)[1] << 8 | (Text)[2] << 16 | (Text)[3] << 24)
