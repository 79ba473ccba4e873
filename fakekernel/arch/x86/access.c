/* Reading and writing I/O ports and device registers, which x64 drivers do inline. */
#include "fakekernel/nt.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `Type` is a type. */
#define DEFINE_ACCESSORS(Type, In, Out)                                                            \
    Type NTAPI READ_PORT_##Type(Type *Port)                                                        \
    {                                                                                              \
        return (Type)In((USHORT)(ULONG_PTR)Port);                                                  \
    }                                                                                              \
                                                                                                   \
    VOID NTAPI WRITE_PORT_##Type(Type *Port, Type Value)                                           \
    {                                                                                              \
        Out((USHORT)(ULONG_PTR)Port, Value);                                                       \
    }                                                                                              \
                                                                                                   \
    Type NTAPI READ_REGISTER_##Type(Type *Register)                                                \
    {                                                                                              \
        return *(volatile Type *)Register;                                                         \
    }                                                                                              \
                                                                                                   \
    VOID NTAPI WRITE_REGISTER_##Type(Type *Register, Type Value)                                   \
    {                                                                                              \
        *(volatile Type *)Register = Value;                                                        \
        atomic_thread_fence(memory_order_seq_cst);                                                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_ACCESSORS(UCHAR, __inbyte, __outbyte)
DEFINE_ACCESSORS(USHORT, __inword, __outword)
DEFINE_ACCESSORS(ULONG, __indword, __outdword)
