/* Compiled only: a dump's registers and times against mingw-w64's structures. */
#include <ntddk.h>

#include "sim/inspect/dump_format.h"

#define SAME_PLACE(ours, field, Field)                                                             \
    _Static_assert(offsetof(struct ours, field) == offsetof(CONTEXT, Field), #field)
#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)

#ifdef _WIN64
SAME_PLACE(dump_context_64, flags, ContextFlags);
SAME_PLACE(dump_context_64, cs, SegCs);
SAME_PLACE(dump_context_64, fs, SegFs);
SAME_PLACE(dump_context_64, ss, SegSs);
SAME_PLACE(dump_context_64, eflags, EFlags);
SAME_PLACE(dump_context_64, general[0], Rax);
SAME_PLACE(dump_context_64, general[4], Rsp);
SAME_PLACE(dump_context_64, general[15], R15);
SAME_PLACE(dump_context_64, rip, Rip);
SAME(DUMP_CONTEXT_FLAGS_64, CONTEXT_CONTROL | CONTEXT_INTEGER | CONTEXT_SEGMENTS);
SAME(DUMP_SHARED_DATA_64, KI_USER_SHARED_DATA);
#else
SAME_PLACE(dump_context_32, gs, SegGs);
SAME_PLACE(dump_context_32, ds, SegDs);
SAME_PLACE(dump_context_32, edi, Edi);
SAME_PLACE(dump_context_32, ebx, Ebx);
SAME_PLACE(dump_context_32, eax, Eax);
SAME_PLACE(dump_context_32, eip, Eip);
SAME_PLACE(dump_context_32, eflags, EFlags);
SAME_PLACE(dump_context_32, ss, SegSs);
SAME(DUMP_CONTEXT_FLAGS_32, CONTEXT_CONTROL | CONTEXT_INTEGER | CONTEXT_SEGMENTS);
SAME(DUMP_SHARED_DATA_32, KI_USER_SHARED_DATA);
#endif

SAME(DUMP_SHARED_UP_TIME, offsetof(KUSER_SHARED_DATA, InterruptTime));
SAME(DUMP_SHARED_SYSTEM_TIME, offsetof(KUSER_SHARED_DATA, SystemTime));
