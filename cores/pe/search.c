#include "cores/pe/search.h"

#include "cores/pe/linkage.h"

#define MOVE_RCX_TO_R10 "\x4c\x8b\xd1"

enum {
    OPCODE_MOVE_TO_EAX = 0xb8,
    SERVICE_NUMBER_LIMIT = 0x4000, /* four tables */
};

static int digit_value(char digit)
{
    const int lower = digit | 0x20;

    if (digit >= '0' && digit <= '9') {
        return digit - '0';
    }
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool pe_signature_parse(struct pe_signature *signature, const char *text)
{
    size_t given = 0;

    for (signature->size = 0; *text != '\0'; text++) {
        if (*text == ' ' || *text == '\t' || *text == '\n') {
            continue;
        }
        const int high = digit_value(*text++);
        const int low = digit_value(*text);
        const bool is_any = text[-1] == '?' && *text == '?';

        if (signature->size == PE_LONGEST_SIGNATURE || (!is_any && (high < 0 || low < 0))) {
            return false;
        }
        signature->bytes[signature->size] = is_any ? 0 : (uint8_t)(high * 16 + low);
        signature->mask[signature->size++] = is_any ? 0 : UINT8_MAX;
        given += !is_any;
    }
    return given >= PE_SHORTEST_SIGNATURE;
}

static bool matches(const struct pe_signature *signature, const uint8_t *code)
{
    for (size_t i = 0; i < signature->size; i++) {
        if ((code[i] ^ signature->bytes[i]) & signature->mask[i]) {
            return false;
        }
    }
    return true;
}

size_t pe_signature_search(const struct pe_image *image, const struct pe_signature *signature,
                           uint32_t *rva)
{
    size_t count = 0;

    for (unsigned i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];
        const uint32_t size = pe_section_stored_size(section);
        const uint8_t *code = pe_image_at(image, section->rva, size);

        if (!code || !pe_image_is_code(image, section->rva) ||
            (section->characteristics & PE_SECTION_DISCARDABLE) ||
            pe_section_name_starts(section, "PAGE")) {
            continue;
        }
        for (uint32_t offset = 0; range_fits(offset, signature->size, size); offset++) {
            if (matches(signature, code + offset) && count++ == 0) {
                *rva = section->rva + offset;
            }
        }
    }
    return count;
}

bool pe_service_number(const struct pe_image *ntdll, const char *name, uint32_t *number)
{
    const size_t before = ntdll->pointer_size == sizeof(uint64_t) ? sizeof(MOVE_RCX_TO_R10) - 1 : 0;
    const uint32_t rva = pe_export_by_name(ntdll, name);
    const uint8_t *code = pe_image_at(ntdll, rva, before + 1 + sizeof(*number));

    if (rva == 0 || !code || code[before] != OPCODE_MOVE_TO_EAX ||
        (before != 0 && load32(code) << 8 != load32(MOVE_RCX_TO_R10) << 8)) {
        return false;
    }
    *number = load32(code + before + 1);
    return *number < SERVICE_NUMBER_LIMIT;
}
