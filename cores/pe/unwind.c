#include "cores/pe/unwind.h"

enum {
    MAX_CHAIN_LENGTH = 32,
    MACHINE_FRAME_RSP = 24, /* above rip, cs and rflags */
    REX_B = 1,
    MODRM_ADD_RSP = 0xc4,
};

struct unwinder {
    const struct pe_image *image;
    const struct pe_function *function;
    struct pe_unwind_registers registers;
    uint64_t *sp;
    const struct pe_unwind_port *port;
    struct pe_frame *frame;
    bool unreadable;
};

static void read_stack(struct unwinder *unwinder, uint64_t address, void *buffer, size_t size)
{
    if (!unwinder->port->read_stack(unwinder->port->context, address, buffer, size)) {
        unwinder->unreadable = true;
    }
}

static void pop(struct unwinder *unwinder, uint64_t *destination)
{
    const uint64_t address = *unwinder->sp;

    *unwinder->sp += sizeof(*destination);
    read_stack(unwinder, address, destination, sizeof(*destination));
}

static const uint8_t *decode_at(const struct unwinder *unwinder, uint64_t rva,
                                struct x86_insn *insn)
{
    if (rva >= unwinder->function->end) {
        return NULL;
    }
    const size_t size = (size_t)(unwinder->function->end - rva);
    const uint8_t *code = pe_image_at(unwinder->image, rva, size);
    return code && x86_decode(code, size, X86_MODE_64, insn) == X86_OK ? code : NULL;
}

static int32_t small_or_large(const uint8_t *code, struct x86_field field)
{
    if (field.size == 0) {
        return 0;
    }
    return field.size == 1 ? (int8_t)code[field.offset] : (int32_t)load32(code + field.offset);
}

/* Recognises `add rsp, n` and `lea rsp, [frame + n]`, and gives the stack pointer after it. */
static bool frees_frame(const struct unwinder *unwinder, const struct pe_unwind_info *info,
                        const uint8_t *code, const struct x86_insn *insn, uint64_t *sp)
{
    const uint8_t modrm = code[insn->modrm.offset];

    if (insn->rex == 0x48 && modrm == MODRM_ADD_RSP &&
        (x86_has_opcode(insn, X86_MAP_PRIMARY, 0x81) ||
         x86_has_opcode(insn, X86_MAP_PRIMARY, 0x83))) {
        *sp += (uint64_t)(int64_t)small_or_large(code, insn->immediate);
        return true;
    }

    const unsigned base = (modrm & 7U) | (insn->rex & REX_B ? 8 : 0);
    if ((insn->rex & ~REX_B) == 0x48 && x86_has_opcode(insn, X86_MAP_PRIMARY, 0x8d) &&
        ((modrm >> 3) & 7) == X86_RSP && info->frame_register != 0 &&
        base == info->frame_register) {
        *sp = unwinder->registers.general[base] +
              (uint64_t)(int64_t)small_or_large(code, insn->displacement);
        return true;
    }
    return false;
}

static bool is_pop(const struct x86_insn *insn)
{
    return !insn->vector && insn->map == X86_MAP_PRIMARY && (insn->opcode & 0xf8) == 0x58;
}

/* True for a return or a tail call. A jump to another part of the same function is neither. */
static bool leaves_function(const struct unwinder *unwinder, uint64_t rva, const uint8_t *code,
                            const struct x86_insn *insn)
{
    if (insn->flow == X86_FLOW_JUMP) {
        const uint64_t target = rva + insn->length + (uint64_t)(int64_t)insn->relative;
        const struct pe_function *holder = pe_function_at(unwinder->image, target);
        return !holder || (holder->begin == target &&
                           pe_function_classify(unwinder->image, holder) == PE_FUNCTION_CALLED);
    }
    if (insn->flow == X86_FLOW_JUMP_INDIRECT) {
        /* Compilers mark a tail call with REX.W, to tell it from the jump of a switch. */
        return (insn->rex & 0xf8) == 0x48 || code[insn->modrm.offset] == 0x25;
    }
    return insn->flow == X86_FLOW_RETURN;
}

/*
 * Unwind codes describe only the prologue. If `rva` is in an epilogue, this runs the rest of it up
 * to the return and says so. With `apply` false it only looks.
 */
static bool run_epilogue(struct unwinder *unwinder, const struct pe_unwind_info *info, uint64_t rva,
                         bool apply)
{
    struct x86_insn insn;
    uint64_t unused_sp = 0;
    const uint8_t *code = decode_at(unwinder, rva, &insn);

    if (code && frees_frame(unwinder, info, code, &insn, apply ? unwinder->sp : &unused_sp)) {
        rva += insn.length;
        code = decode_at(unwinder, rva, &insn);
    }
    while (code && is_pop(&insn)) {
        if (apply) {
            const unsigned number = (insn.opcode & 7U) | (insn.rex & REX_B ? 8 : 0);
            pop(unwinder, &unwinder->registers.general[number]);
        }
        rva += insn.length;
        code = decode_at(unwinder, rva, &insn);
    }
    return code && leaves_function(unwinder, rva, code, &insn);
}

