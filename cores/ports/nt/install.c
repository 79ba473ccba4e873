/*
 * Writing probes into a module: all of them or none.
 *
 * Code is read-only, so it is written through a second, writable mapping of its pages. Everything
 * that can fail comes first. Then all CPUs meet, one writes the patches, and each serializes.
 */
#include "cores/ports/nt/tracer.h"

#include "cores/pe/image.h"

_Static_assert(sizeof(tracer_stubs) == (size_t)64 * 16384, "stubs.S");

enum {
    STUB_ALIAS = PE_MAX_SECTIONS
};

struct pending_patch {
    struct patch patch;
    uint8_t *function; /* writable */
    struct fbt_stub stub;
};

struct installation {
    struct pe_image image;
    PMDL aliases[PE_MAX_SECTIONS + 1]; /* for each section that has a probe, and for the stubs */
    atomic_flag has_writer;
    _Atomic bool is_written;
    bool is_loading;
    uint32_t count;
    struct pending_patch patches[];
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

/* Maps the range on first use. Returns NULL if that fails. */
static uint8_t *writable_alias(PMDL *mdl, const void *start, uint32_t size)
{
    if (!*mdl) {
        *mdl = IoAllocateMdl((void *)start, size, FALSE, FALSE, NULL);
        if (!*mdl || !lock_pages(*mdl) ||
            !MmMapLockedPagesSpecifyCache(*mdl, KernelMode, MmCached, NULL, FALSE,
                                          HighPagePriority) ||
            !NT_SUCCESS(MmProtectMdlSystemAddress(*mdl, PAGE_READWRITE))) {
            return NULL;
        }
    }
    return (*mdl)->MappedSystemVa;
}

static void release_alias(PMDL mdl)
{
    if (mdl && (mdl->MdlFlags & MDL_PAGES_LOCKED)) {
        MmUnlockPages(mdl);
    }
    if (mdl) {
        IoFreeMdl(mdl);
    }
}

/* The executable section that holds all of the site, or NULL. */
static const struct pe_section *section_of(const struct pe_image *image,
                                           const struct patch_site *site)
{
    int64_t first;
    int64_t end;

    patch_site_extent(site, &first, &end);
    const struct pe_section *section = pe_image_section(image, (uint64_t)first);
    const bool holds_site = section && section == pe_image_section(image, (uint64_t)end - 1) &&
                            (section->characteristics & PE_SECTION_EXECUTE);

    /* Discardable code is gone once its driver has started. */
    if (!holds_site || ((section->characteristics & PE_SECTION_DISCARDABLE) &&
                        !MmIsAddressValid((void *)(image->data + first)))) {
        return NULL;
    }
    return section;
}

static bool is_armed(uint32_t number)
{
    return number < TRACER_MAX_PROBES && tracer_stubs[number].code[0] != 0;
}

static NTSTATUS prepare(struct installation *installation, const struct tracer_probe *probe,
                        struct pending_patch *pending, struct tracer_state *state)
{
    const struct pe_image *image = &installation->image;
    const struct pe_section *section = section_of(image, &probe->site);

    if (!section || probe->number >= TRACER_MAX_PROBES ||
        (is_armed(probe->number) && !installation->is_loading) ||
        probe->events > (FBT_ENTRY | FBT_RETURN)) {
        return STATUS_INVALID_PARAMETER;
    }
    uint8_t *alias = writable_alias(&installation->aliases[section - image->sections],
                                    image->data + section->rva, pe_section_size(section));
    if (!alias) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    pending->function = alias + (probe->site.function - section->rva);
    pending->stub = (struct fbt_stub){.probe = probe->number, .events = probe->events};

    const enum patch_status status =
        fbt_prepare(&pending->stub, (uintptr_t)&tracer_stubs[probe->number], &probe->site,
                    image->data + probe->site.function, &pending->patch);
    if (status != PATCH_OK) {
        state->patch_status = status;
        state->failed_probe = probe->number;
        return STATUS_NOT_SUPPORTED;
    }
    return STATUS_SUCCESS;
}

/* Runs on every CPU at once. Whichever comes first does the writing. */
static ULONG_PTR NTAPI write_patches(ULONG_PTR context)
{
    struct installation *installation = (struct installation *)context;
    int unused[4];

    if (!atomic_flag_test_and_set(&installation->has_writer)) {
        for (uint32_t i = 0; i < installation->count; i++) {
            patch_apply(&installation->patches[i].patch, installation->patches[i].function);
        }
        installation->is_written = true;
    }
    while (!installation->is_written) {
        YieldProcessor();
    }
    __cpuid(unused, 0);
    return 0;
}

static NTSTATUS prepare_and_write(struct installation *installation,
                                  const struct tracer_arm *request, struct tracer_state *state)
{
    for (uint32_t i = 0; i < installation->count; i++) {
        const NTSTATUS status =
            prepare(installation, &request->probes[i], &installation->patches[i], state);
        if (!NT_SUCCESS(status)) {
            return status;
        }
    }
    struct fbt_stub *stubs = (struct fbt_stub *)writable_alias(&installation->aliases[STUB_ALIAS],
                                                               tracer_stubs, sizeof(tracer_stubs));
    if (!stubs) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    for (uint32_t i = 0; i < installation->count; i++) {
        stubs[installation->patches[i].stub.probe] = installation->patches[i].stub;
    }
    KeIpiGenericCall(write_patches, (ULONG_PTR)installation);
    return STATUS_SUCCESS;
}

NTSTATUS tracer_install(const struct tracer_arm *request, uint8_t *image, size_t image_size,
                        struct tracer_state *state)
{
    struct installation *installation = ExAllocatePoolWithTag(
        NonPagedPoolNx,
        sizeof(*installation) + request->probe_count * sizeof(installation->patches[0]),
        TRACER_POOL_TAG);
    NTSTATUS status = STATUS_INVALID_IMAGE_FORMAT;

    if (!installation) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    RtlZeroMemory(installation, sizeof(*installation));
    installation->is_loading = request->when == TRACER_ON_LOAD;
    installation->count = request->probe_count;
    if (pe_image_open(&installation->image, image, image_size, PE_LAYOUT_MAPPED) == PE_OK) {
        status = prepare_and_write(installation, request, state);
    }
    for (size_t i = 0; i < COUNT_OF(installation->aliases); i++) {
        release_alias(installation->aliases[i]);
    }
    ExFreePoolWithTag(installation, TRACER_POOL_TAG);
    return status;
}

NTSTATUS tracer_set_events(const struct tracer_events *changes, size_t count)
{
    PMDL mdl = NULL;

    for (size_t i = 0; i < count; i++) {
        if (!is_armed(changes[i].number) || changes[i].events > (FBT_ENTRY | FBT_RETURN)) {
            return STATUS_INVALID_PARAMETER;
        }
    }
    struct fbt_stub *stubs =
        (struct fbt_stub *)writable_alias(&mdl, tracer_stubs, sizeof(tracer_stubs));

    for (size_t i = 0; stubs && i < count; i++) {
        stubs[changes[i].number].events = changes[i].events;
    }
    release_alias(mdl);
    return stubs ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}
