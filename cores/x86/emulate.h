/*
 * The one-instruction emulator. x86_prepare decides from an instruction's bytes alone whether it
 * can be emulated exactly, and x86_emulate then runs it any number of times.
 *
 * Segments other than FS and GS are flat, and addresses have 48 bits. Single-stepping, alignment
 * checks and CET are the caller's business. See docs/emulator.md.
 */
#pragma once

#include "cores/x86/form.h"

enum x86_flag {
    X86_CF = 1 << 0,
    X86_PF = 1 << 2,
    X86_AF = 1 << 4,
    X86_ZF = 1 << 6,
    X86_SF = 1 << 7,
    X86_DF = 1 << 10,
    X86_OF = 1 << 11,
    X86_STATUS_FLAGS = X86_CF | X86_PF | X86_AF | X86_ZF | X86_SF | X86_OF,
};

/* Without the first two, tzcnt and lzcnt run as bsf and bsr. Without another, its user is #UD. */
enum x86_feature {
    X86_HAS_TZCNT = 1 << 0,
    X86_HAS_LZCNT = 1 << 1,
    X86_HAS_POPCNT = 1 << 2,
    X86_HAS_MOVBE = 1 << 3,
    X86_HAS_CMPXCHG16B = 1 << 4,
    X86_HAS_LAHF_64 = 1 << 5,
    X86_HAS_CRC32 = 1 << 6,
};

enum {
    X86_XMM_COUNT = 16,
    X86_XMM_SIZE = 16,
};

/* In 32-bit mode there are eight registers of each kind, and upper halves must be zero. */
struct x86_cpu {
    uint64_t registers[X86_REGISTER_COUNT];
    uint64_t ip; /* where the instruction stands in the program, wherever its bytes came from */
    uint32_t flags;
    uint32_t features;
    uint8_t xmm[X86_XMM_COUNT][X86_XMM_SIZE]; /* untouched unless x86_uses_xmm */
};

enum x86_vector {
    X86_VECTOR_DE = 0,
    X86_VECTOR_UD = 6,
    X86_VECTOR_SS = 12,
    X86_VECTOR_GP = 13,
    X86_VECTOR_PF = 14,
};

enum x86_access_kind {
    X86_ACCESS_NONE,
    X86_ACCESS_READ,
    X86_ACCESS_WRITE, /* also the read of an operand that is then written, as on hardware */
};

struct x86_fault {
    enum x86_vector vector;
    enum x86_access_kind access;
    uint64_t address; /* 0 if the access is X86_ACCESS_NONE */
};

struct x86_access {
    uint64_t address; /* the port adds the base of FS or GS; otherwise linear and canonical */
    enum x86_segment segment;
    enum x86_access_kind kind;
    unsigned size; /* 1, 2, 4, 8 or 16 */
};

/*
 * Each function makes one access of the given size, or changes nothing and returns false. `fault`
 * arrives as a page fault at the access's address, and a port that knows better corrects it.
 */
struct x86_memory {
    void *context;
    bool (*read)(void *context, const struct x86_access *access, void *to, struct x86_fault *fault);
    bool (*write)(void *context, const struct x86_access *access, const void *from,
                  struct x86_fault *fault);
    /*
     * As LOCK CMPXCHG: stores `desired` if memory equals `expected`, and leaves what it found in
     * `expected`. It needs write access either way. 16 bytes are aligned; others may not be.
     */
    bool (*compare_exchange)(void *context, const struct x86_access *access, void *expected,
                             const void *desired, struct x86_fault *fault);
};

enum x86_refusal {
    X86_ACCEPTED,
    X86_REFUSED_TRUNCATED,
    X86_REFUSED_INVALID,
    X86_REFUSED_TRAP,
    X86_REFUSED_FAR,
    X86_REFUSED_SYSTEM,
    X86_REFUSED_SEGMENT,
    X86_REFUSED_X87,
    X86_REFUSED_VECTOR,
    X86_REFUSED_AVX,
    X86_REFUSED_MODEL,
    X86_REFUSED_UNDEFINED,
    X86_REFUSED_SEGMENT_ALIGNMENT,
    X86_REFUSED_RARE,
    X86_REFUSAL_COUNT,
};

/* An instruction that is ready to run. It may be copied, and CPUs may share it. */
struct x86_prepared {
    const struct x86_form *form;
    struct x86_insn insn;
    enum x86_mode mode;
    uint8_t code[X86_MAX_LENGTH];
    uint8_t operand_size;
    uint8_t address_size;
};

enum x86_outcome {
    X86_DONE,
    /*
     * One iteration of a repeated string instruction is done, and more remain. `ip` has not moved,
     * as when an interrupt arrives between two iterations. Call again, now or later.
     */
    X86_AGAIN,
    X86_FAULTED, /* this call changed neither the CPU nor memory */
};

/* Reads at most `size` bytes. `prepared->insn` is valid even after a refusal, if they decode. */
enum x86_refusal x86_prepare(const uint8_t *code, size_t size, enum x86_mode mode,
                             struct x86_prepared *prepared);

/* A clause for users, such as "it is an x87 instruction". */
const char *x86_refusal_text(enum x86_refusal refusal);

/* Runs an accepted instruction. `fault` means something only after X86_FAULTED. */
enum x86_outcome x86_emulate(const struct x86_prepared *prepared, struct x86_cpu *cpu,
                             const struct x86_memory *memory, struct x86_fault *fault);

/* The flags whose values differ between CPUs after the instruction has run from state `before`. */
uint32_t x86_undefined_flags(const struct x86_prepared *prepared, const struct x86_cpu *before);

/* The features of the CPU that this runs on, from CPUID. */
uint32_t x86_native_features(void);

static inline bool x86_has_base(enum x86_segment segment)
{
    return segment == X86_FS || segment == X86_GS;
}

static inline bool x86_uses_xmm(const struct x86_prepared *prepared)
{
    return prepared->form->traits & X86_XMM;
}
