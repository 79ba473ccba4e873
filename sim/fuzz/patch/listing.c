/* A case's function, its patch and its stub, disassembled. */
#include <inttypes.h>

#include "sim/fuzz/patch/function.h"

static void list(const struct function *function, const uint8_t *bytes, size_t size,
                 uint64_t address, FILE *out)
{
    static const uint8_t long_jump[] = {0xff, 0x25, 0,
                                        0,    0,    0}; /* jmp [rip]; its address follows */
    ZydisDecodedInstruction insn;
    ZydisDecoder decoder;

    zydis_init(&decoder, function->arch);
    for (size_t at = 0, length = 0; at < size; at += length) {
        struct code code = {0};

        memcpy(code.bytes, bytes + at, MIN(size - at, sizeof(code.bytes)));
        length = ZYAN_SUCCESS(
                     ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + at, size - at, &insn))
                     ? insn.length
                     : 1;
        g_autofree char *text = code_describe(&code, length, function->arch, address + at);
        fprintf(out, "    %" PRIx64 "  %s\n", address + at, text);

        if (memcmp(code.bytes, long_jump, sizeof(long_jump)) == 0 && length == sizeof(long_jump)) {
            fprintf(out, "    %" PRIx64 "  (the address %" PRIx64 ")\n", address + at + length,
                    load64(code.bytes + length));
            length = PATCH_LONG_JUMP_SIZE;
        }
    }
}

void function_print(const struct function *function, bool is_patched, FILE *out)
{
    const struct patch_site *site = &function->site;
    const uint64_t address = function_address(function);
    const uint8_t *image = function->patched.image;

    fputs("  the function\n", out);
    list(function, function->plain.image + function->start, function->exit - function->start,
         address, out);
    if (!is_patched) {
        return;
    }
    const uint64_t jump = patch_far_return_address(site, address) - PATCH_JUMP_SIZE;

    fputs("  its patch\n", out);
    if (site->is_hotpatch) {
        list(function, image + function->start, PATCH_SHORT_JUMP_SIZE, address, out);
    }
    list(function, image + (jump - function->image_address), PATCH_JUMP_SIZE, jump, out);
    if (function->is_far) {
        list(function, image + FUNCTION_GATEWAY, PATCH_GATEWAY_SIZE,
             function->image_address + FUNCTION_GATEWAY, out);
    }
    fputs("  its stub\n", out);
    list(function, function->patched.stub, function->stub_size, function->stub_address, out);
}
