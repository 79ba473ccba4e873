/*
 * One buffer, which any number of programs have in their address spaces. The kernel never writes
 * events to it, so it trusts nothing there.
 *
 * A process must not end with it mapped. Its handle may live on in another, so the close of that is
 * not enough to go by.
 */
#include "cores/ports/nt/system/logger.h"

enum {
    SLOT_COUNT = 4096
};

struct mapping {
    LIST_ENTRY link;
    const FILE_OBJECT *file;
    PEPROCESS process;
    void *address;
};

static KMUTEX mappings_lock;
static LIST_ENTRY mappings = {&mappings, &mappings};
static PMDL pages; /* whole ones, so that nothing else shows */

static struct {
    struct log_reader reader;
    uint8_t data[LOG_MAX_DATA];
    _Atomic bool is_ready;
    _Atomic bool has_lost_writers; /* One may have died in the middle of an event. */
} shared;

void tracer_init_mappings(void)
{
    KeInitializeMutex(&mappings_lock, 0);
}

static void unmap(const FILE_OBJECT *file, HANDLE process_id)
{
    KAPC_STATE attachment;

    tracer_acquire(&mappings_lock);
    for (PLIST_ENTRY link = mappings.Flink; link != &mappings;) {
        struct mapping *mapping = CONTAINING_RECORD(link, struct mapping, link);

        link = link->Flink;
        if (mapping->file == file || PsGetProcessId(mapping->process) == process_id) {
            KeStackAttachProcess((PKPROCESS)mapping->process, &attachment);
            MmUnmapLockedPages(mapping->address, pages);
            KeUnstackDetachProcess(&attachment);
            RemoveEntryList(&mapping->link);
            ObDereferenceObject(mapping->process);
            tracer_free(mapping);
            shared.has_lost_writers = IsListEmpty(&mappings);
        }
    }
    tracer_release(&mappings_lock);
}

void tracer_unmap_log(const FILE_OBJECT *file)
{
    unmap(file, NULL);
}

static void NTAPI on_process(HANDLE parent_id, HANDLE id, BOOLEAN is_created)
{
    if (!is_created) {
        unmap(NULL, id);
    }
}

static NTSTATUS make_buffer(void)
{
    const ULONG size = (ULONG)ROUND_TO_PAGES(log_buffer_size(1, SLOT_COUNT));
    void *buffer = tracer_allocate_zeros(size);
    PMDL mdl = buffer ? IoAllocateMdl(buffer, size, FALSE, FALSE, NULL) : NULL;
    const NTSTATUS status =
        mdl ? PsSetCreateProcessNotifyRoutine(on_process, FALSE) : STATUS_INSUFFICIENT_RESOURCES;

    if (!NT_SUCCESS(status)) {
        if (mdl) {
            IoFreeMdl(mdl);
        }
        tracer_free(buffer);
        return status;
    }
    MmBuildMdlForNonPagedPool(mdl);
    log_buffer_init(buffer, 1, SLOT_COUNT);
    log_reader_open(&shared.reader, buffer, size);
    shared.reader.data = shared.data;
    shared.is_ready = true;
    pages = mdl;
    return status;
}

static void *map_here(void)
{
    __try {
        return MmMapLockedPagesSpecifyCache(pages, UserMode, MmCached, NULL, FALSE,
                                            NormalPagePriority);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return NULL;
    }
}

static NTSTATUS add_mapping(PFILE_OBJECT file, uint64_t *address)
{
    struct mapping *mapping = tracer_allocate(sizeof(*mapping));
    void *mapped = mapping ? map_here() : NULL;

    if (!mapped) {
        tracer_free(mapping);
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *mapping = (struct mapping){.file = file, PsGetCurrentProcess(), mapped};
    ObReferenceObject(mapping->process);
    InsertTailList(&mappings, &mapping->link);
    shared.has_lost_writers = false;
    file->FsContext = file;
    *address = (uintptr_t)mapped;
    return STATUS_SUCCESS;
}

/* A handle gets one. Under Wine the caller's address space is out of reach. */
NTSTATUS tracer_map_log(PFILE_OBJECT file, uint64_t *address)
{
    if (tracer_is_hosted() || file->FsContext) {
        return file->FsContext ? STATUS_ALREADY_COMMITTED : STATUS_NOT_SUPPORTED;
    }
    NTSTATUS status = pages ? STATUS_SUCCESS : make_buffer();

    if (NT_SUCCESS(status)) {
        tracer_acquire(&mappings_lock);
        status = add_mapping(file, address);
        tracer_release(&mappings_lock);
    }
    return status;
}

void tracer_free_mappings(void)
{
    if (pages) {
        PsSetCreateProcessNotifyRoutine(on_process, TRUE);
        IoFreeMdl(pages);
        tracer_free(shared.reader.buffer);
    }
}

void tracer_drain_mapped(uint64_t time, log_consumer *consume, void *context)
{
    if (!shared.is_ready) {
        return;
    }
    log_reader_drain_until(&shared.reader, time, shared.has_lost_writers, consume, context);
}

uint64_t tracer_mapped_lost(void)
{
    return shared.is_ready ? log_reader_lost(&shared.reader) : 0;
}
