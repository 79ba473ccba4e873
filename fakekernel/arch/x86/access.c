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
    }                                                                                              \
                                                                                                   \
    VOID NTAPI READ_PORT_BUFFER_##Type(Type *Port, Type *Buffer, ULONG Count)                      \
    {                                                                                              \
        for (ULONG Index = 0; Index < Count; Index++) {                                            \
            Buffer[Index] = READ_PORT_##Type(Port);                                                \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    VOID NTAPI WRITE_PORT_BUFFER_##Type(Type *Port, Type *Buffer, ULONG Count)                     \
    {                                                                                              \
        for (ULONG Index = 0; Index < Count; Index++) {                                            \
            WRITE_PORT_##Type(Port, Buffer[Index]);                                                \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    VOID NTAPI READ_REGISTER_BUFFER_##Type(Type *Registers, Type *Buffer, ULONG Count)             \
    {                                                                                              \
        for (ULONG Index = 0; Index < Count; Index++) {                                            \
            Buffer[Index] = READ_REGISTER_##Type(&Registers[Index]);                               \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    VOID NTAPI WRITE_REGISTER_BUFFER_##Type(Type *Registers, Type *Buffer, ULONG Count)            \
    {                                                                                              \
        for (ULONG Index = 0; Index < Count; Index++) {                                            \
            WRITE_REGISTER_##Type(&Registers[Index], Buffer[Index]);                               \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_ACCESSORS(UCHAR, __inbyte, __outbyte)
DEFINE_ACCESSORS(USHORT, __inword, __outword)
DEFINE_ACCESSORS(ULONG, __indword, __outdword)
