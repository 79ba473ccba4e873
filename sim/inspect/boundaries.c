#include "sim/inspect/boundaries.h"

GArray *function_boundaries(struct module *module, const struct function *function)
{
    g_autofree bool *starts = g_new0(bool, function->size);
    g_autoptr(GArray) pending = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    GArray *offsets = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    const uint8_t *code = pe_image_at(&module->pe, function->rva, function->size);
    struct x86_insn insn;

    g_array_set_size(pending, code ? 1 : 0);
    for (size_t i = 0; i < pending->len; i++) {
        uint32_t offset = g_array_index(pending, uint32_t, i);

        while (offset < function->size && !starts[offset] &&
               x86_decode(code + offset, function->size - offset, pe_image_mode(&module->pe),
                          &insn) == X86_OK) {
            const uint32_t target = offset + insn.length + (uint32_t)insn.relative;

            starts[offset] = true;
            offset += insn.length;
            if (x86_is_relative_branch(&insn) && !x86_is_call(&insn)) {
                g_array_append_val(pending, target);
            }
            if (insn.flow == X86_FLOW_JUMP || insn.flow == X86_FLOW_JUMP_INDIRECT ||
                insn.flow >= X86_FLOW_RETURN) {
                break;
            }
        }
    }
    for (uint32_t offset = 0; offset < function->size; offset++) {
        if (starts[offset]) {
            g_array_append_val(offsets, offset);
        }
    }
    return offsets;
}