static void undo_code(struct unwinder *unwinder, const struct pe_unwind_code *code)
{
    uint64_t *general = unwinder->registers.general;
    const uint64_t saved_at = unwinder->frame->establisher + code->bytes;

    switch (code->operation) {
    case PE_UNWIND_PUSH:
        pop(unwinder, &general[code->operand]);
        break;
    case PE_UNWIND_ALLOCATE_LARGE:
    case PE_UNWIND_ALLOCATE_SMALL:
        *unwinder->sp += code->bytes;
        break;
    case PE_UNWIND_SET_FRAME:
        *unwinder->sp = unwinder->frame->establisher;
        break;
    case PE_UNWIND_SAVE:
    case PE_UNWIND_SAVE_FAR:
        read_stack(unwinder, saved_at, &general[code->operand], sizeof(*general));
        break;
    case PE_UNWIND_SAVE_XMM:
    case PE_UNWIND_SAVE_XMM_FAR:
        if (unwinder->registers.xmm) {
            read_stack(unwinder, saved_at, unwinder->registers.xmm[code->operand], 16);
        }
        break;
    case PE_UNWIND_MACHINE_FRAME: {
        const uint64_t slot = *unwinder->sp + (code->operand ? sizeof(uint64_t) : 0);
        read_stack(unwinder, slot, unwinder->registers.ip, sizeof(uint64_t));
        read_stack(unwinder, slot + MACHINE_FRAME_RSP, unwinder->sp, sizeof(uint64_t));
        unwinder->frame->return_slot = slot;
        unwinder->frame->interrupted = true;
        break;
    }
    case PE_UNWIND_EPILOGUE:
        break;
    }
}

/* Undoes the steps that have happened by `offset`. */
static bool undo_prologue(struct unwinder *unwinder, const struct pe_unwind_info *info,
                          uint64_t offset)
{
    for (unsigned slot = 0; slot < info->slot_count;) {
        struct pe_unwind_code code;

        if (!pe_unwind_code_read(info, &slot, &code)) {
            return false;
        }
        if (code.done_at <= offset) {
            undo_code(unwinder, &code);
        }
    }
    return true;
}

static bool frame_register_is_set(const struct pe_unwind_info *info, uint64_t offset)
{
    struct pe_unwind_code code;

    for (unsigned slot = 0; slot < info->slot_count && pe_unwind_code_read(info, &slot, &code);) {
        if (code.operation == PE_UNWIND_SET_FRAME) {
            return code.done_at <= offset;
        }
    }
    return info->frame_register != 0; /* by the parent's prologue */
}

static bool undo_function(struct unwinder *unwinder, uint64_t rva)
{
    const uint64_t offset = rva - unwinder->function->begin;
    struct pe_unwind_info info;

    if (!pe_unwind_info_read(unwinder->image, unwinder->function, &info)) {
        return false;
    }
    if (frame_register_is_set(&info, offset)) {
        unwinder->frame->establisher =
            unwinder->registers.general[info.frame_register] - info.frame_offset;
    }

    const bool in_prologue = offset < info.prologue_size;
    if (!in_prologue && run_epilogue(unwinder, &info, rva, false)) {
        return run_epilogue(unwinder, &info, rva, true);
    }
    if (!undo_prologue(unwinder, &info, offset)) {
        return false;
    }
    const bool has_own_handler = !info.parent;
    for (unsigned length = 0; info.parent; length++) {
        if (length == MAX_CHAIN_LENGTH ||
            !pe_unwind_info_read(unwinder->image, info.parent, &info) ||
            !undo_prologue(unwinder, &info, UINT64_MAX)) {
            return false;
        }
    }
    if (!(in_prologue && has_own_handler)) {
        unwinder->frame->handler_flags = info.flags;
        unwinder->frame->handler = info.handler;
        unwinder->frame->handler_data = info.handler_data;
    }
    return true;
}

enum pe_status pe_unwind(const struct pe_image *image, uint64_t base,
                         const struct pe_function *function, struct pe_unwind_registers registers,
                         const struct pe_unwind_port *port, struct pe_frame *frame)
{
    struct unwinder unwinder = {
        .image = image,
        .function = function,
        .registers = registers,
        .sp = &registers.general[X86_RSP],
        .port = port,
        .frame = frame,
    };

    *frame = (struct pe_frame){.establisher = *unwinder.sp};
    if (function && !undo_function(&unwinder, *registers.ip - base)) {
        return PE_BAD_UNWIND_DATA;
    }
    if (!frame->interrupted) {
        frame->return_slot = *unwinder.sp;
        pop(&unwinder, registers.ip);
    }
    return unwinder.unreadable ? PE_UNREADABLE_STACK : PE_OK;
}
