/* Loading and unloading plugins. The kernel maps them, so their frames unwind as a driver's do. */
#include "cores/ports/nt/plugins.h"

#include "cores/pe/linkage.h"
#include "cores/ports/nt/late.h"

enum {
    DLL_PROCESS_ATTACH = 1
};

#ifdef _WIN64
_Static_assert(sizeof(struct stp_apis) == 80 && sizeof(struct stp_machine_state) == 24 &&
                   sizeof(struct stp_frame) == 280 && sizeof(struct stp_caller) == 128 &&
                   offsetof(struct stp_caller, process_id) == 104 &&
                   offsetof(struct stp_caller, frame_count) == 120,
               "STrace's layouts");
#endif

struct plugin tracer_plugins[TRACER_MAX_PLUGINS];
static uint32_t load_count;

static bool is_path(const WCHAR *path, size_t size)
{
    return size >= sizeof(*path) && size <= sizeof(tracer_plugins->path) &&
           size % sizeof(*path) == 0 && path[size / sizeof(*path) - 1] == 0;
}

/* With NULL, a free place. */
static struct plugin *find_plugin(const WCHAR *path)
{
    for (struct plugin *plugin = tracer_plugins; plugin < tracer_plugins + TRACER_MAX_PLUGINS;
         plugin++) {
        if (path ? plugin->handle && _wcsicmp(plugin->path, path) == 0 : !plugin->handle) {
            return plugin;
        }
    }
    return NULL;
}

static void unmap(struct plugin *plugin)
{
    tracer_late.unload_image(plugin->handle);
    plugin->handle = NULL;
}

/* The kernel has checked the headers. */
static size_t size_of_image(const uint8_t *base)
{
    const uint8_t *file = base + ((const struct pe_dos_header *)base)->pe_offset;

    return ((const struct pe_optional_header *)(file + sizeof(struct pe_file_header)))->image_size;
}

static void *find_export(const struct pe_image *image, const char *name)
{
    const uint32_t rva = pe_export_by_name(image, name);

    return rva != 0 ? (void *)(image->data + rva) : NULL;
}

static NTSTATUS start(struct plugin *plugin, uint8_t *base)
{
    struct stp_apis apis = tracer_plugin_apis((unsigned)(plugin - tracer_plugins));
    struct pe_image image;

    if (pe_image_open(&image, base, size_of_image(base), PE_LAYOUT_MAPPED) != PE_OK) {
        return STATUS_INVALID_IMAGE_FORMAT;
    }
    typeof(StpInitialize) *initialize = find_export(&image, "StpInitialize");
    int(NTAPI * dll_main)(void *, ULONG, void *) = (void *)(base + image.optional->entry_point);

    plugin->deinitialize = find_export(&image, "StpDeInitialize");
    plugin->is_target = find_export(&image, "StpIsTarget");
    plugin->on_entry = find_export(&image, "StpCallbackEntry");
    plugin->on_return = find_export(&image, "StpCallbackReturn");
    plugin->on_event = find_export(&image, "DtEtwpEventCallback");
    plugin->load_number = ++load_count;
    KeInitializeMutex(&plugin->lock, 0);

    if (image.optional->entry_point != 0 && !dll_main(base, DLL_PROCESS_ATTACH, NULL)) {
        return STATUS_DLL_INIT_FAILED;
    }
    if (initialize) {
        initialize(&apis);
    }
    plugin->takes_calls = true;
    return STATUS_SUCCESS;
}

static void release_guard(volatile bool *guard)
{
    if (guard) {
        *guard = false;
    }
}

NTSTATUS tracer_load_plugin(const WCHAR *path, size_t size)
{
    struct plugin *plugin = find_plugin(NULL);
    UNICODE_STRING counted;
    void *base;

    if (!is_path(path, size)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (find_plugin(path)) {
        return STATUS_IMAGE_ALREADY_LOADED;
    }
    if (!plugin || !tracer_late.load_image) {
        return plugin ? STATUS_NOT_SUPPORTED : STATUS_QUOTA_EXCEEDED;
    }
    RtlCopyMemory(plugin->path, path, size);
    RtlInitUnicodeString(&counted, plugin->path);

    NTSTATUS status = tracer_late.load_image(&counted, NULL, NULL, 0, &plugin->handle, &base);

    if (!NT_SUCCESS(status)) {
        plugin->handle = NULL;
        return status;
    }
    volatile bool *guard = tracer_take_plugin_guard(tracer_thread_state());

    status = guard ? start(plugin, base) : STATUS_INSUFFICIENT_RESOURCES;
    release_guard(guard);
    if (!NT_SUCCESS(status)) {
        unmap(plugin);
    }
    return status;
}

static void unload(struct plugin *plugin)
{
    plugin->takes_calls = false;
    ExWaitForRundownProtectionRelease(&plugin->calls);
    ExInitializeRundownProtection(&plugin->calls);
    if (plugin->deinitialize) {
        volatile bool *guard = tracer_take_plugin_guard(tracer_thread_state());

        plugin->deinitialize();
        release_guard(guard);
    }
    tracer_remove_service_plugin(NULL, (unsigned)(plugin - tracer_plugins));
    tracer_stop_listening(&plugin->logger);
    tracer_close_plugin_providers(plugin);
    unmap(plugin);
}

NTSTATUS tracer_unload_plugin(const WCHAR *path, size_t size)
{
    if (!is_path(path, size)) {
        return STATUS_INVALID_PARAMETER;
    }
    struct plugin *plugin = find_plugin(path);

    if (!plugin) {
        return STATUS_OBJECT_NAME_NOT_FOUND;
    }
    unload(plugin);
    return STATUS_SUCCESS;
}

void tracer_unload_all_plugins(void)
{
    for (size_t i = TRACER_MAX_PLUGINS; i-- > 0;) {
        if (tracer_plugins[i].handle) {
            unload(&tracer_plugins[i]);
        }
    }
}
