/* Names that let the hook's assembly serve both x86 and x64. */
#include "cores/base/asm.inc"
#include "cores/ports/nt/breakpoint.h"

#ifdef _WIN64
#define W              8
#define WORD           qword ptr
#define NAME(name)     name
#define GLOBAL(name)   rip + name
#define POINTER        .quad
#define IRET           iretq
#define POPF           popfq
#define R(name)        r##name
#define FIRST_ARGUMENT rcx
#else
#define W              4
#define WORD           dword ptr
#define NAME(name)     _##name
#define GLOBAL(name)   _##name
#define POINTER        .long
#define IRET           iretd
#define POPF           popfd
#define R(name)        e##name
#define FIRST_ARGUMENT [esp + 4]
#endif
