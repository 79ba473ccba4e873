/* Which memory the next instruction will read and write. */
#pragma once

#include <Zydis/Zydis.h>

#include "sim/machine/memory.h"

enum {
    MAX_ACCESSES = 3
};

struct access {
    uint64_t address;
    size_t size;
    bool reads;
    bool writes;
};

struct accesses {
    struct access all[MAX_ACCESSES];
    size_t count;
};

/* Returns false if the instruction at ip is unmapped or invalid. `operands` may be NULL. */
bool access_decode(const struct physical_memory *memory, const struct cpu_registers *registers,
                   ZydisDecodedInstruction *insn, ZydisDecodedOperand *operands);

/* One round of a string instruction counts. Descriptors and page tables do not. */
struct accesses access_list(const struct physical_memory *memory,
                            const struct cpu_registers *registers);

static inline bool access_overlaps(const struct access *access, uint64_t address, uint64_t size)
{
    return access->address - address < size || address - access->address < access->size;
}
