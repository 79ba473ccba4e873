#include "sim/machine/tlb.h"

#include "sim/machine/access.h"

enum {
    MAX_DATA_STORES = 2048 /* in a row, before a page counts as mixed */
};

static bool lies_on(const struct cpu_segment *table, uint64_t page)
{
    return access_overlaps(&(struct access){.address = table->base, .size = table->limit + 1ULL},
                           page, PAGE_SIZE);
}

/* The CPU reads descriptors as the kernel would, whatever ring it is in. */
static unsigned privilege_for(const struct tlb *tlb, const struct cpu_registers *registers,
                              uint64_t page, enum memory_use use)
{
    if (registers->privilege != USER_PRIVILEGE || use == MEMORY_FETCH ||
        !(lies_on(&registers->gdt, page) || lies_on(&registers->ldt, page) ||
          lies_on(&registers->tr, page))) {
        return registers->privilege;
    }
    const struct physical_memory memory = ram_as_memory(tlb->ram);
    const struct accesses list = access_list(&memory, registers);

    for (size_t i = 0; i < list.count; i++) {
        if (access_overlaps(&list.all[i], page, PAGE_SIZE)) {
            return USER_PRIVILEGE;
        }
    }
    return 0;
}

enum tlb_answer tlb_fill(struct tlb *tlb, const struct cpu_registers *registers, uint64_t page,
                         enum memory_use use, struct page_mapping *entry)
{
    if (!memory_access(tlb->ram, registers, privilege_for(tlb, registers, page, use), page, use,
                       entry)) {
        return TLB_FAULT;
    }
    const size_t frame = entry->physical / PAGE_SIZE;
    const bool is_read_only = !entry->writable;

    entry->writable = use == MEMORY_WRITE;
    if (entry->physical >= tlb->ram->size) {
        return TLB_FILLED;
    }
    if (use == MEMORY_FETCH && !code_pages_find(&tlb->code, frame)) {
        code_pages_add(&tlb->code, frame, page, is_read_only);
    }
    const struct code_page *code = code_pages_find(&tlb->code, frame);

    if (use == MEMORY_WRITE) {
        if (code && !code->is_mixed && !tlb->lets_code_change) {
            return TLB_STORE_TO_CODE;
        }
        ram_note_write(tlb->ram, entry->physical, PAGE_SIZE);
        translations_doubt(&tlb->translations, frame);
    }
    entry->executable &= code && (code->is_mixed || translations_hold(&tlb->translations, frame));
    return use == MEMORY_FETCH && !entry->executable ? TLB_CODE_IN_DOUBT : TLB_FILLED;
}

bool tlb_code_has_gone(const struct tlb *tlb, const struct cpu_registers *registers, size_t frame)
{
    const struct physical_memory memory = ram_as_memory(tlb->ram);
    struct page_mapping mapping;

    return !memory_translate(&memory, registers, code_pages_find(&tlb->code, frame)->address,
                             &mapping) ||
           mapping.physical / PAGE_SIZE != frame;
}

void tlb_note_store(struct tlb *tlb, size_t frame, bool has_changed_code)
{
    struct code_page *code = code_pages_find(&tlb->code, frame);

    /* An image's code is written only by those who patch it, if slowly. */
    code->data_stores = has_changed_code || code->is_read_only ? 0 : code->data_stores + 1;
    code->is_mixed = code->data_stores == MAX_DATA_STORES;
    if (code->is_mixed) {
        translations_hand_over(&tlb->translations, frame);
    } else {
        translations_check(&tlb->translations, frame);
    }
}

static void doubt_frame(void *translations, size_t frame)
{
    translations_doubt(translations, frame);
}

void tlb_restore(struct tlb *tlb, struct ram_image *image, const struct code_pages *code)
{
    ram_restore(tlb->ram, image, doubt_frame, &tlb->translations);
    code_pages_copy(&tlb->code, code);
    for (size_t i = 0; i < code->pages->len; i++) {
        const struct code_page *page = &g_array_index(code->pages, struct code_page, i);

        if (page->is_mixed) {
            translations_hand_over(&tlb->translations, page->frame);
        }
    }
}
