#include "cores/pe/config.h"

/* 0 if the configuration ends before the field. */
static uint64_t read_field(const struct pe_image *image, enum pe_load_config_field field)
{
    const struct pe_directory directory = pe_image_directory(image, PE_DIRECTORY_LOAD_CONFIG);
    const uint32_t first =
        image->pointer_size == 8 ? PE_LOAD_CONFIG_COOKIE_64 : PE_LOAD_CONFIG_COOKIE_32;
    const uint32_t offset = first + field * image->pointer_size;
    const uint32_t size = field == PE_CONFIG_GUARD_FLAGS ? sizeof(uint32_t) : image->pointer_size;
    const void *own_size = pe_image_at(image, directory.rva, sizeof(uint32_t));
    const void *bytes = pe_image_at(image, (uint64_t)directory.rva + offset, size);

    /* The structure's first field is its true size; old linkers put 64 in the directory. */
    if (directory.rva == 0 || !own_size || !bytes || load32(own_size) < offset + size) {
        return 0;
    }
    return size == sizeof(uint64_t) ? load64(bytes) : load32(bytes);
}

uint64_t pe_image_security_cookie(const struct pe_image *image)
{
    return read_field(image, PE_CONFIG_COOKIE);
}

void pe_listed_functions_visit(const struct pe_image *image, enum pe_function_list list,
                               pe_rva_visitor *visit, void *context)
{
    const bool is_guard = list == PE_GUARD_TARGETS;
    const uint64_t address =
        read_field(image, is_guard ? PE_CONFIG_GUARD_TABLE : PE_CONFIG_HANDLER_TABLE);
    const uint32_t count =
        (uint32_t)read_field(image, is_guard ? PE_CONFIG_GUARD_COUNT : PE_CONFIG_HANDLER_COUNT);
    const uint32_t flags = is_guard ? (uint32_t)read_field(image, PE_CONFIG_GUARD_FLAGS) : 0;
    const size_t stride = sizeof(uint32_t) + (flags >> PE_GUARD_EXTRA_BYTES_SHIFT);
    const uint8_t *entries =
        address ? pe_image_at(image, address - image->preferred_base, (uint64_t)count * stride)
                : NULL;

    for (uint32_t i = 0; entries && i < count; i++) {
        visit(context, load32(entries + i * stride));
    }
}
