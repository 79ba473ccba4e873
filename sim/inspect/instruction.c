/* The instruction at which a post-mortem stands. */
#include <Zydis/Zydis.h>

#include "cores/pe/map.h"
#include "cores/probe/tp.h"
#include "sim/inspect/postmortem.h"

/* Code that is paged out comes from its file. Returns how many bytes there are. */
static size_t read_code(const struct guest *guest, uint64_t ip, uint8_t code[X86_MAX_LENGTH])
{
    const size_t resident = memory_read(guest->memory, guest->cpu, ip, code, X86_MAX_LENGTH);
    const struct module *module = system_module_at(guest->system, ip);

    if (resident == X86_MAX_LENGTH || !module || module->is_unloaded) {
        return resident;
    }
    g_autofree uint8_t *image = g_memdup2(module->pe.data, module->pe.size);
    const size_t rva = ip - module->base;
    const size_t size = MAX(resident, MIN(X86_MAX_LENGTH, module->pe.size - rva));

    pe_map_relocate(&module->pe, image, module->base);
    if (size > resident) {
        memcpy(code + resident, image + rva + resident, size - resident);
    }
    return size;
}

/* Puts back the byte that a tracepoint's INT3 covers. No relocation changes an opcode. */
static void uncover(const struct system *system, uint64_t ip, uint8_t *first)
{
    const struct probe *probe = system_tracepoint_at(system, ip);

    if (probe && *first == TP_INT3) {
        *first = probe->module->pe.data[probe->site.function];
    }
}

void postmortem_disassemble(struct postmortem *postmortem, const struct guest *guest)
{
    const struct cpu_registers *registers = &postmortem->registers;
    uint8_t code[X86_MAX_LENGTH];
    const size_t size = read_code(guest, registers->ip, code);
    ZydisDisassembledInstruction insn;

    if (size == 0) {
        return;
    }
    uncover(guest->system, registers->ip, code);

    const ZydisMachineMode mode =
        cpu_in_64_bit_code(registers) ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32;
    const bool decodes =
        ZYAN_SUCCESS(ZydisDisassembleIntel(mode, registers->ip, code, size, &insn));
    GString *bytes = g_string_new(NULL);

    for (size_t i = 0; i < (decodes ? insn.info.length : size); i++) {
        g_string_append_printf(bytes, "%s%02x", i ? " " : "", code[i]);
    }
    postmortem->instruction_bytes = g_string_free(bytes, FALSE);
    postmortem->instruction = g_strdup(decodes ? insn.text : "(not an instruction)");
    postmortem->instruction_is_valid = decodes && insn.info.mnemonic != ZYDIS_MNEMONIC_UD0 &&
                                       insn.info.mnemonic != ZYDIS_MNEMONIC_UD1 &&
                                       insn.info.mnemonic != ZYDIS_MNEMONIC_UD2;
}
