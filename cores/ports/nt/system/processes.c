/* The provider `proc`: processes, threads and images as they come and go, and a list of them. */
#include "cores/ports/nt/extension.h"
#include "cores/ports/nt/system/activity.h"

#include "cores/ports/nt/ddk/modules.h"
#include "cores/ports/nt/ddk/threads.h"

NTKERNELAPI PCSTR NTAPI PsGetProcessImageFileName(PEPROCESS Process);
NTKERNELAPI PEB_START *NTAPI PsGetProcessPeb(PEPROCESS Process);

enum {
    MOST_USER_MODULES = 4096 /* The list is the program's, and may be a ring. */
};

static void note_with_narrow_name(enum activity activity, const uint64_t *fields, uint32_t count,
                                  const char *name)
{
    WCHAR wide[TRACER_NAME_LENGTH];
    UNICODE_STRING counted = {0, sizeof(wide), wide};

    for (size_t i = 0; i < COUNT_OF(wide) && name[i] != '\0'; i++) {
        wide[i] = (uint8_t)name[i];
        counted.Length += sizeof(WCHAR);
    }
    tracer_note_named(activity, fields, count, &counted);
}

/* ---- Notifications ---- */

static void NTAPI on_process(HANDLE parent_id, HANDLE id, BOOLEAN is_created)
{
    PEPROCESS process;

    if (!is_created) {
        tracer_note(ACTIVITY_PROCESS_EXIT, ADDRESS(id));
        return;
    }
    const bool is_found = NT_SUCCESS(PsLookupProcessByProcessId(id, &process));

    note_with_narrow_name(ACTIVITY_PROCESS_CREATE, FIELDS(ADDRESS(id), ADDRESS(parent_id)),
                          is_found ? PsGetProcessImageFileName(process) : "");
    if (is_found) {
        ObDereferenceObject(process);
    }
}

static void NTAPI on_thread(HANDLE process_id, HANDLE id, BOOLEAN is_created)
{
    tracer_note(is_created ? ACTIVITY_THREAD_CREATE : ACTIVITY_THREAD_EXIT, ADDRESS(process_id),
                ADDRESS(id));
}

static void NTAPI on_image(PUNICODE_STRING path, HANDLE process_id, PIMAGE_INFO image)
{
    tracer_note_named(ACTIVITY_IMAGE_LOAD,
                      FIELDS(ADDRESS(process_id), ADDRESS(image->ImageBase), image->ImageSize),
                      path);
}

NTSTATUS tracer_watch_processes(void)
{
    NTSTATUS status = PsSetCreateProcessNotifyRoutine(on_process, FALSE);

    if (NT_SUCCESS(status)) {
        status = PsSetCreateThreadNotifyRoutine(on_thread);
    }
    if (NT_SUCCESS(status)) {
        status = PsSetLoadImageNotifyRoutine(on_image);
    }
    if (!NT_SUCCESS(status)) {
        tracer_unwatch_processes();
    }
    return status;
}

void tracer_unwatch_processes(void)
{
    PsSetCreateProcessNotifyRoutine(on_process, TRUE);
    PsRemoveCreateThreadNotifyRoutine(on_thread);
    PsRemoveLoadImageNotifyRoutine(on_image);
}

/* ---- The rundown ---- */

static bool read_user(void *to, const void *from, size_t size)
{
    return range_fits((uintptr_t)from, size, (uintptr_t)MmUserProbeAddress) &&
           tracer_access_memory(to, (uintptr_t)from, size, sizeof(WCHAR), TRUE);
}

static void run_down_loader_list(HANDLE id, const PEB_START *peb)
{
    const PEB_LOADER_START *loader;
    USER_MODULE module;
    WCHAR path[TRACER_PATH_LENGTH];

    if (!read_user((void *)&loader, (const void *)&peb->Ldr, sizeof(void *)) || !loader ||
        !read_user(&module.Links, &loader->Modules, sizeof(module.Links))) {
        return;
    }
    for (unsigned i = 0; i < MOST_USER_MODULES && module.Links.Flink != &loader->Modules &&
                         read_user(&module, module.Links.Flink, sizeof(module));
         i++) {
        const USHORT size = min(module.Path.Length, sizeof(path));
        const UNICODE_STRING name = {read_user(path, module.Path.Buffer, size) ? size : 0, size,
                                     path};

        tracer_note_named(ACTIVITY_IMAGE_RUNDOWN,
                          FIELDS(ADDRESS(id), ADDRESS(module.Base), module.Size), &name);
    }
}

static void run_down_user_images(HANDLE id)
{
    PEPROCESS process;
    KAPC_STATE attachment;

    if (tracer_is_hosted() || !NT_SUCCESS(PsLookupProcessByProcessId(id, &process))) {
        return;
    }
    if (PsGetProcessPeb(process)) {
        KeStackAttachProcess((PKPROCESS)process, &attachment);
        run_down_loader_list(id, PsGetProcessPeb(process));
        KeUnstackDetachProcess(&attachment);
    }
    ObDereferenceObject(process);
}

static void run_down_process(enum activity activity, const SYSTEM_PROCESS_INFORMATION *process)
{
    const SYSTEM_THREAD_INFORMATION *threads = (const void *)(process + 1);
    const uint64_t id = ADDRESS(process->UniqueProcessId);

    if (activity == ACTIVITY_PROCESS_RUNDOWN) {
        tracer_note_named(activity, FIELDS(id, ADDRESS(process->InheritedFromUniqueProcessId)),
                          &process->ImageName);
    } else if (activity == ACTIVITY_IMAGE_RUNDOWN) {
        run_down_user_images(process->UniqueProcessId);
    }
    for (ULONG i = 0; activity == ACTIVITY_THREAD_RUNDOWN && i < process->NumberOfThreads; i++) {
        tracer_note(activity, id, ADDRESS(threads[i].ClientId.UniqueThread));
    }
}

static bool run_down_kernel_images(void)
{
    SYSTEM_MODULES *list = tracer_query_system(SystemModuleInformation);

    if (!list) {
        return false;
    }
    for (const SYSTEM_MODULE *module = list->Modules; module < list->Modules + list->Count;
         module++) {
        note_with_narrow_name(ACTIVITY_IMAGE_RUNDOWN,
                              FIELDS(0, ADDRESS(module->Base), module->Size), module->Path);
    }
    tracer_free(list);
    return true;
}

NTSTATUS tracer_run_down(enum activity activity)
{
    uint8_t *list = activity != ACTIVITY_IMAGE_RUNDOWN || run_down_kernel_images()
                        ? tracer_query_system(SystemProcessInformation)
                        : NULL;

    if (!list) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    for (size_t offset = 0, size = 1; size != 0; offset += size) {
        const SYSTEM_PROCESS_INFORMATION *process = (const void *)(list + offset);

        run_down_process(activity, process);
        size = process->NextEntryOffset;
    }
    tracer_free(list);
    return STATUS_SUCCESS;
}
