/*
 * The instruction emulator: Unicorn, made to behave as the CPUs of one machine.
 *
 * It runs one saved CPU at a time, counts instructions, and comes back for everything that Unicorn
 * leaves undone. engine.c is the only file that knows Unicorn.
 */
#pragma once

#include "sim/base/error.h"
#include "sim/machine/block.h"
#include "sim/machine/cpuid.h"
#include "sim/machine/memory.h"

struct engine;
struct engine_cpu;

/* Called while a CPU runs. */
struct engine_devices {
    uint32_t (*read_apic)(void *context, uint32_t offset);
    void (*write_apic)(void *context, uint32_t offset, uint32_t value);
    void (*write_port)(void *context, uint16_t port, uint8_t value);
    uint64_t (*read_tsc)(void *context);
    struct cpuid_result (*cpuid)(void *context, uint32_t leaf);
    void *context;
};

enum engine_stop {
    ENGINE_PAUSED,    /* at the limit, on request, or after a watched ending */
    ENGINE_HALTED,    /* after hlt */
    ENGINE_EVENT,     /* an exception or an `int` is to be delivered */
    ENGINE_INCAPABLE, /* the instruction at ip cannot be emulated; nothing can run any more */
};

struct engine_exit {
    enum engine_stop stop;
    struct cpu_event event;
    unsigned ending; /* the watched ending that came up, or 0 */
};

struct engine *engine_create(struct ram *ram, const struct engine_devices *devices, GError **error);
void engine_destroy(struct engine *engine);

/* The CPU belongs to the engine. It starts in 64-bit mode, with paging off. */
struct engine_cpu *engine_add_cpu(struct engine *engine);

/* Resets a CPU into real mode at `page`:0, or into flat 32-bit protected mode at `ip`. */
void engine_start_real(struct engine_cpu *cpu, uint8_t page);
void engine_start_protected(struct engine_cpu *cpu, uint32_t ip);

void engine_get_registers(const struct engine_cpu *cpu, struct cpu_registers *registers);

/* Sets what delivering an event may change: all but the GDT, the IDT, CR4, EFER and most of CR0. */
void engine_set_registers(struct engine_cpu *cpu, const struct cpu_registers *registers);

bool engine_interrupts_enabled(const struct engine_cpu *cpu);

/* True for one instruction after sti or a load of ss. */
bool engine_in_interrupt_shadow(const struct engine_cpu *cpu);

/* False under a 32-bit kernel, where the APIC alone has the task priority. */
bool engine_has_cr8(const struct engine_cpu *cpu);

/* These two also work on the running CPU, from a device. */
unsigned engine_get_cr8(struct engine_cpu *cpu);
void engine_set_cr8(struct engine_cpu *cpu, unsigned value);

/* Instructions run so far, by all CPUs. A block counts in full as it begins. */
uint64_t engine_instructions(const struct engine *engine);

/* Runs whole blocks until `count` instructions have run, or a block has an ending in `watch`. */
struct engine_exit engine_run(struct engine_cpu *cpu, uint64_t count, unsigned watch);

/* Runs up to `count` instructions, and stops inside a block. It costs a translation. */
struct engine_exit engine_step(struct engine_cpu *cpu, unsigned count);

/* From a device: ends the run after the current block. */
void engine_pause(struct engine *engine);
