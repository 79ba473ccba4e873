#include "cores/pe/unwind_info.h"

struct unwind_header {
    uint8_t version_and_flags;
    uint8_t prologue_size;
    uint8_t slot_count;
    uint8_t frame;
} WIRE_FORMAT;

enum {
    SLOT_SIZE = 2,
    /* Set in `unwind_info` when it is the RVA of another entry, whose data this one shares. */
    INDIRECT_ENTRY = 1,
};

const struct pe_function *pe_functions(const struct pe_image *image, size_t *count)
{
    const struct pe_directory directory = pe_image_directory(image, PE_DIRECTORY_EXCEPTION);
    const struct pe_function *functions = pe_image_at(image, directory.rva, directory.size);

    *count = functions ? directory.size / sizeof(*functions) : 0;
    return *count ? functions : NULL;
}

const struct pe_function *pe_function_at(const struct pe_image *image, uint64_t rva)
{
    size_t low = 0;
    size_t high;
    const struct pe_function *functions = pe_functions(image, &high);

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (rva < functions[middle].begin) {
            high = middle;
        } else if (rva >= functions[middle].end) {
            low = middle + 1;
        } else {
            return &functions[middle];
        }
    }
    return NULL;
}

/* Reads what follows the codes: the parent's entry, or the handler and its data. */
static bool read_trailer(const struct pe_image *image, uint64_t rva, struct pe_unwind_info *info)
{
    if (info->flags & PE_UNWIND_CHAINED) {
        info->parent = pe_image_at(image, rva, sizeof(*info->parent));
        return info->parent != NULL;
    }
    if (info->flags & (PE_UNWIND_EXCEPTION_HANDLER | PE_UNWIND_TERMINATION_HANDLER)) {
        const void *handler = pe_image_at(image, rva, sizeof(uint32_t));
        if (!handler) {
            return false;
        }
        info->handler = load32(handler);
        info->handler_data = (uint32_t)(rva + sizeof(uint32_t));
    }
    return true;
}

static void read_frame(const struct unwind_header *header, struct pe_unwind_info *info)
{
    info->frame_register = header->frame & 0xf;
    info->frame_offset = (header->frame >> 4) * 16U;
}

/* It is read as a chained entry without codes, which repeats its parent's frame register. */
static bool read_indirect(const struct pe_image *image, uint32_t rva, struct pe_unwind_info *info)
{
    info->flags = PE_UNWIND_CHAINED;
    if (!read_trailer(image, rva, info) || (info->parent->unwind_info & INDIRECT_ENTRY)) {
        return false;
    }
    const struct unwind_header *header =
        pe_image_at(image, info->parent->unwind_info, sizeof(*header));
    if (header) {
        read_frame(header, info);
    }
    return header != NULL;
}

bool pe_unwind_info_read(const struct pe_image *image, const struct pe_function *function,
                         struct pe_unwind_info *info)
{
    *info = (struct pe_unwind_info){0};
    if (function->unwind_info & INDIRECT_ENTRY) {
        return read_indirect(image, function->unwind_info - INDIRECT_ENTRY, info);
    }

    const struct unwind_header *header = pe_image_at(image, function->unwind_info, sizeof(*header));
    if (!header || !pe_image_at(image, function->unwind_info,
                                sizeof(*header) + (size_t)header->slot_count * SLOT_SIZE)) {
        return false;
    }
    const unsigned version = header->version_and_flags & 7;
    if (version != 1 && version != 2) {
        return false;
    }
    info->flags = header->version_and_flags >> 3;
    info->prologue_size = header->prologue_size;
    read_frame(header, info);
    info->slots = (const uint8_t *)(header + 1);
    info->slot_count = header->slot_count;
    return read_trailer(
        image, function->unwind_info + sizeof(*header) + align_up(info->slot_count, 2) * SLOT_SIZE,
        info);
}

bool pe_unwind_code_read(const struct pe_unwind_info *info, unsigned *slot,
                         struct pe_unwind_code *code)
{
    const uint8_t *bytes = info->slots + (size_t)*slot * SLOT_SIZE;
    unsigned extra_slots = 0;
    unsigned scale = 8;

    *code = (struct pe_unwind_code){
        .operation = (enum pe_unwind_operation)(bytes[1] & 0xf),
        .done_at = bytes[0],
        .operand = bytes[1] >> 4,
    };
    switch (code->operation) {
    case PE_UNWIND_PUSH:
    case PE_UNWIND_SET_FRAME:
    case PE_UNWIND_EPILOGUE:
    case PE_UNWIND_MACHINE_FRAME:
        break;
    case PE_UNWIND_ALLOCATE_SMALL:
        code->bytes = code->operand * 8 + 8;
        break;
    case PE_UNWIND_ALLOCATE_LARGE:
        extra_slots = code->operand ? 2 : 1;
        break;
    case PE_UNWIND_SAVE:
        extra_slots = 1;
        break;
    case PE_UNWIND_SAVE_XMM:
        extra_slots = 1;
        scale = 16;
        break;
    case PE_UNWIND_SAVE_FAR:
    case PE_UNWIND_SAVE_XMM_FAR:
        extra_slots = 2;
        break;
    default:
        return false;
    }

    *slot += 1 + extra_slots;
    if (*slot > info->slot_count) {
        return false;
    }
    if (extra_slots != 0) {
        code->bytes =
            extra_slots == 1 ? load16(bytes + SLOT_SIZE) * scale : load32(bytes + SLOT_SIZE);
    }
    return true;
}

enum pe_function_kind pe_function_classify(const struct pe_image *image,
                                           const struct pe_function *function)
{
    enum pe_function_kind kind = PE_FUNCTION_CALLED;
    struct pe_unwind_info info;

    if (!pe_unwind_info_read(image, function, &info) || info.parent) {
        return PE_FUNCTION_FRAGMENT;
    }
    for (unsigned slot = 0; slot < info.slot_count;) {
        struct pe_unwind_code code;

        if (!pe_unwind_code_read(&info, &slot, &code)) {
            return PE_FUNCTION_FRAGMENT;
        }
        if (code.operation == PE_UNWIND_MACHINE_FRAME) {
            return PE_FUNCTION_TRAP_HANDLER;
        }
        /* GCC describes a function's cold part with steps that precede its first byte. */
        if (code.done_at == 0 && code.operation != PE_UNWIND_EPILOGUE) {
            kind = PE_FUNCTION_FRAGMENT;
        }
    }
    return kind;
}

bool pe_has_handler_at(const struct pe_image *image, uint64_t rva)
{
    const struct pe_function *entry = pe_function_at(image, rva);
    struct pe_unwind_info info;

    return entry && pe_unwind_info_read(image, entry, &info) &&
           (info.flags & (PE_UNWIND_EXCEPTION_HANDLER | PE_UNWIND_TERMINATION_HANDLER));
}
