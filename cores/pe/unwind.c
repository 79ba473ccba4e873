#include "cores/pe/unwind.h"

#include "cores/pe/epilogue.h"

enum {
    MAX_CHAIN_LENGTH = 32,
    MACHINE_FRAME_RSP = 24, /* above rip, cs and rflags */
    PATCHED_BYTES = 5,      /* at a function's start, which a probe's jump may have replaced */
};

struct unwinder {
    const struct pe_image *image;
    const struct pe_function *function;
    struct pe_unwind_registers registers;
    uint64_t *sp;
    const struct pe_unwind_port *port;
    struct pe_frame *frame;
    uint16_t argument_bytes;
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

static void finish_epilogue(struct unwinder *unwinder, const struct pe_epilogue *epilogue)
{
    uint64_t *general = unwinder->registers.general;

    *unwinder->sp = general[epilogue->base] + (uint64_t)(int64_t)epilogue->displacement;
    for (unsigned i = 0; i < epilogue->pop_count; i++) {
        pop(unwinder, &general[epilogue->pops[i]]);
    }
    unwinder->argument_bytes = epilogue->argument_bytes;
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
    struct pe_epilogue epilogue;

    if (!pe_unwind_info_read(unwinder->image, unwinder->function, &info)) {
        return false;
    }
    const bool in_prologue = offset < info.prologue_size;
    const uint64_t progress = in_prologue ? offset : UINT64_MAX;
    if (frame_register_is_set(&info, progress)) {
        unwinder->frame->establisher =
            unwinder->registers.general[info.frame_register] - info.frame_offset;
    }

    /* MSVC counts a late save as part of the prologue, and with it any early return before it. */
    if ((!in_prologue || offset >= PATCHED_BYTES) &&
        pe_epilogue_at(unwinder->image, unwinder->function, rva, &epilogue)) {
        finish_epilogue(unwinder, &epilogue);
        return true;
    }
    if (!undo_prologue(unwinder, &info, progress)) {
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
        *unwinder.sp += unwinder.argument_bytes;
    }
    return unwinder.unreadable ? PE_UNREADABLE_STACK : PE_OK;
}
