/* An engine with no devices to speak of. Its CPUs are in 64-bit mode, with paging off. */
#pragma once

#include "sim/machine/engine.h"
#include "sim/tests/test.h"

enum {
    RAM_SIZE = 8 << 20,
    CODE = 0x100000,
    HLT = 0xf4,
};

static struct ram ram;

static inline uint32_t read_apic(void *context, uint32_t offset)
{
    return 0;
}

static inline void write_apic(void *context, uint32_t offset, uint32_t value)
{
}

static inline uint32_t read_port(void *context, uint16_t port, unsigned size)
{
    return 0;
}

static inline void write_port(void *context, uint16_t port, unsigned size, uint32_t value)
{
}

static inline uint64_t read_tsc(void *context)
{
    return 0x1122334455;
}

static inline struct cpuid_result cpuid(void *context, uint32_t leaf, uint32_t subleaf)
{
    return cpuid_answer(leaf, subleaf, 0, 1);
}

static inline struct engine *create(void)
{
    static const struct emulator_devices devices = {read_apic, write_apic, read_port, write_port,
                                                    read_tsc,  cpuid,      NULL};
    struct engine *engine = engine_create(
        &ram, &(struct engine_config){.devices = devices, .checks_patches = true}, NULL);

    assert_non_null(engine);
    return engine;
}

static inline void go_to(struct emulator_cpu *cpu, uint64_t ip)
{
    struct cpu_registers registers;

    emulator_get_registers(cpu, &registers);
    registers.ip = ip;
    registers.flags = RFLAGS_FIXED;
    emulator_set_registers(cpu, &registers);
}

static inline struct cpu_registers registers_of(const struct emulator_cpu *cpu)
{
    struct cpu_registers registers;

    emulator_get_registers(cpu, &registers);
    return registers;
}
