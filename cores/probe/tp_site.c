#include "cores/probe/tp_site.h"

/* The name of a section is padded with zeros, and so is `name`. */
static bool is_named(const struct pe_section *section, const char name[static 8])
{
    return load64(section->name) == load64(name);
}

static const char *refusal_of_section(const struct pe_section *section)
{
    if (!section || !(section->characteristics & PE_SECTION_EXECUTE)) {
        return "it is not in an executable section";
    }
    if ((section->characteristics & PE_SECTION_DISCARDABLE) || is_named(section, "INIT\0\0\0")) {
        return "it is INIT code, which is discarded once its module has started";
    }
    /* There a trap may find the user's stack, or the user's page tables. */
    if (is_named(section, ".trap\0\0") || is_named(section, "KVASCODE")) {
        return "it is in the trap entry section";
    }
    return NULL;
}

const char *tp_prepare(const struct pe_image *image, uint32_t rva, struct x86_prepared *instruction)
{
    const struct pe_section *section = pe_image_section(image, rva);
    const char *reason = refusal_of_section(section);

    if (reason) {
        return reason;
    }
    const uint32_t offset = rva - section->rva;
    const uint32_t stored = pe_section_stored_size(section);
    const uint32_t rest = offset < stored ? stored - offset : 0;
    const uint32_t size = rest < X86_MAX_LENGTH ? rest : X86_MAX_LENGTH;
    const uint8_t *code = size != 0 ? pe_image_at(image, rva, size) : NULL;

    if (!code) {
        return "the file holds no code for it";
    }
    const enum x86_refusal refusal = x86_prepare(code, size, pe_image_mode(image), instruction);
    return refusal == X86_ACCEPTED ? NULL : x86_refusal_text(refusal);
}

const char *tp_plan(const struct pe_image *image, uint32_t rva, struct patch_site *site)
{
    struct x86_prepared instruction;
    const char *reason = tp_prepare(image, rva, &instruction);

    if (!reason) {
        const uint8_t length = instruction.insn.length;

        *site = (struct patch_site){
            .function = rva,
            .displaced = length,
            .checksum = patch_checksum(instruction.mode, instruction.code, length),
        };
    }
    return reason;
}
