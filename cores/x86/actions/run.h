/*
 * One run of one instruction. Private to the emulator.
 *
 * Faults are sticky: after the first, loads give zeros and stores do nothing, and x86_emulate puts
 * the general registers and flags back. So an action checks for no errors, and has one duty: its
 * store to memory or to an xmm register comes after everything else that can fault.
 */
#pragma once

#include "cores/x86/actions/action.h"
#include "cores/x86/emulate.h"

struct x86_run {
    const struct x86_prepared *prepared;
    struct x86_cpu *cpu;
    const struct x86_memory *memory;
    struct x86_fault *fault;
    enum x86_action action;
    unsigned size; /* the operand size */
    uint64_t next_ip;
    enum x86_outcome outcome;
};

enum x86_place_kind {
    X86_IN_INSTRUCTION,
    X86_IN_REGISTER,
    X86_IN_XMM,
    X86_IN_MEMORY,
};

/* Where an operand is. */
struct x86_place {
    uint64_t value; /* the constant, or the offset in the segment */
    uint8_t kind;
    uint8_t size;
    uint8_t number; /* of the register or the segment */
    uint8_t start;  /* the first byte within the register */
};

/* A value of up to 16 bytes. */
union x86_wide {
    uint8_t bytes[X86_XMM_SIZE];
    uint32_t dwords[X86_XMM_SIZE / sizeof(uint32_t)];
    uint64_t halves[2];
};

/* Computes a result, and sets the flags. It may be called again if another CPU interferes. */
typedef uint64_t x86_operation(struct x86_run *run, uint64_t left, uint64_t right);

/* Sizes are in bytes. */
static inline uint64_t x86_truncate(uint64_t value, unsigned size)
{
    return size < sizeof(value) ? value & ((UINT64_C(1) << (8 * size)) - 1) : value;
}

static inline bool x86_sign(uint64_t value, unsigned size)
{
    return (value >> ((8 * size - 1) & 63)) & 1;
}

static inline uint64_t x86_sign_extend(uint64_t value, unsigned size)
{
    const uint64_t mask = x86_truncate(UINT64_MAX, size);
    return x86_sign(value, size) ? value | ~mask : value & mask;
}

static inline bool x86_is_64(const struct x86_run *run)
{
    return run->prepared->mode == X86_MODE_64;
}

static inline unsigned x86_pointer_size(const struct x86_run *run)
{
    return x86_is_64(run) ? 8 : 4;
}

static inline bool x86_is_canonical(uint64_t address)
{
    return x86_sign_extend(address, 6) == address;
}

static inline bool x86_get_flag(const struct x86_run *run, enum x86_flag flag)
{
    return run->cpu->flags & flag;
}

static inline void x86_set_flag(struct x86_run *run, enum x86_flag flag, bool value)
{
    run->cpu->flags = (run->cpu->flags & ~(uint32_t)flag) | (value ? flag : 0);
}

/* operand.c */
struct x86_place x86_operand(const struct x86_run *run, unsigned position);
struct x86_place x86_register_place(enum x86_register number, unsigned size);
struct x86_place x86_memory_place(enum x86_segment segment, uint64_t offset, unsigned size);
struct x86_place x86_ah(void);

/* access.c */
void x86_raise(struct x86_run *run, enum x86_vector vector);
/* Raises #UD if the CPU lacks the feature. */
void x86_require(struct x86_run *run, enum x86_feature feature);
union x86_wide x86_load_wide(struct x86_run *run, struct x86_place place);
void x86_store_wide(struct x86_run *run, struct x86_place place, union x86_wide value);
uint64_t x86_load(struct x86_run *run, struct x86_place place);
void x86_store(struct x86_run *run, struct x86_place place, uint64_t value);
/* Stores `operation(old value, right)`, atomically if locked, and returns the old value. */
uint64_t x86_modify(struct x86_run *run, struct x86_place place, x86_operation *operation,
                    uint64_t right);
/* Returns what the memory held. */
union x86_wide x86_compare_exchange(struct x86_run *run, struct x86_place place,
                                    union x86_wide expected, union x86_wide desired);

static inline uint64_t x86_load_operand(struct x86_run *run, unsigned position)
{
    return x86_load(run, x86_operand(run, position));
}

static inline void x86_store_operand(struct x86_run *run, unsigned position, uint64_t value)
{
    x86_store(run, x86_operand(run, position), value);
}

static inline uint64_t x86_get(struct x86_run *run, enum x86_register number, unsigned size)
{
    return x86_truncate(run->cpu->registers[number], size);
}

static inline void x86_put(struct x86_run *run, enum x86_register number, unsigned size,
                           uint64_t value)
{
    x86_store(run, x86_register_place(number, size), value);
}

/* flags.c */
void x86_set_result_flags(struct x86_run *run, uint64_t result);
/* Tests the condition in the opcode's low four bits. */
bool x86_condition_holds(const struct x86_run *run);

/* The families of actions, each in the file of its name. */
void x86_run_arithmetic(struct x86_run *run);
void x86_run_shift(struct x86_run *run);
void x86_run_multiply(struct x86_run *run);
void x86_run_bits(struct x86_run *run);
void x86_run_move(struct x86_run *run);
void x86_run_exchange(struct x86_run *run);
void x86_run_control(struct x86_run *run);
void x86_run_string(struct x86_run *run);
void x86_run_vector(struct x86_run *run);

/* Sets the flags as cmp does. */
void x86_compare(struct x86_run *run, uint64_t left, uint64_t right);
/* The count of a shift or rotation, masked as the CPU masks it. */
unsigned x86_shift_count(const struct x86_prepared *prepared, const struct x86_cpu *cpu);
/* What the instruction does on this CPU. */
enum x86_action x86_action_on(const struct x86_prepared *prepared, const struct x86_cpu *cpu);
