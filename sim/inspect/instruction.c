#include "sim/inspect/instruction.h"

#include <Zydis/Zydis.h>

#include "cores/pe/map.h"
#include "cores/probe/tp.h"

size_t instruction_read_bytes(const struct guest *guest, uint64_t address, uint8_t *bytes,
                              size_t size)
{
    const size_t resident = memory_read(guest->memory, guest->cpu, address, bytes, size);
    const struct module *module = system_module_at(guest->system, address + resident);
    const size_t rva = module ? address + resident - module->base : 0;

    if (resident == size || !module || module->is_unloaded || !pe_image_is_code(&module->pe, rva)) {
        return resident;
    }
    g_autofree uint8_t *image = g_memdup2(module->pe.data, module->pe.size);
    const size_t rest =
        MIN(size - resident, MIN(module->pe.size - rva, PAGE_SIZE - rva % PAGE_SIZE));

    pe_map_relocate(&module->pe, image, module->base);
    memcpy(bytes + resident, image + rva, rest);
    return resident + rest +
           instruction_read_bytes(guest, address + resident + rest, bytes + resident + rest,
                                  size - resident - rest);
}

/* Puts back the byte that a tracepoint's INT3 covers. No relocation changes an opcode. */
static void uncover(const struct system *system, uint64_t ip, uint8_t *first)
{
    const struct probe *probe = system_tracepoint_at(system, ip);

    if (probe && *first == TP_INT3) {
        *first = probe->module->pe.data[probe->site.function];
    }
}

struct instruction instruction_read(const struct guest *guest, uint64_t ip)
{
    uint8_t code[X86_MAX_LENGTH] = {0};
    const size_t size = instruction_read_bytes(guest, ip, code, sizeof(code));

    uncover(guest->system, ip, code);
    return instruction_decode(guest, ip, code, size);
}

struct instruction instruction_decode(const struct guest *guest, uint64_t ip, const uint8_t *code,
                                      size_t size)
{
    if (size == 0) {
        return (struct instruction){0};
    }
    const ZydisMachineMode mode =
        cpu_in_64_bit_code(guest->cpu) ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32;
    ZydisDisassembledInstruction insn;
    const bool decodes = ZYAN_SUCCESS(ZydisDisassembleIntel(mode, ip, code, size, &insn));
    GString *bytes = g_string_new(NULL);

    for (size_t i = 0; i < (decodes ? insn.info.length : size); i++) {
        g_string_append_printf(bytes, "%s%02x", i ? " " : "", code[i]);
    }
    return (struct instruction){
        .text = g_strdup(decodes ? insn.text : "(not an instruction)"),
        .bytes = g_string_free(bytes, FALSE),
        .is_valid = decodes && insn.info.mnemonic != ZYDIS_MNEMONIC_UD0 &&
                    insn.info.mnemonic != ZYDIS_MNEMONIC_UD1 &&
                    insn.info.mnemonic != ZYDIS_MNEMONIC_UD2,
    };
}

void instruction_clear(struct instruction *instruction)
{
    g_free(instruction->bytes);
    g_free(instruction->text);
}

json_t *instruction_json(const struct instruction *instruction)
{
    return instruction->text
               ? json_pack("{ss ss}", "bytes", instruction->bytes, "text", instruction->text)
               : NULL;
}
