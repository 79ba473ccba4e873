#include "cores/pe/epilogue.h"

enum {
    MAX_JUMPS = 4,
    REX = 0x40,
    OPCODE_POP = 0x58,
    OPCODE_ADD_LARGE = 0x81,
    OPCODE_ADD_SMALL = 0x83,
    OPCODE_LEA = 0x8d,
    MODRM_ADD_RSP = 0xc4,
    MOD_MEMORY = 0,
    MOD_REGISTER = 3,
    MOD_SHIFT = 6,
    MIDDLE_SHIFT = 3, /* of ModRM's register, and of SIB's index */
    FIELD_MASK = 7,
    NO_INDEX = 4,
};

struct cursor {
    const struct pe_image *image;
    const struct pe_function *function;
    const uint8_t *code;
    struct x86_insn insn;
};

static bool move_to(struct cursor *cursor, uint64_t rva)
{
    if (rva < cursor->function->begin || rva >= cursor->function->end) {
        cursor->function = pe_function_at(cursor->image, rva);
        if (!cursor->function) {
            return false;
        }
    }
    const size_t size = (size_t)(cursor->function->end - rva);

    cursor->code = pe_image_at(cursor->image, rva, size);
    return cursor->code && x86_decode(cursor->code, size, X86_MODE_64, &cursor->insn) == X86_OK;
}

static enum x86_register register_in(const struct x86_insn *insn, uint8_t byte)
{
    return (byte & FIELD_MASK) + (insn->rex & X86_REX_B ? X86_R8 : X86_RAX);
}

/* The byte that names a memory operand's base: SIB if there is one, or else ModRM. */
static uint8_t base_byte(const uint8_t *code, const struct x86_insn *insn)
{
    return code[insn->modrm.offset + insn->modrm.size - 1];
}

static bool is_add_to_rsp(const uint8_t *code, const struct x86_insn *insn)
{
    return (x86_has_opcode(insn, X86_MAP_PRIMARY, OPCODE_ADD_LARGE) ||
            x86_has_opcode(insn, X86_MAP_PRIMARY, OPCODE_ADD_SMALL)) &&
           insn->rex == (REX | X86_REX_W) && code[insn->modrm.offset] == MODRM_ADD_RSP;
}

static bool is_lea_to_rsp(const uint8_t *code, const struct x86_insn *insn)
{
    if (!x86_has_opcode(insn, X86_MAP_PRIMARY, OPCODE_LEA) || insn->address_short ||
        (insn->rex & ~X86_REX_B) != (REX | X86_REX_W)) {
        return false;
    }
    const uint8_t modrm = code[insn->modrm.offset];
    const bool has_index =
        insn->modrm.size > 1 && (base_byte(code, insn) >> MIDDLE_SHIFT & FIELD_MASK) != NO_INDEX;
    const bool has_base = modrm >> MOD_SHIFT != MOD_REGISTER &&
                          (modrm >> MOD_SHIFT != MOD_MEMORY || insn->displacement.size == 0);

    return (modrm >> MIDDLE_SHIFT & FIELD_MASK) == X86_RSP && has_base && !has_index;
}

static bool take_release(const struct cursor *cursor, struct pe_epilogue *epilogue)
{
    if (is_add_to_rsp(cursor->code, &cursor->insn)) {
        epilogue->displacement = (int32_t)x86_field_value(cursor->code, cursor->insn.immediate);
        return true;
    }
    if (is_lea_to_rsp(cursor->code, &cursor->insn)) {
        epilogue->base = register_in(&cursor->insn, base_byte(cursor->code, &cursor->insn));
        epilogue->displacement = (int32_t)x86_field_value(cursor->code, cursor->insn.displacement);
        return true;
    }
    return false;
}

static bool is_pop(const struct x86_insn *insn)
{
    return !insn->vector && !insn->operand_16 && insn->map == X86_MAP_PRIMARY &&
           (insn->opcode & ~FIELD_MASK) == OPCODE_POP;
}

/* A jump to anywhere else stays within the function. */
static bool starts_function(const struct pe_image *image, uint64_t rva)
{
    const struct pe_function *holder = pe_function_at(image, rva);

    return !holder ||
           (holder->begin == rva && pe_function_classify(image, holder) == PE_FUNCTION_CALLED);
}

/*
 * The documented form goes through memory, with mod 00. A switch may do so too, but with an index.
 * Compilers mark any other form with REX.W.
 */
static bool is_indirect_tail_call(const uint8_t *code, const struct x86_insn *insn)
{
    return insn->flow == X86_FLOW_JUMP_INDIRECT &&
           ((insn->rex & X86_REX_W) ||
            (code[insn->modrm.offset] >> MOD_SHIFT == MOD_MEMORY && insn->modrm.size == 1));
}

bool pe_epilogue_at(const struct pe_image *image, const struct pe_function *function, uint64_t rva,
                    struct pe_epilogue *epilogue)
{
    struct cursor cursor = {.image = image, .function = function};
    const struct x86_insn *insn = &cursor.insn;
    unsigned jumps = 0;

    *epilogue = (struct pe_epilogue){.base = X86_RSP};
    for (bool is_first = true; move_to(&cursor, rva); is_first = false) {
        rva += insn->length;
        if (is_pop(insn) && epilogue->pop_count < COUNT_OF(epilogue->pops)) {
            epilogue->pops[epilogue->pop_count++] = (uint8_t)register_in(insn, insn->opcode);
        } else if (insn->flow == X86_FLOW_JUMP && jumps++ < MAX_JUMPS) {
            rva += (uint64_t)(int64_t)insn->relative;
            if (starts_function(image, rva)) {
                return true;
            }
        } else if (insn->flow == X86_FLOW_RETURN) {
            epilogue->argument_bytes = (uint16_t)x86_field_value(cursor.code, insn->immediate);
            return true;
        } else if (!is_first || !take_release(&cursor, epilogue)) {
            return is_indirect_tail_call(cursor.code, insn);
        }
    }
    return false;
}
