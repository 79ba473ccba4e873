/* NT's APC routines, which the DDK headers lack. Include the DDK first. */
#pragma once

NTSYSAPI VOID NTAPI KeInitializeApc(PKAPC Apc, PKTHREAD Thread, ULONG Environment,
                                    PKKERNEL_ROUTINE KernelRoutine,
                                    PKRUNDOWN_ROUTINE RundownRoutine,
                                    PKNORMAL_ROUTINE NormalRoutine, KPROCESSOR_MODE Mode,
                                    PVOID Context);
NTSYSAPI BOOLEAN NTAPI KeInsertQueueApc(PKAPC Apc, PVOID Argument1, PVOID Argument2,
                                        KPRIORITY Increment);
