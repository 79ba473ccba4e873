/* A CPU and a little memory, for the emulator's tests. */
#pragma once

#include "cores/tests/test.h"
#include "cores/x86/emulate.h"

enum {
    CODE = 0x4000,
    DATA = 0x1000,
    STACK = DATA + 0x80,
    READ_ONLY = DATA + 0xc0,
    DATA_END = DATA + 0x100,
    GS_BASE = DATA + 0x20,
};

static struct {
    struct x86_cpu cpu;
    uint8_t bytes[DATA_END - DATA];
    struct x86_fault fault;
    struct x86_access last_access;
    unsigned access_count;
    unsigned races; /* before this many compare-exchanges, another CPU increments the first byte */
} rig;

static inline uint8_t *at(uint64_t address)
{
    return &rig.bytes[address - DATA];
}

static inline uint8_t *reach(const struct x86_access *access)
{
    const uint64_t address = access->address + (access->segment == X86_GS ? GS_BASE : 0);
    const uint64_t end = access->kind == X86_ACCESS_WRITE ? READ_ONLY : DATA_END;

    rig.last_access = *access;
    rig.access_count++;
    return range_fits(address - DATA, access->size, end - DATA) ? at(address) : NULL;
}

static inline bool copy(void *to, const void *from, size_t size)
{
    if (to && from) {
        __builtin_memcpy(to, from, size);
    }
    return to && from;
}

static inline bool rig_read(void *context, const struct x86_access *access, void *to,
                            struct x86_fault *fault)
{
    return copy(to, reach(access), access->size);
}

static inline bool rig_write(void *context, const struct x86_access *access, const void *from,
                             struct x86_fault *fault)
{
    return copy(reach(access), from, access->size);
}

static inline bool rig_compare_exchange(void *context, const struct x86_access *access,
                                        void *expected, const void *desired,
                                        struct x86_fault *fault)
{
    uint8_t *bytes = reach(access);

    if (!bytes) {
        return false;
    }
    if (rig.races) {
        rig.races--;
        bytes[0]++;
    }
    return __builtin_memcmp(bytes, expected, access->size) == 0
               ? copy(bytes, desired, access->size)
               : copy(expected, bytes, access->size);
}

/* Returns the general registers. */
static inline uint64_t *reset(void)
{
    __builtin_memset(&rig, 0, sizeof(rig));
    rig.cpu.registers[X86_RSP] = STACK;
    rig.cpu.features = UINT32_MAX;
    return rig.cpu.registers;
}

static inline enum x86_outcome step(enum x86_mode mode, const uint8_t *code, size_t size)
{
    static const struct x86_memory memory = {NULL, rig_read, rig_write, rig_compare_exchange};
    struct x86_prepared prepared;

    assert_int_equal(x86_prepare(code, size, mode, &prepared), X86_ACCEPTED);
    assert_int_equal(prepared.insn.length, size);
    rig.cpu.ip = CODE;
    rig.access_count = 0;
    return x86_emulate(&prepared, &rig.cpu, &memory, &rig.fault);
}

/* Runs an instruction that must fault and change nothing. Returns the vector. */
static inline enum x86_vector fault_of(enum x86_mode mode, const uint8_t *code, size_t size)
{
    static __typeof__(rig) before;

    rig.cpu.ip = CODE;
    before = rig;
    assert_int_equal(step(mode, code, size), X86_FAULTED);
    assert_memory_equal(&rig.cpu, &before.cpu, sizeof(rig.cpu));
    assert_memory_equal(rig.bytes, before.bytes, sizeof(rig.bytes));
    return rig.fault.vector;
}

#define RUN_32(code)   assert_int_equal(step(X86_MODE_32, BYTES(code)), X86_DONE)
#define RUN_64(code)   assert_int_equal(step(X86_MODE_64, BYTES(code)), X86_DONE)
#define FAULT_32(code) fault_of(X86_MODE_32, BYTES(code))
#define FAULT_64(code) fault_of(X86_MODE_64, BYTES(code))
