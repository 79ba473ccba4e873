/*
 * The input is a PE file. It is unwound from each byte at the start and the end of its functions.
 */
#include "cores/pe/unwind.h"

#include "sim/fuzz/readers/target.h"

#define STACK_BASE 0xffffd00000000000ULL

enum {
    MAX_FUNCTIONS = 32,
    EDGE_BYTES = 24, /* at either end */
    STACK_SIZE = 4 << 20,
    XMM_COUNT = 16,
    XMM_SIZE = 16,
};

/* Each word holds its own address, so a register that is restored still points into the stack. */
static bool read_stack(void *context, uint64_t address, void *buffer, size_t size)
{
    if (!range_fits(address - STACK_BASE, size, STACK_SIZE)) {
        return false;
    }
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        store64((uint8_t *)buffer + offset, address + offset);
    }
    return true;
}

static void unwind_from(const struct pe_image *image, uint32_t rva)
{
    const struct pe_function *function = pe_function_at(image, rva);
    uint64_t ip = image->preferred_base + rva;
    uint64_t general[X86_REGISTER_COUNT];
    uint8_t xmm[XMM_COUNT][XMM_SIZE];
    const struct pe_unwind_registers registers = {&ip, general, rva % 2 ? xmm : NULL};
    struct pe_frame frame;

    assert(!function || (function->begin <= rva && rva < function->end));
    for (size_t i = 0; i < COUNT_OF(general); i++) {
        general[i] = STACK_BASE + STACK_SIZE / 4;
    }
    if (pe_unwind(image, image->preferred_base, function, registers,
                  &(struct pe_unwind_port){read_stack, NULL}, &frame) == PE_OK) {
        assert(ip == frame.return_slot);
        assert(frame.handler == 0 || frame.handler_flags != 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pe_image image;
    size_t count;

    if (pe_image_open(&image, data, size, PE_LAYOUT_FILE) != PE_OK) {
        return 0;
    }
    const struct pe_function *functions = pe_functions(&image, &count);
    for (size_t i = 0; i < count && i < MAX_FUNCTIONS; i++) {
        const uint32_t length = functions[i].end - functions[i].begin;

        pe_function_classify(&image, &functions[i]);
        for (uint32_t offset = 0; offset < length && offset < EDGE_BYTES; offset++) {
            unwind_from(&image, functions[i].begin + offset);
            if (length - offset > EDGE_BYTES) {
                unwind_from(&image, functions[i].end - 1 - offset);
            }
        }
    }
    return 0;
}
