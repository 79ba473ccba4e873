/*
 * Import optimisation: since Windows 10 1809, the kernel's loader makes an x64 driver's calls of
 * imports direct. The dynamic value relocation table lists the places.
 *
 *   in the file                 in memory
 *   call [slot]; 5-byte nop     mov r10, [slot]; call import
 *   jmp [slot]; five int3s      mov r10, [slot]; jmp import
 */
#pragma once

#include "cores/pe/image.h"

enum {
    PE_IMPORT_LOAD_SIZE = 7, /* of the first instruction, in both forms */
    PE_IMPORT_SITE_SIZE = 12,
};

struct pe_import_site {
    uint32_t rva;
    uint32_t slot; /* in the import address table */
    bool is_call;
};

typedef void pe_import_site_visitor(void *context, const struct pe_import_site *site);

/* Visits the listed places that have the file's form. It stops where the table is damaged. */
void pe_import_sites_visit(const struct pe_image *image, pe_import_site_visitor *visit,
                           void *context);

/* Rewrites a site of the image in `memory`, which runs at `base`. False if it cannot reach. */
bool pe_optimize_import(uint8_t *memory, uint64_t base, const struct pe_import_site *site,
                        uint64_t target);
