/* The first page tables, for long mode or for PAE. This is 32-bit code. */
#include "fakekernel/boot/loader.h"

#include "cores/pe/map.h"
#include "fakekernel/arch/pc/layout.h"
#include "fakekernel/arch/spaces.h"
#include "fakekernel/mm/pte.h"

enum {
    PAGE_BITS = 12,
    LARGE_PAGE_BITS = 21,
    PAE_ROOT_BITS = 30,
    LONG_ROOT_BITS = 39,
    PAE_ROOT_ENTRIES = 4,
    LEVEL_BITS = 9,
    PAGE = 1 << PAGE_BITS,
};

struct tables {
    struct boot_info *boot;
    MMPTE *root;
    unsigned root_bits;
};

/* In each architecture's exit.S. */
_Noreturn void loader_enter_kernel(const MMPTE *root, uint64_t entry, const struct boot_info *boot);

static void map(const struct tables *tables, uint64_t address, unsigned page_bits, MMPTE value)
{
    MMPTE *table = tables->root;

    for (unsigned bits = tables->root_bits;; bits -= LEVEL_BITS) {
        MMPTE *entry = &table[(address >> bits) & ((1 << LEVEL_BITS) - 1)];

        if (bits == page_bits) {
            *entry = value;
            return;
        }
        if (*entry == 0) {
            *entry = (uintptr_t)loader_allocate(tables->boot, PAGE) | PTE_PRESENT | PTE_WRITE;
        }
        table = (MMPTE *)(uintptr_t)(*entry & PTE_FRAME);
    }
}

static void prepare_for_x86(const struct tables *tables)
{
    /* The CPU keeps a copy of these entries, so none can be added later. */
    for (unsigned i = 0; i < PAE_ROOT_ENTRIES; i++) {
        tables->root[i] = (uintptr_t)loader_allocate(tables->boot, PAGE) | PTE_PRESENT;
    }
    /* The kernel cannot even take a lock without the task priority register. */
    map(tables, X86_APIC, PAGE_BITS, PC_APIC | PTE_DATA | PTE_UNCACHED);

    if (tables->boot->memory_end > X86_SYSTEM_SPACE - X86_DIRECT_MAP) {
        tables->boot->memory_end = X86_SYSTEM_SPACE - X86_DIRECT_MAP;
    }
}

void loader_start_kernel(struct boot_info *boot, const struct pe_image *kernel, const void *memory)
{
    const bool is_x64 = kernel->file->machine == PE_MACHINE_X64;
    const uint64_t direct_map = is_x64 ? X64_DIRECT_MAP : X86_DIRECT_MAP;
    const struct tables tables = {boot, loader_allocate(boot, PAGE),
                                  is_x64 ? LONG_ROOT_BITS : PAE_ROOT_BITS};

    if (!is_x64) {
        prepare_for_x86(&tables);
    }
    /* The loader and the other CPUs' start-up code run here. The kernel unmaps it afterwards. */
    map(&tables, 0, LARGE_PAGE_BITS, PTE_PRESENT | PTE_WRITE | PTE_LARGE);

    for (uint32_t frame = 0; frame < boot->memory_end; frame += 1U << LARGE_PAGE_BITS) {
        map(&tables, direct_map + frame, LARGE_PAGE_BITS, frame | PTE_DATA | PTE_LARGE);
    }
    for (uint32_t rva = 0; rva < kernel->optional->image_size; rva += PAGE) {
        const uint32_t characteristics = pe_map_characteristics(kernel, rva, PAGE);

        map(&tables, kernel->preferred_base + rva, PAGE_BITS,
            ((uintptr_t)memory + rva) | PTE_PRESENT |
                (characteristics & PE_SECTION_WRITE ? PTE_WRITE : 0) |
                (characteristics & PE_SECTION_EXECUTE ? 0 : PTE_NO_EXECUTE));
    }
    loader_enter_kernel(tables.root, kernel->preferred_base + kernel->optional->entry_point, boot);
}
