/* The boot loader's x64 half: the first page tables. This is 32-bit code. */
#include "fakekernel/boot/loader.h"

#include "cores/pe/map.h"
#include "fakekernel/arch/x64/layout.h"
#include "fakekernel/mm/pte.h"

enum {
    PAGE_BITS = 12,
    LARGE_PAGE_BITS = 21,
    TOP_BITS = 39,
    LEVEL_BITS = 9,
    PAGE = 1 << PAGE_BITS,
};

_Noreturn void loader_enter_long_mode(const MMPTE *top, uint64_t entry,
                                      const struct boot_info *boot);

static void map(struct boot_info *boot, MMPTE *table, uint64_t address, unsigned page_bits,
                MMPTE value)
{
    for (unsigned bits = TOP_BITS;; bits -= LEVEL_BITS) {
        MMPTE *entry = &table[(address >> bits) & ((1 << LEVEL_BITS) - 1)];

        if (bits == page_bits) {
            *entry = value;
            return;
        }
        if (*entry == 0) {
            *entry = (uintptr_t)loader_allocate(boot, PAGE) | PTE_PRESENT | PTE_WRITE;
        }
        table = (MMPTE *)(uintptr_t)(*entry & PTE_FRAME);
    }
}

void loader_start_kernel(struct boot_info *boot, const struct pe_image *kernel, const void *memory)
{
    MMPTE *top = loader_allocate(boot, PAGE);

    /* The loader and the other CPUs' start-up code run here. The kernel unmaps it afterwards. */
    map(boot, top, 0, LARGE_PAGE_BITS, PTE_PRESENT | PTE_WRITE | PTE_LARGE);

    for (uint32_t frame = 0; frame < boot->memory_end; frame += 1U << LARGE_PAGE_BITS) {
        map(boot, top, X64_DIRECT_MAP + frame, LARGE_PAGE_BITS, frame | PTE_DATA | PTE_LARGE);
    }
    for (uint32_t rva = 0; rva < kernel->optional->image_size; rva += PAGE) {
        const uint32_t characteristics = pe_map_characteristics(kernel, rva, PAGE);

        map(boot, top, kernel->preferred_base + rva, PAGE_BITS,
            ((uintptr_t)memory + rva) | PTE_PRESENT |
                (characteristics & PE_SECTION_WRITE ? PTE_WRITE : 0) |
                (characteristics & PE_SECTION_EXECUTE ? 0 : PTE_NO_EXECUTE));
    }
    loader_enter_long_mode(top, kernel->preferred_base + kernel->optional->entry_point, boot);
}
