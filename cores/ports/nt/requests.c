/* Matching requests for probes with the modules that they are meant for. */
#include "cores/ports/nt/tracer.h"

#include "cores/pe/image.h"
#include "cores/ports/nt/ddk/modules.h"

struct waiting_request {
    LIST_ENTRY link;
    const struct tracer_arm *request; /* follows this struct */
};

static KMUTEX lock; /* not a fast mutex: arming needs PASSIVE_LEVEL */
static LIST_ENTRY waiting;
static struct tracer_state state;

static void take_lock(void)
{
    KeWaitForSingleObject(&lock, Executive, KernelMode, FALSE, NULL);
}

static bool is_meant_for(const struct tracer_arm *request, PCUNICODE_STRING path, const void *base,
                         size_t size)
{
    UNICODE_STRING wanted;
    UNICODE_STRING name = *path;
    struct pe_image image;

    for (size_t i = 0; i < path->Length / sizeof(WCHAR); i++) {
        if (path->Buffer[i] == L'\\') {
            name.Buffer = &path->Buffer[i + 1];
            name.Length = (USHORT)(path->Length - (i + 1) * sizeof(WCHAR));
        }
    }
    RtlInitUnicodeString(&wanted, request->module);
    return RtlEqualUnicodeString(&name, &wanted, TRUE) &&
           pe_image_open(&image, base, size, PE_LAYOUT_MAPPED) == PE_OK &&
           image.file->timestamp == request->timestamp &&
           image.optional->image_size == request->image_size;
}

static NTSTATUS install(const struct tracer_arm *request, void *base, size_t size)
{
    const NTSTATUS status = tracer_install(request, base, size, &state);

    if (NT_SUCCESS(status)) {
        state.armed += request->probe_count;
    } else {
        state.status = (uint32_t)status;
    }
    return status;
}

static void NTAPI on_image(PUNICODE_STRING path, HANDLE process_id, PIMAGE_INFO image)
{
    if (!path || !image->SystemModeImage) {
        return;
    }
    take_lock();
    for (PLIST_ENTRY link = waiting.Flink; link != &waiting;) {
        struct waiting_request *entry = CONTAINING_RECORD(link, struct waiting_request, link);

        link = link->Flink;
        if (is_meant_for(entry->request, path, image->ImageBase, image->ImageSize)) {
            install(entry->request, image->ImageBase, image->ImageSize);
            RemoveEntryList(&entry->link);
            ExFreePoolWithTag(entry, TRACER_POOL_TAG);
            state.waiting--;
        }
    }
    KeReleaseMutex(&lock, FALSE);
}

static NTSTATUS arm_on_load(const struct tracer_arm *request, size_t size)
{
    struct waiting_request *entry =
        ExAllocatePoolWithTag(NonPagedPoolNx, sizeof(*entry) + size, TRACER_POOL_TAG);

    if (!entry) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    entry->request = RtlCopyMemory(entry + 1, request, size);
    InsertTailList(&waiting, &entry->link);
    state.waiting++;
    return STATUS_SUCCESS;
}

static SYSTEM_MODULES *list_modules(void)
{
    SYSTEM_MODULES *modules = NULL;
    ULONG size = 0;
    NTSTATUS status;

    while ((status = ZwQuerySystemInformation(SystemModuleInformation, modules, size, &size)) ==
           STATUS_INFO_LENGTH_MISMATCH) {
        if (modules) {
            ExFreePoolWithTag(modules, TRACER_POOL_TAG);
        }
        modules = ExAllocatePoolWithTag(NonPagedPoolNx, size, TRACER_POOL_TAG);
        if (!modules) {
            return NULL;
        }
    }
    if (modules && !NT_SUCCESS(status)) {
        ExFreePoolWithTag(modules, TRACER_POOL_TAG);
        return NULL;
    }
    return modules;
}

static const SYSTEM_MODULE *find_module(const SYSTEM_MODULES *modules,
                                        const struct tracer_arm *request)
{
    for (ULONG i = 0; i < modules->Count; i++) {
        const SYSTEM_MODULE *module = &modules->Modules[i];
        WCHAR buffer[sizeof(module->Path)];
        UNICODE_STRING path = {0, sizeof(buffer), buffer};
        ANSI_STRING narrow;

        RtlInitAnsiString(&narrow, module->Path);
        if (NT_SUCCESS(RtlAnsiStringToUnicodeString(&path, &narrow, FALSE)) &&
            is_meant_for(request, &path, module->Base, module->Size)) {
            return module;
        }
    }
    return NULL;
}

static NTSTATUS arm_now(const struct tracer_arm *request)
{
    SYSTEM_MODULES *modules = list_modules();

    if (!modules) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const SYSTEM_MODULE *module = find_module(modules, request);
    const NTSTATUS status =
        module ? install(request, module->Base, module->Size) : STATUS_DLL_NOT_FOUND;
    ExFreePoolWithTag(modules, TRACER_POOL_TAG);
    return status;
}

NTSTATUS tracer_arm(const struct tracer_arm *request, size_t size)
{
    if (size < sizeof(*request) || request->module[TRACER_NAME_LENGTH - 1] != 0 ||
        request->probe_count == 0 ||
        request->probe_count > (size - sizeof(*request)) / sizeof(request->probes[0])) {
        return STATUS_INVALID_PARAMETER;
    }
    take_lock();
    const NTSTATUS status =
        request->when == TRACER_ON_LOAD ? arm_on_load(request, size) : arm_now(request);
    KeReleaseMutex(&lock, FALSE);
    return status;
}

void tracer_query(struct tracer_state *result)
{
    take_lock();
    *result = state;
    KeReleaseMutex(&lock, FALSE);
}

NTSTATUS tracer_watch_images(void)
{
    KeInitializeMutex(&lock, 0);
    InitializeListHead(&waiting);
    return PsSetLoadImageNotifyRoutine(on_image);
}
