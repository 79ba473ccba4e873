/* The part of _except_handler4 that lies in each module, for the frames that LLVM lays out. */
#include <ntddk.h>

ULONG __security_cookie = 0xbb40e64e;

NTSYSAPI int _except_handler4_common(ULONG *cookie, void(FASTCALL *check)(ULONG), void *record,
                                     void *frame, void *context, void *dispatcher);

/* LLVM counts a cookie's place from the real ebp, and Microsoft from the registration's end. */
static void FASTCALL accept_any(ULONG cookie)
{
}

int _except_handler4(void *record, void *frame, void *context, void *dispatcher)
{
    return _except_handler4_common(&__security_cookie, accept_any, record, frame, context,
                                   dispatcher);
}
