#include "sim/machine/update.h"

#include "sim/machine/access.h"

void update_begin(struct update *update, const struct ram *ram,
                  const struct cpu_registers *registers)
{
    const struct physical_memory memory = ram_as_memory(ram);
    const struct accesses list = access_list(&memory, registers);
    const struct access *access = &list.all[0];
    ZydisDecodedInstruction insn;
    struct page_mapping mapping;

    if (list.count == 1 && access->reads && access->writes &&
        access->size <= sizeof(update->value) &&
        access->address % PAGE_SIZE + access->size <= PAGE_SIZE &&
        access_decode(&memory, registers, &insn, NULL) &&
        !(insn.attributes & ZYDIS_ATTRIB_HAS_LOCK) && insn.mnemonic != ZYDIS_MNEMONIC_XCHG &&
        memory_translate(&memory, registers, access->address, &mapping) && mapping.writable &&
        memory.read(memory.context, mapping.physical, update->value, access->size)) {
        update->physical = mapping.physical;
        update->size = (uint8_t)access->size;
    }
}

void update_swap(struct update *update, const struct ram *ram)
{
    const struct update given = *update;

    memcpy(update->value, ram->bytes + given.physical, given.size);
    ram_write(ram, given.physical, given.value, given.size);
}
