/*
 * Unicorn, made to behave as the CPUs of one machine.
 *
 * It runs one saved CPU at a time, and comes back for everything that it leaves undone.
 * emulator.c is the only file that knows Unicorn, and holds every workaround.
 */
#pragma once

#include "sim/base/error.h"
#include "sim/machine/cpuid.h"
#include "sim/machine/memory.h"

struct emulator;
struct emulator_cpu;

/* Called while a CPU runs. */
struct emulator_devices {
    uint32_t (*read_apic)(void *context, uint32_t offset);
    void (*write_apic)(void *context, uint32_t offset, uint32_t value);
    uint32_t (*read_port)(void *context, uint16_t port, unsigned size);
    void (*write_port)(void *context, uint16_t port, unsigned size, uint32_t value);
    uint64_t (*read_tsc)(void *context);
    struct cpuid_result (*cpuid)(void *context, uint32_t leaf, uint32_t subleaf);
    void *context;
};

struct emulator_hooks {
    /* Before each block. Translated code calls it directly, so it has Unicorn's parameters. */
    void (*on_block)(void *unused, uint64_t address, uint32_t size, void *context);
    void (*on_translation)(void *context, uint64_t address, uint32_t size);
    /* Makes a TLB entry. False ends the run before the instruction, which has done nothing. */
    bool (*fill_tlb)(void *context, uint64_t page, enum memory_use use, struct page_mapping *entry);
    void *context;
};

enum cpu_stop {
    CPU_PAUSED,    /* by a hook, or after a system call */
    CPU_HALTED,    /* after hlt */
    CPU_EVENT,     /* an exception or an `int` is to be delivered */
    CPU_INCAPABLE, /* the instruction at ip cannot be emulated; nothing can run any more */
};

struct emulator *emulator_create(const struct ram *ram, const struct emulator_devices *devices,
                                 const struct emulator_hooks *hooks, GError **error);
void emulator_destroy(struct emulator *emulator);

/* ---- Saved CPUs ---- */

/* The CPU belongs to the emulator. It starts in 64-bit mode, with paging off. */
struct emulator_cpu *emulator_add_cpu(struct emulator *emulator);

/* Resets a CPU into real mode at `page`:0, or into flat 32-bit protected mode at `ip`. */
void emulator_start_real(struct emulator_cpu *cpu, uint8_t page);
void emulator_start_protected(struct emulator_cpu *cpu, uint32_t ip);

void emulator_get_registers(const struct emulator_cpu *cpu, struct cpu_registers *registers);

/* Sets what delivering an event may change: all but the GDT, the IDT, CR4, EFER and most of CR0. */
void emulator_set_registers(struct emulator_cpu *cpu, const struct cpu_registers *registers);

/* These two work only between runs. */
void emulator_get_vectors(struct emulator_cpu *cpu, struct cpu_vectors *vectors);
void emulator_set_vectors(struct emulator_cpu *cpu, const struct cpu_vectors *vectors);

bool emulator_interrupts_enabled(const struct emulator_cpu *cpu);

/*
 * True for one instruction after sti or a load of ss. Such an instruction is a block by itself, so
 * setting the shadow is a way to step that needs no new translation the second time.
 */
bool emulator_in_interrupt_shadow(const struct emulator_cpu *cpu);
void emulator_set_interrupt_shadow(struct emulator_cpu *cpu, bool is_in_shadow);

/* False under a 32-bit kernel, where the APIC alone has the task priority. */
bool emulator_has_cr8(const struct emulator_cpu *cpu);

/* These two also work on the running CPU, from a device. */
unsigned emulator_get_cr8(struct emulator_cpu *cpu);
void emulator_set_cr8(struct emulator_cpu *cpu, unsigned value);

/* The state of all CPUs. NULL while a hardware breakpoint is set, which cannot be copied. */
GBytes *emulator_save(const struct emulator *emulator);

/* Returns false if all translations and guards were lost on the way. */
bool emulator_restore(struct emulator *emulator, GBytes *saved);

/* ---- Running ---- */

/* Runs until a hook stops it. `event` is filled in for CPU_EVENT. */
enum cpu_stop emulator_run(struct emulator_cpu *cpu, struct cpu_event *event);

/* As that, but Unicorn walks the page tables, and so raises the fault for a refused access. */
enum cpu_stop emulator_run_into_fault(struct emulator_cpu *cpu, struct cpu_event *event);

/* From on_block: ends the run, and leaves the block unexecuted. */
void emulator_stop(struct emulator *emulator);

/* From a hook: the running CPU. The status flags are not current. */
void emulator_peek(struct emulator *emulator, struct cpu_registers *registers);
uint64_t emulator_peek_register(struct emulator *emulator, enum x86_register number);

/* ---- Between runs ---- */

void emulator_flush_tlb(struct emulator *emulator);

/* Drops the translations of some bytes of one frame. */
void emulator_forget_code(struct emulator *emulator, uint64_t physical, size_t size);

/* From now on, the emulator notices by itself every write to the frame's translated code. */
void emulator_guard_frame(struct emulator *emulator, size_t frame);
