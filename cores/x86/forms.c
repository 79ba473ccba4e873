#include "cores/x86/actions/action.h"
#include "cores/x86/form.h"

/* `code` is the bytes up to the opcode, as the SDM writes them: 0x660f6f is 66 0F 6F. */
#define MAP_OF(code)                                                                               \
    (((code) & 0xffff00) == 0x0f3800 ? X86_MAP_0F38                                                \
     : ((code) & 0xff00) == 0x0f00   ? X86_MAP_0F                                                  \
                                     : X86_MAP_PRIMARY)
#define PREFIX_OF(code) ((code) >> (8 * (MAP_OF(code) + 1)))

#define ROW(name, code, count, digit, traits, lane, action, ...)                                   \
    {                                                                                              \
        name, PREFIX_OF(code), MAP_OF(code), (code) & 0xff, count, digit, traits, lane, action,    \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* Each of these goes on with the action and its operands. */
#define BARE(name, code, traits, ...)    ROW(name, code, 1, X86_ANY_DIGIT, traits, 0, __VA_ARGS__)
#define PLUS_R(name, code, traits, ...)  ROW(name, code, 8, X86_ANY_DIGIT, traits, 0, __VA_ARGS__)
#define PLUS_CC(name, code, traits, ...) ROW(name, code, 16, X86_ANY_DIGIT, traits, 0, __VA_ARGS__)
#define SLASH_R(name, code, traits, ...) BARE(name, code, X86_MODRM | (traits), __VA_ARGS__)
#define SLASH(name, code, digit, traits, ...)                                                      \
    ROW(name, code, 1, digit, X86_MODRM | (traits), 0, __VA_ARGS__)

enum {
    BYTE = X86_BYTE,
    LOCK = X86_LOCKABLE,
    MEMORY = X86_ONLY_MEMORY,
    REGISTER = X86_ONLY_REGISTER,
    STACK = X86_STACK,
    BRANCH = X86_BRANCH | X86_STACK,
    SSE = X86_XMM | X86_PREFIXED,
    ALIGNED = SSE | X86_ALIGNED,
};

/* clang-format off */
#define ARITHMETIC(name, digit, lock, action) \
    SLASH_R(name " r/m8, r8",   8 * (digit) + 0, BYTE | (lock), action, X86_RM, X86_REG), \
    SLASH_R(name " r/m, r",     8 * (digit) + 1, lock,          action, X86_RM, X86_REG), \
    SLASH_R(name " r8, r/m8",   8 * (digit) + 2, BYTE,          action, X86_REG, X86_RM), \
    SLASH_R(name " r, r/m",     8 * (digit) + 3, 0,             action, X86_REG, X86_RM), \
    BARE(   name " al, imm8",   8 * (digit) + 4, BYTE,          action, X86_ACC, X86_IMM), \
    BARE(   name " acc, imm",   8 * (digit) + 5, 0,             action, X86_ACC, X86_IMM), \
    SLASH(  name " r/m8, imm8", 0x80, digit,     BYTE | (lock), action, X86_RM, X86_IMM), \
    SLASH(  name " r/m, imm",   0x81, digit,     lock,          action, X86_RM, X86_IMM), \
    SLASH(  name " r/m, imm8",  0x83, digit,     lock,          action, X86_RM, X86_IMM)

#define UNARY(name, code, digit, lock, action) \
    SLASH(name " r/m8", code,       digit, BYTE | (lock), action, X86_RM), \
    SLASH(name " r/m",  (code) + 1, digit, lock,          action, X86_RM)

#define SHIFT(name, digit, action) \
    SLASH(name " r/m8, imm8", 0xc0, digit, BYTE, action, X86_RM, X86_IMM), \
    SLASH(name " r/m, imm8",  0xc1, digit, 0,    action, X86_RM, X86_IMM), \
    SLASH(name " r/m8, 1",    0xd0, digit, BYTE, action, X86_RM, X86_ONE), \
    SLASH(name " r/m, 1",     0xd1, digit, 0,    action, X86_RM, X86_ONE), \
    SLASH(name " r/m8, cl",   0xd2, digit, BYTE, action, X86_RM, X86_CL), \
    SLASH(name " r/m, cl",    0xd3, digit, 0,    action, X86_RM, X86_CL)

#define DOUBLE_SHIFT(name, code, action) \
    SLASH_R(name " r/m, r, imm8", code,       0, action, X86_RM, X86_IMM, X86_REG), \
    SLASH_R(name " r/m, r, cl",   (code) + 1, 0, action, X86_RM, X86_CL, X86_REG)

#define BIT_TEST(name, code, digit, lock, action) \
    SLASH_R(name " r/m, r",    code,          lock, action, X86_RM, X86_REG), \
    SLASH(  name " r/m, imm8", 0x0fba, digit, lock, action, X86_RM, X86_IMM)

#define EXCHANGE(name, code, action) \
    SLASH_R(name " r/m8, r8", code,       BYTE | LOCK, action, X86_RM, X86_REG), \
    SLASH_R(name " r/m, r",   (code) + 1, LOCK,        action, X86_RM, X86_REG)

#define STRING(name, code, ...) \
    BARE(name "b", code,       X86_STRING | BYTE, __VA_ARGS__), \
    BARE(name,     (code) + 1, X86_STRING,        __VA_ARGS__)

#define VECTOR_MOVE(name, load, store, traits, memory, part, other) \
    SLASH_R(name " xmm, " memory,    load,  traits, X86_VECTOR_MOVE, part, other), \
    SLASH_R(name " " memory ", xmm", store, traits, X86_VECTOR_MOVE, other, part)

/* A load from memory clears the rest of the register, and a move between registers keeps it. */
#define SCALAR_MOVE(name, load, memory, part, other) \
    SLASH_R(name " xmm, " memory,        load,       SSE | MEMORY,   X86_VECTOR_MOVE, X86_XREG, other), \
    SLASH_R(name " xmm, xmm",            load,       SSE | REGISTER, X86_VECTOR_MOVE, part, other), \
    SLASH_R(name " xmm/" memory ", xmm", (load) + 1, SSE,            X86_VECTOR_MOVE, other, part)

#define LANES(name, code, lane, action) \
    ROW(name " xmm, xmm/m128", code, 1, X86_ANY_DIGIT, X86_MODRM | ALIGNED, lane, action, X86_XREG, X86_XRM)

#define SHUFFLE(name, code, action) \
    ROW(name " xmm, xmm/m128, imm8", code, 1, X86_ANY_DIGIT, X86_MODRM | ALIGNED, 4, action, X86_XREG, X86_XRM)

#define BYTE_SHIFT(name, digit, action) \
    ROW(name " xmm, imm8", 0x660f73, 1, digit, X86_MODRM | SSE | REGISTER, 1, action, X86_XRM, X86_XRM)

/* The first row that matches an instruction is its form. */
const struct x86_form x86_forms[] = {
    SLASH_R("mov r/m8, r8",      0x88,     BYTE,        X86_MOV, X86_RM, X86_REG),
    SLASH_R("mov r/m, r",        0x89,     0,           X86_MOV, X86_RM, X86_REG),
    SLASH_R("mov r8, r/m8",      0x8a,     BYTE,        X86_MOV, X86_REG, X86_RM),
    SLASH_R("mov r, r/m",        0x8b,     0,           X86_MOV, X86_REG, X86_RM),
    BARE(   "mov al, moffs8",    0xa0,     BYTE,        X86_MOV, X86_ACC, X86_MOFFS),
    BARE(   "mov acc, moffs",    0xa1,     0,           X86_MOV, X86_ACC, X86_MOFFS),
    BARE(   "mov moffs8, al",    0xa2,     BYTE,        X86_MOV, X86_MOFFS, X86_ACC),
    BARE(   "mov moffs, acc",    0xa3,     0,           X86_MOV, X86_MOFFS, X86_ACC),
    PLUS_R( "mov r8, imm8",      0xb0,     BYTE,        X86_MOV, X86_OPCODE_REG, X86_IMM),
    PLUS_R( "mov r, imm",        0xb8,     0,           X86_MOV, X86_OPCODE_REG, X86_IMM),
    SLASH(  "mov r/m8, imm8",    0xc6, 0,  BYTE,        X86_MOV, X86_RM, X86_IMM),
    SLASH(  "mov r/m, imm",      0xc7, 0,  0,           X86_MOV, X86_RM, X86_IMM),
    SLASH_R("movzx r, r/m8",     0x0fb6,   0,           X86_MOV, X86_REG, X86_RM8),
    SLASH_R("movzx r, r/m16",    0x0fb7,   0,           X86_MOV, X86_REG, X86_RM16),
    SLASH_R("movsx r, r/m8",     0x0fbe,   0,           X86_MOVSX, X86_REG, X86_RM8),
    SLASH_R("movsx r, r/m16",    0x0fbf,   0,           X86_MOVSX, X86_REG, X86_RM16),
    SLASH_R("movsxd r, r/m32",   0x63,     X86_ONLY_64, X86_MOVSX, X86_REG, X86_RM32),
    SLASH_R("movnti m, r",       0x0fc3,   MEMORY | X86_PREFIXED, X86_MOV, X86_RM, X86_REG),
    SLASH_R("crc32 r, r/m8",     0xf20f38f0, BYTE,      X86_CRC32, X86_REG32, X86_RM),
    SLASH_R("crc32 r, r/m",      0xf20f38f1, 0,         X86_CRC32, X86_REG32, X86_RM),
    SLASH_R("movbe r, m",        0x0f38f0, MEMORY,      X86_MOVBE, X86_REG, X86_RM),
    SLASH_R("movbe m, r",        0x0f38f1, MEMORY,      X86_MOVBE, X86_RM, X86_REG),
    PLUS_R( "bswap r",           0x0fc8,   0,           X86_BSWAP, X86_OPCODE_REG, X86_OPCODE_REG),
    SLASH_R("lea r, m",          0x8d,     MEMORY,      X86_LEA, X86_REG, X86_RM),
    PLUS_CC("cmovcc r, r/m",     0x0f40,   X86_MODRM,   X86_CMOV, X86_REG, X86_RM),
    PLUS_CC("setcc r/m8",        0x0f90,   X86_MODRM | BYTE, X86_SET, X86_RM),
    BARE(   "cbw/cwde/cdqe",     0x98,     0,           X86_CBW),
    BARE(   "cwd/cdq/cqo",       0x99,     0,           X86_CWD),

    PLUS_R( "push r",            0x50,     STACK,       X86_PUSH, X86_OPCODE_REG),
    BARE(   "push imm",          0x68,     STACK,       X86_PUSH, X86_IMM),
    BARE(   "push imm8",         0x6a,     STACK,       X86_PUSH, X86_IMM),
    SLASH(  "push r/m",          0xff, 6,  STACK,       X86_PUSH, X86_RM),
    BARE(   "pushf",             0x9c,     STACK,       X86_PUSHF),
    PLUS_R( "pop r",             0x58,     STACK,       X86_POP, X86_OPCODE_REG),
    SLASH(  "pop r/m",           0x8f, 0,  STACK,       X86_POP, X86_RM),
    BARE(   "leave",             0xc9,     STACK,       X86_LEAVE),

    BARE(   "jmp rel8",          0xeb,     BRANCH,      X86_JMP, X86_REL),
    BARE(   "jmp rel",           0xe9,     BRANCH,      X86_JMP, X86_REL),
    SLASH(  "jmp r/m",           0xff, 4,  BRANCH,      X86_JMP, X86_RM),
    PLUS_CC("jcc rel8",          0x70,     BRANCH,      X86_JCC, X86_REL),
    PLUS_CC("jcc rel",           0x0f80,   BRANCH,      X86_JCC, X86_REL),
    BARE(   "loopne rel8",       0xe0,     BRANCH,      X86_LOOPNE, X86_REL),
    BARE(   "loope rel8",        0xe1,     BRANCH,      X86_LOOPE, X86_REL),
    BARE(   "loop rel8",         0xe2,     BRANCH,      X86_LOOP, X86_REL),
    BARE(   "jcxz rel8",         0xe3,     BRANCH,      X86_JCXZ, X86_REL),
    BARE(   "call rel",          0xe8,     BRANCH,      X86_CALL, X86_REL),
    SLASH(  "call r/m",          0xff, 2,  BRANCH,      X86_CALL, X86_RM),
    BARE(   "ret imm16",         0xc2,     BRANCH,      X86_RET, X86_IMM),
    BARE(   "ret",               0xc3,     BRANCH,      X86_RET, X86_IMM),

    ARITHMETIC("add", 0, LOCK, X86_ADD),
    ARITHMETIC("or",  1, LOCK, X86_OR),
    ARITHMETIC("adc", 2, LOCK, X86_ADC),
    ARITHMETIC("sbb", 3, LOCK, X86_SBB),
    ARITHMETIC("and", 4, LOCK, X86_AND),
    ARITHMETIC("sub", 5, LOCK, X86_SUB),
    ARITHMETIC("xor", 6, LOCK, X86_XOR),
    ARITHMETIC("cmp", 7, 0,    X86_CMP),
    SLASH_R("test r/m8, r8",     0x84,     BYTE,        X86_TEST, X86_RM, X86_REG),
    SLASH_R("test r/m, r",       0x85,     0,           X86_TEST, X86_RM, X86_REG),
    BARE(   "test al, imm8",     0xa8,     BYTE,        X86_TEST, X86_ACC, X86_IMM),
    BARE(   "test acc, imm",     0xa9,     0,           X86_TEST, X86_ACC, X86_IMM),
    SLASH(  "test r/m8, imm8",   0xf6, 0,  BYTE,        X86_TEST, X86_RM, X86_IMM),
    SLASH(  "test r/m, imm",     0xf7, 0,  0,           X86_TEST, X86_RM, X86_IMM),
    PLUS_R( "inc r",             0x40,     X86_ONLY_32, X86_INC, X86_OPCODE_REG),
    PLUS_R( "dec r",             0x48,     X86_ONLY_32, X86_DEC, X86_OPCODE_REG),
    UNARY("inc",  0xfe, 0, LOCK, X86_INC),
    UNARY("dec",  0xfe, 1, LOCK, X86_DEC),
    UNARY("not",  0xf6, 2, LOCK, X86_NOT),
    UNARY("neg",  0xf6, 3, LOCK, X86_NEG),
    UNARY("mul",  0xf6, 4, 0,    X86_MUL),
    UNARY("imul", 0xf6, 5, 0,    X86_IMUL_WIDE),
    UNARY("div",  0xf6, 6, 0,    X86_DIV),
    UNARY("idiv", 0xf6, 7, 0,    X86_IDIV),
    SLASH_R("imul r, r/m",       0x0faf,   0,           X86_IMUL, X86_REG, X86_RM, X86_REG),
    SLASH_R("imul r, r/m, imm",  0x69,     0,           X86_IMUL, X86_REG, X86_RM, X86_IMM),
    SLASH_R("imul r, r/m, imm8", 0x6b,     0,           X86_IMUL, X86_REG, X86_RM, X86_IMM),

    SHIFT("rol", 0, X86_ROL),
    SHIFT("ror", 1, X86_ROR),
    SHIFT("rcl", 2, X86_RCL),
    SHIFT("rcr", 3, X86_RCR),
    SHIFT("shl", 4, X86_SHL),
    SHIFT("shr", 5, X86_SHR),
    SHIFT("sar", 7, X86_SAR),
    DOUBLE_SHIFT("shld", 0x0fa4, X86_SHLD),
    DOUBLE_SHIFT("shrd", 0x0fac, X86_SHRD),

    BIT_TEST("bt",  0x0fa3, 4, 0,    X86_BT),
    BIT_TEST("bts", 0x0fab, 5, LOCK, X86_BTS),
    BIT_TEST("btr", 0x0fb3, 6, LOCK, X86_BTR),
    BIT_TEST("btc", 0x0fbb, 7, LOCK, X86_BTC),
    SLASH_R("popcnt r, r/m",     0xf30fb8, 0,           X86_POPCNT, X86_REG, X86_RM),
    SLASH_R("tzcnt r, r/m",      0xf30fbc, 0,           X86_TZCNT, X86_REG, X86_RM),
    SLASH_R("lzcnt r, r/m",      0xf30fbd, 0,           X86_LZCNT, X86_REG, X86_RM),
    SLASH_R("bsf r, r/m",        0x0fbc,   0,           X86_BSF, X86_REG, X86_RM),
    SLASH_R("bsr r, r/m",        0x0fbd,   0,           X86_BSR, X86_REG, X86_RM),

    BARE(   "pause",             0xf390,   0,           X86_NOP),
    BARE(   "nop",               0x90,     0,           X86_NOP),
    SLASH_R("nop r/m",           0x0f1f,   0,           X86_NOP),
    SLASH(  "endbr",             0xf30f1e, 7, REGISTER, X86_NOP),
    SLASH(  "prefetchnta m",     0x0f18, 0, MEMORY,     X86_NOP),
    SLASH(  "prefetcht0 m",      0x0f18, 1, MEMORY,     X86_NOP),
    SLASH(  "prefetcht1 m",      0x0f18, 2, MEMORY,     X86_NOP),
    SLASH(  "prefetcht2 m",      0x0f18, 3, MEMORY,     X86_NOP),
    SLASH(  "prefetch m",        0x0f0d, 0, MEMORY,     X86_NOP),
    SLASH(  "prefetchw m",       0x0f0d, 1, MEMORY,     X86_NOP),
    SLASH(  "lfence",            0x0fae, 5, REGISTER | X86_PREFIXED, X86_FENCE),
    SLASH(  "mfence",            0x0fae, 6, REGISTER | X86_PREFIXED, X86_FENCE),
    SLASH(  "sfence",            0x0fae, 7, REGISTER | X86_PREFIXED, X86_FENCE),
    BARE(   "sahf",              0x9e,     0,           X86_SAHF),
    BARE(   "lahf",              0x9f,     0,           X86_LAHF),
    BARE(   "cmc",               0xf5,     0,           X86_CMC),
    BARE(   "clc",               0xf8,     0,           X86_CLC),
    BARE(   "stc",               0xf9,     0,           X86_STC),
    BARE(   "cld",               0xfc,     0,           X86_CLD),
    BARE(   "std",               0xfd,     0,           X86_STD),

    PLUS_R( "xchg r, acc",       0x90,     0,           X86_XCHG, X86_OPCODE_REG, X86_ACC),
    EXCHANGE("xchg",    0x86,   X86_XCHG),
    EXCHANGE("xadd",    0x0fc0, X86_XADD),
    EXCHANGE("cmpxchg", 0x0fb0, X86_CMPXCHG),
    SLASH(  "cmpxchg8b/16b m",   0x0fc7, 1, MEMORY | LOCK | X86_PREFIXED, X86_CMPXCHG_PAIR, X86_RM),

    STRING("movs", 0xa4, X86_MOV, X86_AT_DI, X86_AT_SI),
    STRING("cmps", 0xa6, X86_CMP, X86_AT_SI, X86_AT_DI),
    STRING("stos", 0xaa, X86_MOV, X86_AT_DI, X86_ACC),
    STRING("lods", 0xac, X86_MOV, X86_ACC, X86_AT_SI),
    STRING("scas", 0xae, X86_CMP, X86_ACC, X86_AT_DI),

    VECTOR_MOVE("movups", 0x0f10,   0x0f11,   SSE,          "xmm/m128", X86_XREG, X86_XRM),
    VECTOR_MOVE("movupd", 0x660f10, 0x660f11, SSE,          "xmm/m128", X86_XREG, X86_XRM),
    VECTOR_MOVE("movdqu", 0xf30f6f, 0xf30f7f, SSE,          "xmm/m128", X86_XREG, X86_XRM),
    VECTOR_MOVE("movaps", 0x0f28,   0x0f29,   ALIGNED,      "xmm/m128", X86_XREG, X86_XRM),
    VECTOR_MOVE("movapd", 0x660f28, 0x660f29, ALIGNED,      "xmm/m128", X86_XREG, X86_XRM),
    VECTOR_MOVE("movdqa", 0x660f6f, 0x660f7f, ALIGNED,      "xmm/m128", X86_XREG, X86_XRM),
    VECTOR_MOVE("movlps", 0x0f12,   0x0f13,   SSE | MEMORY, "m64",      X86_XREG64, X86_XRM64),
    VECTOR_MOVE("movlpd", 0x660f12, 0x660f13, SSE | MEMORY, "m64",      X86_XREG64, X86_XRM64),
    VECTOR_MOVE("movhps", 0x0f16,   0x0f17,   SSE | MEMORY, "m64",      X86_XREG_HIGH, X86_XRM64),
    VECTOR_MOVE("movhpd", 0x660f16, 0x660f17, SSE | MEMORY, "m64",      X86_XREG_HIGH, X86_XRM64),
    VECTOR_MOVE("movd/q", 0x660f6e, 0x660f7e, SSE,          "r/m",      X86_XREG, X86_RM),
    SCALAR_MOVE("movss",  0xf30f10, "m32", X86_XREG32, X86_XRM32),
    SCALAR_MOVE("movsd",  0xf20f10, "m64", X86_XREG64, X86_XRM64),
    SLASH_R("movq xmm, xmm/m64", 0xf30f7e, SSE,              X86_VECTOR_MOVE, X86_XREG, X86_XRM64),
    SLASH_R("movq m64, xmm",     0x660fd6, SSE | MEMORY,     X86_VECTOR_MOVE, X86_XRM64, X86_XREG64),
    SLASH_R("movq xmm, xmm",     0x660fd6, SSE | REGISTER,   X86_VECTOR_MOVE, X86_XRM, X86_XREG64),
    SLASH_R("movhlps xmm, xmm",  0x0f12,   SSE | REGISTER,   X86_VECTOR_MOVE, X86_XREG64, X86_XRM_HIGH),
    SLASH_R("movlhps xmm, xmm",  0x0f16,   SSE | REGISTER,   X86_VECTOR_MOVE, X86_XREG_HIGH, X86_XRM64),
    SLASH_R("movntps m128, xmm", 0x0f2b,   ALIGNED | MEMORY, X86_VECTOR_MOVE, X86_XRM, X86_XREG),
    SLASH_R("movntpd m128, xmm", 0x660f2b, ALIGNED | MEMORY, X86_VECTOR_MOVE, X86_XRM, X86_XREG),
    SLASH_R("movntdq m128, xmm", 0x660fe7, ALIGNED | MEMORY, X86_VECTOR_MOVE, X86_XRM, X86_XREG),

    LANES("andps",      0x0f54,   8, X86_VECTOR_AND),
    LANES("andpd",      0x660f54, 8, X86_VECTOR_AND),
    LANES("pand",       0x660fdb, 8, X86_VECTOR_AND),
    LANES("andnps",     0x0f55,   8, X86_VECTOR_ANDN),
    LANES("andnpd",     0x660f55, 8, X86_VECTOR_ANDN),
    LANES("pandn",      0x660fdf, 8, X86_VECTOR_ANDN),
    LANES("orps",       0x0f56,   8, X86_VECTOR_OR),
    LANES("orpd",       0x660f56, 8, X86_VECTOR_OR),
    LANES("por",        0x660feb, 8, X86_VECTOR_OR),
    LANES("xorps",      0x0f57,   8, X86_VECTOR_XOR),
    LANES("xorpd",      0x660f57, 8, X86_VECTOR_XOR),
    LANES("pxor",       0x660fef, 8, X86_VECTOR_XOR),
    LANES("paddb",      0x660ffc, 1, X86_VECTOR_ADD),
    LANES("paddw",      0x660ffd, 2, X86_VECTOR_ADD),
    LANES("paddd",      0x660ffe, 4, X86_VECTOR_ADD),
    LANES("paddq",      0x660fd4, 8, X86_VECTOR_ADD),
    LANES("psubb",      0x660ff8, 1, X86_VECTOR_SUB),
    LANES("psubw",      0x660ff9, 2, X86_VECTOR_SUB),
    LANES("psubd",      0x660ffa, 4, X86_VECTOR_SUB),
    LANES("psubq",      0x660ffb, 8, X86_VECTOR_SUB),
    LANES("pcmpeqb",    0x660f74, 1, X86_VECTOR_EQUAL),
    LANES("pcmpeqw",    0x660f75, 2, X86_VECTOR_EQUAL),
    LANES("pcmpeqd",    0x660f76, 4, X86_VECTOR_EQUAL),
    LANES("unpcklps",   0x0f14,   4, X86_UNPACK_LOW),
    LANES("unpcklpd",   0x660f14, 8, X86_UNPACK_LOW),
    LANES("punpcklbw",  0x660f60, 1, X86_UNPACK_LOW),
    LANES("punpcklwd",  0x660f61, 2, X86_UNPACK_LOW),
    LANES("punpckldq",  0x660f62, 4, X86_UNPACK_LOW),
    LANES("punpcklqdq", 0x660f6c, 8, X86_UNPACK_LOW),
    LANES("unpckhps",   0x0f15,   4, X86_UNPACK_HIGH),
    LANES("unpckhpd",   0x660f15, 8, X86_UNPACK_HIGH),
    LANES("punpckhbw",  0x660f68, 1, X86_UNPACK_HIGH),
    LANES("punpckhwd",  0x660f69, 2, X86_UNPACK_HIGH),
    LANES("punpckhdq",  0x660f6a, 4, X86_UNPACK_HIGH),
    LANES("punpckhqdq", 0x660f6d, 8, X86_UNPACK_HIGH),
    SHUFFLE("pshufd",   0x660f70, X86_PSHUFD),
    SHUFFLE("shufps",   0x0fc6,   X86_SHUFPS),
    BYTE_SHIFT("psrldq", 3, X86_PSRLDQ),
    BYTE_SHIFT("pslldq", 7, X86_PSLLDQ),
};
/* clang-format on */

const size_t x86_form_count = COUNT_OF(x86_forms);
