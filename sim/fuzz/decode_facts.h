/* What a decoder says about an instruction, as numbers that can be compared one by one. */
#pragma once

#include "sim/fuzz/code.h"

/* clang-format off */
#define DECODE_FACTS(X)                                                                            \
    X(STATUS, "status")                                                                            \
    X(STATUS_WHEN_ALONE, "status of its bytes alone")                                              \
    X(STATUS_WHEN_CUT, "status without its last byte")                                             \
    X(LENGTH, "length")                                                                            \
    X(VECTOR, "VEX, EVEX or XOP")                                                                  \
    X(MAP, "opcode map")                                                                           \
    X(OPCODE, "opcode")                                                                            \
    X(REX, "REX")                                                                                  \
    X(LOCK, "LOCK")                                                                                \
    X(REPEAT, "last F2 or F3")                                                                     \
    X(OPERAND_16, "66")                                                                            \
    X(ADDRESS_SHORT, "67")                                                                         \
    X(SEGMENT, "segment override")                                                                 \
    X(MODRM_OFFSET, "ModRM offset")                                                                \
    X(MODRM_SIZE, "ModRM and SIB size")                                                            \
    X(DISPLACEMENT_OFFSET, "displacement offset")                                                  \
    X(DISPLACEMENT_SIZE, "displacement size")                                                      \
    X(IMMEDIATE_OFFSET, "immediate offset")                                                        \
    X(IMMEDIATE_SIZE, "immediate size")                                                            \
    X(RIP_RELATIVE, "RIP-relative")                                                                \
    X(RELATIVE_BRANCH, "relative branch")                                                          \
    X(RELATIVE, "relative distance")                                                               \
    X(FLOW, "flow")
/* clang-format on */

#define DECODE_FACT_ENUMERATOR(id, name) FACT_##id,
enum decode_fact {
    DECODE_FACTS(DECODE_FACT_ENUMERATOR) FACT_COUNT
};

enum {
    OPCODE_3DNOW = 0x0f /* after 0F */
};

#define FACT_UNKNOWN INT64_MIN

struct decode_facts {
    int64_t values[FACT_COUNT];
};

/* `scratch` has X86_MAX_LENGTH bytes. Code goes at its end, so that ASan sees a read too far. */
void facts_from_decoder(const struct code *code, enum x86_mode mode, uint8_t *scratch,
                        struct decode_facts *facts);

/*
 * Returns false if Zydis finds no instruction. Our decoder does not promise to reject undefined
 * encodings, so nearly all is then FACT_UNKNOWN. But it has to reject one that is too long, and
 * must not take an undefined opcode for a relative branch, which the patcher would rewrite.
 */
bool facts_from_zydis(const struct code *code, const ZydisDecoder *decoder,
                      ZydisDecodedInstruction *insn, struct decode_facts *facts);
