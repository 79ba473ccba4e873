/*
 * What goes into the emulator's TLB.
 *
 * An entry allows a write only once one has asked for it, so the RAM's log misses none. It never
 * does for a frame that holds running code: the engine makes those stores one at a time.
 */
#pragma once

#include "sim/machine/code_pages.h"
#include "sim/machine/translations.h"

struct tlb {
    const struct ram *ram;
    struct code_pages code;
    struct translations translations;
    bool lets_code_change; /* for one instruction */
};

enum tlb_answer {
    TLB_FILLED,
    TLB_FAULT,
    TLB_STORE_TO_CODE,
    TLB_CODE_IN_DOUBT, /* Call translations_check, and ask again. */
};

/* But for a fault, `entry->physical` is set. */
enum tlb_answer tlb_fill(struct tlb *tlb, const struct cpu_registers *registers, uint64_t page,
                         enum memory_use use, struct page_mapping *entry);

/* True if a frame that once held code has been unmapped from where that ran. */
bool tlb_code_has_gone(const struct tlb *tlb, const struct cpu_registers *registers, size_t frame);

/* Between runs: a store to a frame of code has been made. */
void tlb_note_store(struct tlb *tlb, size_t frame, bool has_changed_code);

/* Between runs: takes the RAM and the code pages back. */
void tlb_restore(struct tlb *tlb, struct ram_image *image, const struct code_pages *code);
