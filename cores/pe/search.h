/* Finding things in an image's code where no symbol says. The bytes may be hostile. */
#pragma once

#include "cores/pe/image.h"

enum {
    PE_SHORTEST_SIGNATURE = 8, /* bytes that are given */
    PE_LONGEST_SIGNATURE = 128,
};

struct pe_signature {
    size_t size;
    uint8_t bytes[PE_LONGEST_SIGNATURE];
    uint8_t mask[PE_LONGEST_SIGNATURE]; /* the bits that count */
};

/* Takes pairs of hex digits, or ?? for any byte. Fails past the two limits, too. */
bool pe_signature_parse(struct pe_signature *signature, const char *text);

/*
 * Counts the places that match in the code which stays in memory: neither pageable nor discarded.
 * `*rva` gets the first.
 */
size_t pe_signature_search(const struct pe_image *image, const struct pe_signature *signature,
                           uint32_t *rva);

/* Reads a system call's number from ntdll's stub with this name. False if it is no such stub. */
bool pe_service_number(const struct pe_image *ntdll, const char *name, uint32_t *number);
