/* The architectural state of an x86 CPU, as far as exception delivery and a debugger need it. */
#pragma once

#include "cores/x86/decode.h"

#define RFLAGS_FIXED 0x00002U
#define RFLAGS_TF    0x00100U
#define RFLAGS_IF    0x00200U
#define RFLAGS_IOPL  0x03000U
#define RFLAGS_NT    0x04000U
#define RFLAGS_RF    0x10000U
#define RFLAGS_VM    0x20000U

#define CR0_PE   0x00000001U
#define CR0_TS   0x00000008U
#define CR0_WP   0x00010000U
#define CR0_PG   0x80000000U
#define CR4_PSE  0x10U
#define CR4_PAE  0x20U
#define EFER_SCE 0x001U
#define EFER_LMA 0x400U
#define EFER_NXE 0x800U

/* A descriptor's second word, which is also what a segment register keeps of it. */
#define SEGMENT_ACCESSED   0x000100U
#define SEGMENT_READ_WRITE 0x000200U
#define SEGMENT_CONFORMING 0x000400U
#define SEGMENT_CODE       0x000800U
#define SEGMENT_NOT_SYSTEM 0x001000U
#define SEGMENT_DPL_SHIFT  13
#define SEGMENT_PRESENT    0x008000U
#define SEGMENT_64_BIT     0x200000U
#define SEGMENT_32_BIT     0x400000U
#define SEGMENT_IN_PAGES   0x800000U

#define USER_PRIVILEGE 3U

enum {
    MACHINE_MAX_CPUS = 16
};

enum cpu_vector {
    VECTOR_DE = 0,
    VECTOR_DB = 1,
    VECTOR_NMI = 2,
    VECTOR_BP = 3,
    VECTOR_UD = 6,
    VECTOR_DF = 8,
    VECTOR_TS = 10,
    VECTOR_NP = 11,
    VECTOR_SS = 12,
    VECTOR_GP = 13,
    VECTOR_PF = 14,
    VECTOR_AC = 17,
};

enum page_fault_code {
    PAGE_FAULT_PRESENT = 0x01,
    PAGE_FAULT_WRITE = 0x02,
    PAGE_FAULT_USER = 0x04,
    PAGE_FAULT_FETCH = 0x10,
};

struct cpu_segment {
    uint32_t selector;
    uint64_t base;
    uint32_t limit;
    uint32_t flags;
};

struct cpu_registers {
    uint64_t general[X86_REGISTER_COUNT];
    uint64_t ip;
    uint64_t flags;
    unsigned privilege;
    struct cpu_segment cs, ss, ds, es, fs, gs, ldt, tr, gdt, idt;
    uint64_t cr0, cr2, cr3, cr4, efer;
};

struct cpu_vectors {
    uint8_t xmm[X86_REGISTER_COUNT][16];
    uint32_t mxcsr;
};

enum cpu_event_source {
    EVENT_EXCEPTION,
    EVENT_INSTRUCTION, /* int n and int3 */
    EVENT_EXTERNAL,    /* an interrupt or an NMI */
};

/* Something that the CPU takes through the IDT. */
struct cpu_event {
    enum cpu_event_source source;
    uint8_t vector;
    uint8_t length; /* of the instruction, for EVENT_INSTRUCTION */
    uint32_t error_code;
    uint64_t address; /* of a page fault */
};

static inline bool cpu_event_is(const struct cpu_event *event, enum cpu_vector vector)
{
    return event->source == EVENT_EXCEPTION && event->vector == vector;
}

static inline bool cpu_event_has_error_code(const struct cpu_event *event)
{
    return event->source == EVENT_EXCEPTION &&
           (event->vector == VECTOR_DF || event->vector == VECTOR_AC ||
            (event->vector >= VECTOR_TS && event->vector <= VECTOR_PF));
}

static inline unsigned segment_privilege(const struct cpu_segment *segment)
{
    return (segment->flags >> SEGMENT_DPL_SHIFT) & 3;
}

/* True under a 64-bit kernel. */
static inline bool cpu_in_long_mode(const struct cpu_registers *registers)
{
    return registers->efer & EFER_LMA;
}

static inline bool cpu_in_64_bit_code(const struct cpu_registers *registers)
{
    return cpu_in_long_mode(registers) && (registers->cs.flags & SEGMENT_64_BIT);
}

/* Where the next instruction lies. */
static inline uint64_t cpu_linear_ip(const struct cpu_registers *registers)
{
    return registers->cs.base + registers->ip;
}

/* The size of the kernel's pointers, and of the words in an interrupt's frame. */
static inline size_t cpu_word_size(const struct cpu_registers *registers)
{
    return cpu_in_long_mode(registers) ? sizeof(uint64_t) : sizeof(uint32_t);
}

static inline uint64_t cpu_wrap_address(const struct cpu_registers *registers, uint64_t address)
{
    return cpu_in_long_mode(registers) ? address : (uint32_t)address;
}

static inline bool is_canonical(uint64_t address)
{
    return (uint64_t)((int64_t)(address << 16) >> 16) == address;
}

/* Lower case, in encoding order. */
static inline const char *cpu_register_name(unsigned number)
{
    static const char *const names[X86_REGISTER_COUNT] = {
        "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15",
    };
    return names[number];
}
