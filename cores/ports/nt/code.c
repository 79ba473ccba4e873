/* Everything that can fail comes first. Then all CPUs meet, one writes, and each serializes. */
#include "cores/ports/nt/code.h"

struct rendezvous {
    const struct patch_edit *edits;
    size_t count;
    _Atomic ULONG absent; /* CPUs */
    _Atomic bool is_over;
    bool succeeded;
};

static bool lock_pages(PMDL mdl)
{
    __try {
        MmProbeAndLockPages(mdl, KernelMode, IoReadAccess);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return false;
    }
    return true;
}

void *tracer_open_alias(const void *start, size_t size, PMDL *mdl)
{
    *mdl = IoAllocateMdl((void *)start, (ULONG)size, FALSE, FALSE, NULL);
    if (*mdl && lock_pages(*mdl) &&
        MmMapLockedPagesSpecifyCache(*mdl, KernelMode, MmCached, NULL, FALSE, HighPagePriority) &&
        NT_SUCCESS(MmProtectMdlSystemAddress(*mdl, PAGE_READWRITE))) {
        return (*mdl)->MappedSystemVa;
    }
    tracer_close_alias(*mdl);
    *mdl = NULL;
    return NULL;
}

void tracer_close_alias(PMDL mdl)
{
    if (mdl && (mdl->MdlFlags & MDL_PAGES_LOCKED)) {
        /* Code can be locked only for reading. Its pages must not pass for clean when trimmed. */
        mdl->MdlFlags |= MDL_WRITE_OPERATION;
        MmUnlockPages(mdl);
    }
    if (mdl) {
        IoFreeMdl(mdl);
    }
}

const struct pe_section *tracer_code_section(const struct pe_image *image, int64_t first,
                                             int64_t end)
{
    const struct pe_section *section = pe_image_section(image, (uint64_t)first);
    const bool holds_all = section && section == pe_image_section(image, (uint64_t)end - 1) &&
                           (section->characteristics & PE_SECTION_EXECUTE);

    /* Discardable code is gone once its driver has started. */
    if (!holds_all || ((section->characteristics & PE_SECTION_DISCARDABLE) &&
                       !MmIsAddressValid((void *)(image->data + first)))) {
        return NULL;
    }
    return section;
}

/* The compiler drops a __cpuid whose result is not used. */
static void serialize(void)
{
    __asm__ volatile("xor %%eax, %%eax; cpuid" : : : "eax", "ebx", "ecx", "edx", "memory", "cc");
}

/* Runs on every CPU at once. The last to come does the writing. */
static ULONG_PTR NTAPI meet(ULONG_PTR context)
{
    struct rendezvous *rendezvous = (struct rendezvous *)context;

    if (--rendezvous->absent == 0) {
        rendezvous->succeeded = patch_edit_all(rendezvous->edits, rendezvous->count);
        rendezvous->is_over = true;
    }
    while (!rendezvous->is_over) {
        YieldProcessor();
    }
    serialize();
    return 0;
}

/* Points the edits that lie in [start, end) at one alias. */
static bool alias_edits(uintptr_t start, uintptr_t end, struct patch_edit *edits, size_t count,
                        PMDL *mdl)
{
    uintptr_t low = UINTPTR_MAX;
    uintptr_t high = 0;

    for (size_t i = 0; i < count; i++) {
        const uintptr_t code = (uintptr_t)edits[i].code;

        if (code >= start && code < end) {
            low = min(low, code);
            high = max(high, code + edits[i].size);
        }
    }
    if (high == 0) {
        return true;
    }
    uint8_t *alias = tracer_open_alias((void *)low, high - low, mdl);
    for (size_t i = 0; alias && i < count; i++) {
        const uintptr_t code = (uintptr_t)edits[i].code;

        if (code >= start && code < end) {
            edits[i].code = alias + (code - low);
        }
    }
    return alias != NULL;
}

NTSTATUS tracer_edit_code(const struct pe_image *image, struct patch_edit *edits, size_t count)
{
    struct rendezvous rendezvous = {edits, count, KeQueryActiveProcessorCount(NULL), false, false};
    PMDL aliases[PE_MAX_SECTIONS];
    size_t section_count = 0;
    bool has_aliases = true;

    if (count == 0) {
        return STATUS_SUCCESS;
    }
    /* One for each section, since a discarded one may lie between two others. */
    for (; has_aliases && section_count < image->file->section_count; section_count++) {
        const struct pe_section *section = &image->sections[section_count];
        const uintptr_t base = (uintptr_t)image->data;
        const uint32_t end = section_count + 1 < image->file->section_count
                                 ? section[1].rva
                                 : image->optional->image_size;

        aliases[section_count] = NULL;
        has_aliases =
            alias_edits(base + section->rva, base + end, edits, count, &aliases[section_count]);
    }
    if (has_aliases) {
        KeIpiGenericCall(meet, (ULONG_PTR)&rendezvous);
    }
    for (size_t i = 0; i < section_count; i++) {
        tracer_close_alias(aliases[i]);
    }
    if (!has_aliases) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    return rendezvous.succeeded ? STATUS_SUCCESS : STATUS_REVISION_MISMATCH;
}
