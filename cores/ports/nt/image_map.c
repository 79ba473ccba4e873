#include "cores/ports/nt/image_map.h"

#include "cores/log/data.h"
#include "cores/ports/nt/ddk/modules.h"
#include "cores/ports/nt/extension.h"

enum {
    MOST_MAPPINGS = 4096,
    LARGEST_COPY = 64 << 20,
    IN_KERNEL = 0, /* as a process id */
};

/* A reader may see one half changed. That gives a wrong frame at worst, since images stay. */
struct mapping {
    _Atomic size_t size; /* 0 while it is free */
    uintptr_t base;
    uint32_t pid;
    const struct known_image *image;
};

static struct mapping *mappings;
static _Atomic uint32_t mapping_count; /* No later one has been used. */
static struct known_image *images;
static KMUTEX map_lock;

struct image_place tracer_find_image(uint32_t pid, uintptr_t address)
{
    for (uint32_t i = 0; i < mapping_count; i++) {
        const struct mapping *mapping = &mappings[i];

        if (address - mapping->base < mapping->size &&
            (mapping->pid == IN_KERNEL || mapping->pid == pid)) {
            return (struct image_place){mapping->image, mapping->base};
        }
    }
    return (struct image_place){NULL, 0};
}

/* ---- Copies ---- */

static __attribute__((noinline, optnone)) void copy_page(void *to, const void *from)
{
    RtlCopyMemory(to, from, PAGE_SIZE);
}

/* A page that is not there becomes zeros. A driver's are all resident as it loads, or discarded. */
static void copy_pages(uint8_t *to, const uint8_t *from, size_t size)
{
    for (size_t done = 0; done < size; done += PAGE_SIZE) {
        bool is_copied =
            from < (uint8_t *)MmSystemRangeStart || MmIsAddressValid((void *)(from + done));

        __try {
            if (is_copied) {
                copy_page(to + done, from + done);
            }
        } __except (EXCEPTION_EXECUTE_HANDLER) {
            is_copied = false;
        }
        if (!is_copied) {
            RtlZeroMemory(to + done, PAGE_SIZE);
        }
    }
}

/* Returns 0 if the image has no headers. */
static uint32_t find_key(const char *path, const uint8_t *base, size_t size)
{
    uint8_t *headers = tracer_allocate(PAGE_SIZE);
    const char *name = strrchr(path, '\\');
    uint32_t key = 0;

    if (headers) {
        copy_pages(headers, base, PAGE_SIZE);

        const uint32_t start = ((const struct pe_dos_header *)headers)->pe_offset;

        if (range_fits(start, sizeof(struct pe_file_header), PAGE_SIZE)) {
            const struct pe_file_header *file = (const void *)(headers + start);

            key = log_image_key(name ? name + 1 : path, file->timestamp, (uint32_t)size);
        }
        tracer_free(headers);
    }
    return key;
}

static const struct known_image *learn_image(const char *path, const uint8_t *base, size_t size)
{
    const uint32_t key = find_key(path, base, size);
    const bool is_own = base == tracer_driver->DriverStart; /* and so resident for long enough */
    const size_t copied =
        sizeof(void *) == sizeof(uint64_t) && !is_own && size <= LARGEST_COPY ? size : 0;
    struct known_image *image = images;

    while (image && image->key != key) {
        image = image->next;
    }
    if (image || key == 0) {
        return image;
    }
    image = tracer_allocate(sizeof(*image) + copied);
    if (image) {
        uint8_t *copy = (uint8_t *)(image + 1);

        *image = (struct known_image){.next = images, .key = key};
        strncpy(image->path, path, sizeof(image->path) - 1);
        copy_pages(copy, base, copied);
        image->can_unwind = pe_image_open(&image->pe, is_own ? base : copy, is_own ? size : copied,
                                          PE_LAYOUT_MAPPED) == PE_OK;
        images = image;
    }
    return image;
}

/* ---- Mappings ---- */

/* NT announces no unload, so a load ends what was in its place, and a driver's earlier load. */
static bool is_replaced(const struct mapping *old, const struct mapping *added)
{
    return old->pid == added->pid &&
           ((old->base < added->base + added->size && added->base < old->base + old->size) ||
            (added->pid == IN_KERNEL && old->image == added->image));
}

static void place(const struct mapping *added)
{
    uint32_t chosen = mapping_count;

    for (uint32_t i = mapping_count; i-- > 0;) {
        if (is_replaced(&mappings[i], added)) {
            mappings[i].size = 0;
        }
        chosen = mappings[i].size == 0 ? i : chosen;
    }
    if (chosen < MOST_MAPPINGS) {
        mappings[chosen].base = added->base;
        mappings[chosen].pid = added->pid;
        mappings[chosen].image = added->image;
        mappings[chosen].size = added->size;
        mapping_count += chosen == mapping_count;
    }
}

static void add(const char *path, uint32_t pid, const uint8_t *base, size_t size)
{
    size = ROUND_TO_PAGES(size);
    tracer_acquire(&map_lock);

    const struct mapping added = {size, (uintptr_t)base, pid, learn_image(path, base, size)};

    if (added.image) {
        place(&added);
    }
    tracer_release(&map_lock);
}

void tracer_map_image(PCUNICODE_STRING path, HANDLE process_id, const IMAGE_INFO *image)
{
    char narrow[TRACER_PATH_LENGTH];
    PEPROCESS process;
    KAPC_STATE attachment;

    if (!mappings) {
        return;
    }
    tracer_narrow_path(narrow, sizeof(narrow), path);
    if (image->SystemModeImage) {
        add(narrow, IN_KERNEL, image->ImageBase, image->ImageSize);
    } else if (NT_SUCCESS(PsLookupProcessByProcessId(process_id, &process))) {
        KeStackAttachProcess((PKPROCESS)process, &attachment);
        add(narrow, HandleToULong(process_id), image->ImageBase, image->ImageSize);
        KeUnstackDetachProcess(&attachment);
        ObDereferenceObject(process);
    }
}

static void NTAPI on_process(HANDLE parent_id, HANDLE process_id, BOOLEAN is_created)
{
    tracer_acquire(&map_lock);
    for (uint32_t i = 0; !is_created && i < mapping_count; i++) {
        if (mappings[i].pid == HandleToULong(process_id)) {
            mappings[i].size = 0;
        }
    }
    tracer_release(&map_lock);
}

NTSTATUS tracer_start_image_map(void)
{
    SYSTEM_MODULES *list = tracer_query_system(SystemModuleInformation);

    if (!list) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    KeInitializeMutex(&map_lock, 0);
    mappings = tracer_allocate(MOST_MAPPINGS * sizeof(*mappings));
    for (ULONG i = 0; mappings && i < list->Count; i++) {
        add(list->Modules[i].Path, IN_KERNEL, list->Modules[i].Base, list->Modules[i].Size);
    }
    tracer_free(list);
    return mappings ? PsSetCreateProcessNotifyRoutine(on_process, FALSE)
                    : STATUS_INSUFFICIENT_RESOURCES;
}

void tracer_free_image_map(void)
{
    if (!mappings) {
        return;
    }
    PsSetCreateProcessNotifyRoutine(on_process, TRUE);
    mapping_count = 0;
    tracer_free(mappings);
    mappings = NULL;
    while (images) {
        struct known_image *image = images;

        images = image->next;
        tracer_free(image);
    }
}
