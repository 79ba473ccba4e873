/* The tracer's hook on the breakpoint vector: what its C and assembly files share. */
#pragma once

#define BREAKPOINT_STUB_SIZE  16
#define BREAKPOINT_STUB_COUNT 64

/* In a struct breakpoint_frame. */
#define BREAKPOINT_REGISTER(number) (8 * (number))
#define BREAKPOINT_IP               128
#define BREAKPOINT_FLAGS            136
#define BREAKPOINT_VECTORS          144
#define BREAKPOINT_SELECTOR(number) (400 + 2 * (number))
#define BREAKPOINT_PREVIOUS         464

/* The members of a struct breakpoint_access, in words. */
#define ACCESS_ROUTINE  0
#define ACCESS_ADDRESS  1
#define ACCESS_SELECTOR 2
#define ACCESS_VALUE    3
#define ACCESS_EXTRA    4
#define ACCESS_RESULT   5

#ifndef __ASSEMBLER__
#include <ntifs.h>

#include "cores/probe/tp.h"

enum {
    VECTOR_DEBUG = 1,
    VECTOR_NMI = 2,
    VECTOR_BREAKPOINT = 3,
    VECTOR_NO_FPU = 7,
    VECTOR_MACHINE_CHECK = 18,
};

enum {
    FLAG_TRAP = 1 << 8,
    FLAG_INTERRUPTS = 1 << 9,
    FLAG_NESTED_TASK = 1 << 14,
    FLAG_RESUME = 1 << 16,
};

enum {
    GATE_INTERRUPT = 0x8e, /* present, and for the kernel alone */
    GATE_KEEPS_INTERRUPTS = 0x01,
    GATE_PRIVILEGE = 0x60,
    GATE_STACK_MASK = 0x07,
};

struct idt_gate {
    uint16_t offset_low;
    uint16_t selector;
    uint8_t stack; /* x64's IST entry */
    uint8_t attributes;
    uint16_t offset_middle;
#ifdef _WIN64
    uint32_t offset_high;
    uint32_t reserved;
#endif
};
_Static_assert(sizeof(struct idt_gate) == 2 * sizeof(uintptr_t), "IDT gate");

struct __attribute__((packed)) idt_register {
    uint16_t limit;
    struct idt_gate *gates;
};

/* What the CPU pushes for a trap from the kernel. */
struct machine_frame {
    uintptr_t ip;
    uintptr_t cs;
    uintptr_t flags;
#ifdef _WIN64
    uintptr_t sp;
    uintptr_t ss;
#endif
};

/* The emulated instruction may push over everything from `gap` on. */
struct breakpoint_frame {
    struct x86_cpu cpu;
    uint16_t selectors[8]; /* on x86, by enum x86_segment */
    uint8_t gap[48];
    uintptr_t previous; /* the handler that the hook has replaced */
    struct machine_frame machine;
};
_Static_assert(offsetof(struct breakpoint_frame, cpu.ip) == BREAKPOINT_IP, "frame");
_Static_assert(offsetof(struct breakpoint_frame, cpu.flags) == BREAKPOINT_FLAGS, "frame");
_Static_assert(offsetof(struct breakpoint_frame, cpu.xmm) == BREAKPOINT_VECTORS, "frame");
_Static_assert(offsetof(struct breakpoint_frame, selectors) == BREAKPOINT_SELECTOR(0), "frame");
_Static_assert(offsetof(struct breakpoint_frame, previous) == BREAKPOINT_PREVIOUS, "frame");

/* A trap in progress. It is the context of its own `trap.memory`. */
struct breakpoint {
    struct tp_trap trap;
    struct breakpoint_frame *frame;
    bool has_vectors; /* They are in the frame, and go back from there. */
};

/* breakpoint_hook.c. `engine` gets every breakpoint in kernel mode. */
NTSTATUS breakpoint_hook(struct tp_engine *engine);
NTSTATUS breakpoint_unhook(void);
extern struct tp_engine *breakpoint_engine;
extern uint32_t breakpoint_features;

/* breakpoint_entry.S */
extern const uint8_t breakpoint_stubs[BREAKPOINT_STUB_COUNT][BREAKPOINT_STUB_SIZE];
void breakpoint_save_vectors(struct x86_cpu *cpu);
void breakpoint_load_vectors(const struct x86_cpu *cpu);

/* breakpoint_trap.c. Returns true to leave by `iret`, and false to leave by `popf` and `ret`. */
bool breakpoint_dispatch(struct breakpoint_frame *frame);
extern const struct tp_port breakpoint_port;

/* breakpoint_memory.c. All but the first need interrupts off. */
void breakpoint_prepare_guard(void);
bool breakpoint_read(void *context, const struct x86_access *access, void *to,
                     struct x86_fault *fault);
bool breakpoint_write(void *context, const struct x86_access *access, const void *from,
                      struct x86_fault *fault);
bool breakpoint_compare_exchange(void *context, const struct x86_access *access, void *expected,
                                 const void *desired, struct x86_fault *fault);
bool breakpoint_read_word(uintptr_t address, uintptr_t *word);
enum tp_match breakpoint_compare_code(uintptr_t address, const uint8_t *bytes, size_t size);
bool breakpoint_write_code(uintptr_t address, uint8_t byte);

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is assembly text. */
#define READ_REGISTER(name)                                                                        \
    ({                                                                                             \
        uintptr_t value_;                                                                          \
        __asm__ volatile("mov %%" #name ", %0" : "=r"(value_) : : "memory");                       \
        value_;                                                                                    \
    })
#define WRITE_REGISTER(name, value)                                                                \
    __asm__ volatile("mov %0, %%" #name : : "r"((uintptr_t)(value)) : "memory")
/* NOLINTEND(bugprone-macro-parentheses) */

#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101

/* Lets this CPU write to read-only pages. Returns CR0, which the caller puts back. */
static inline uintptr_t lift_write_protection(void)
{
    const uintptr_t write_protect = 1 << 16;
    const uintptr_t cr0 = READ_REGISTER(cr0);

    WRITE_REGISTER(cr0, cr0 & ~write_protect);
    return cr0;
}

/* This CPU's gate, if it leads straight to code in the current segment, or NULL. */
static inline struct idt_gate *idt_plain_gate(unsigned vector)
{
    struct idt_register idt;

    __asm__ volatile("sidt %0" : "=m"(idt));
    struct idt_gate *gate = &idt.gates[vector];

    return (vector + 1) * sizeof(*gate) - 1 <= idt.limit &&
                   (gate->attributes & ~(GATE_PRIVILEGE | GATE_KEEPS_INTERRUPTS)) ==
                       GATE_INTERRUPT &&
                   gate->selector == (uint16_t)READ_REGISTER(cs)
               ? gate
               : NULL;
}

static inline uintptr_t idt_handler(const struct idt_gate *gate)
{
    uintptr_t handler = gate->offset_low | (uintptr_t)gate->offset_middle << 16;

#ifdef _WIN64
    handler |= (uintptr_t)gate->offset_high << 32;
#endif
    return handler;
}

static inline void idt_set_handler(struct idt_gate *gate, uintptr_t handler)
{
    gate->offset_low = (uint16_t)handler;
    gate->offset_middle = (uint16_t)(handler >> 16);
#ifdef _WIN64
    gate->offset_high = (uint32_t)(handler >> 32);
#endif
}
#endif
