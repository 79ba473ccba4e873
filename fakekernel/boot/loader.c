/* Maps ntoskrnl.exe, the first Multiboot module, and starts it. */
#include "fakekernel/boot/loader.h"

#include "cores/pe/map.h"
#include "fakekernel/boot/multiboot.h"

enum {
    PAGE = 4096
};

_Noreturn void loader_main(const struct multiboot_info *multiboot);

static _Noreturn void fail(const char *message)
{
    for (; *message != '\0'; message++) {
        __asm__ volatile("outb %0, %1" : : "a"(*message), "Nd"((uint16_t)CONSOLE_PORT));
    }
    for (;;) {
        __asm__ volatile("hlt");
    }
}

void *loader_allocate(struct boot_info *boot, uint32_t size)
{
    void *memory = (void *)boot->free_start;

    size = (uint32_t)align_up(size, PAGE);
    if (!range_fits(boot->free_start, size, boot->memory_end)) {
        fail("loader: out of memory\n");
    }
    boot->free_start += size;
    return __builtin_memset(memory, 0, size);
}

/* The command line ends in "cpus=N". */
static uint32_t parse_cpu_count(const char *text)
{
    uint32_t count = 0;

    for (; *text != '\0'; text++) {
        count = *text >= '0' && *text <= '9' ? count * 10 + (uint32_t)(*text - '0') : 0;
    }
    if (count < 1 || count > BOOT_MAX_CPUS) {
        fail("loader: the command line must end in cpus=N\n");
    }
    return count;
}

/* That may come after the word "kd". */
static bool has_debugger(const char *text)
{
    for (; *text != '\0'; text++) {
        if (text[0] == 'k' && text[1] == 'd' && text[2] == ' ') {
            return true;
        }
    }
    return false;
}

void loader_main(const struct multiboot_info *multiboot)
{
    static struct boot_info boot;
    const struct multiboot_module *modules = (const void *)multiboot->modules;
    struct pe_image kernel;

    if (multiboot->module_count < BOOT_MODULE_FIRST_FILE ||
        multiboot->module_count > COUNT_OF(boot.files)) {
        fail("loader: expected the kernel, a plan and its files as modules\n");
    }
    boot.cpu_count = parse_cpu_count((const char *)multiboot->command_line);
    boot.has_debugger = has_debugger((const char *)multiboot->command_line);
    boot.memory_end = MULTIBOOT_UPPER_MEMORY + multiboot->upper_memory_kib * 1024;
    boot.file_count = multiboot->module_count;
    for (uint32_t i = 0; i < boot.file_count; i++) {
        boot.files[i] = (struct boot_file){modules[i].start, modules[i].end - modules[i].start};
        if (modules[i].end > boot.free_start) {
            boot.free_start = (uint32_t)align_up(modules[i].end, PAGE);
        }
    }

    const struct boot_file *file = &boot.files[BOOT_MODULE_KERNEL];
    if (pe_image_open(&kernel, (const void *)file->start, file->size, PE_LAYOUT_FILE) != PE_OK) {
        fail("loader: the first module is not a kernel\n");
    }
    void *memory = loader_allocate(&boot, kernel.optional->image_size);
    pe_map_sections(&kernel, memory);
    loader_start_kernel(&boot, &kernel, memory);
}
