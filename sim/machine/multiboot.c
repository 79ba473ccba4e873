#include "sim/machine/multiboot.h"

#include "fakekernel/boot/multiboot.h"

enum {
    LOWER_MEMORY_KIB = 639
};

static bool find_header(GBytes *image, struct multiboot_header *header, size_t *offset)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(image, &size);

    for (*offset = 0; *offset + sizeof(*header) <= MIN(size, MULTIBOOT_SEARCH_LIMIT);
         *offset += 4) {
        memcpy(header, bytes + *offset, sizeof(*header));
        if (header->magic == MULTIBOOT_HEADER_MAGIC &&
            header->magic + header->flags + header->checksum == 0) {
            return header->flags & MULTIBOOT_HAS_ADDRESSES;
        }
    }
    return false;
}

/* Copies to the next free page, and returns its address, or 0 if RAM is full. */
static uint32_t place(const struct ram *ram, uint64_t *free, const void *data, size_t size)
{
    const uint64_t address = align_up(*free, PAGE_SIZE);

    if (!range_fits(address, size, ram->size)) {
        return 0;
    }
    if (size != 0) {
        ram_write(ram, address, data, size);
    }
    *free = address + size;
    return (uint32_t)address;
}

/* As in QEMU, the modules come last, so the guest may use all memory after them. */
static bool place_information(const struct ram *ram, const struct machine_config *config,
                              uint64_t free, struct multiboot_start *start)
{
    const size_t list_size = config->modules->len * sizeof(struct multiboot_module);
    g_autofree struct multiboot_module *list = g_malloc0(list_size);
    const struct multiboot_info info = {
        .flags = MULTIBOOT_INFO_MEMORY | MULTIBOOT_INFO_COMMAND_LINE | MULTIBOOT_INFO_MODULES,
        .lower_memory_kib = LOWER_MEMORY_KIB,
        .upper_memory_kib = (uint32_t)((ram->size - MULTIBOOT_UPPER_MEMORY) / 1024),
        .command_line = place(ram, &free, config->command_line, strlen(config->command_line) + 1),
        .module_count = config->modules->len,
        .modules = place(ram, &free, list, list_size),
    };

    start->ebx = place(ram, &free, &info, sizeof(info));
    for (size_t i = 0; start->ebx != 0 && i < config->modules->len; i++) {
        size_t size;
        const void *data = g_bytes_get_data(config->modules->pdata[i], &size);
        const uint32_t address = place(ram, &free, data, size);
        const struct multiboot_module module = {.start = address, .end = (uint32_t)free};

        if (address == 0) {
            return false;
        }
        ram_write(ram, info.modules + i * sizeof(module), &module, sizeof(module));
    }
    return start->ebx != 0;
}

bool multiboot_load(const struct ram *ram, const struct machine_config *config,
                    struct multiboot_start *start, GError **error)
{
    struct multiboot_header header;
    size_t offset;
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(config->image, &size);

    if (!find_header(config->image, &header, &offset) ||
        header.header_address - header.load_address != offset ||
        !range_fits(header.load_address, size, ram->size)) {
        return refuse(error, "the boot loader is not a flat Multiboot image; build ntsim again");
    }
    ram_write(ram, header.load_address, bytes, size);
    *start = (struct multiboot_start){.entry = header.entry, .eax = MULTIBOOT_LOADER_MAGIC};
    if (!place_information(ram, config, MAX(header.load_address + size, header.bss_end), start)) {
        return refuse(error, "the files do not fit in the guest's memory");
    }
    return true;
}
