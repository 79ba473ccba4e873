#include "cores/ports/nt/modules.h"

#include "cores/ports/nt/ddk/modules.h"

#define DRIVER_FOLDER L"\\Driver\\"

extern NTSYSAPI POBJECT_TYPE *IoDriverObjectType;

UNICODE_STRING tracer_file_name(PCUNICODE_STRING path)
{
    UNICODE_STRING last = *path;

    for (size_t i = 0; i < path->Length / sizeof(WCHAR); i++) {
        if (path->Buffer[i] == L'\\') {
            last.Buffer = &path->Buffer[i + 1];
            last.Length = (USHORT)(path->Length - (i + 1) * sizeof(WCHAR));
        }
    }
    return last;
}

bool tracer_path_has_name(PCUNICODE_STRING path, PCWSTR name)
{
    const UNICODE_STRING last = tracer_file_name(path);
    UNICODE_STRING wanted;

    RtlInitUnicodeString(&wanted, name);
    return RtlEqualUnicodeString(&last, &wanted, TRUE);
}

static PDRIVER_OBJECT reference_driver(PCWSTR file_name)
{
    WCHAR buffer[COUNT_OF(DRIVER_FOLDER) + TRACER_NAME_LENGTH];
    UNICODE_STRING path = {0, sizeof(buffer), buffer};
    const WCHAR *extension = wcsrchr(file_name, L'.');
    void *driver;

    RtlAppendUnicodeToString(&path, DRIVER_FOLDER);
    RtlAppendUnicodeToString(&path, file_name);
    path.Length -= extension ? (USHORT)(wcslen(extension) * sizeof(WCHAR)) : 0;
    return NT_SUCCESS(ObReferenceObjectByName(&path, OBJ_CASE_INSENSITIVE, NULL, 0,
                                              *IoDriverObjectType, KernelMode, NULL, &driver))
               ? driver
               : NULL;
}

static NTSTATUS find_in_list(struct tracer_module *module)
{
    SYSTEM_MODULES *list = tracer_query_system(SystemModuleInformation);
    NTSTATUS status = STATUS_DLL_NOT_FOUND;

    if (!list) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    for (ULONG i = 0; i < list->Count && !NT_SUCCESS(status); i++) {
        const SYSTEM_MODULE *entry = &list->Modules[i];
        WCHAR buffer[sizeof(entry->Path)];
        UNICODE_STRING path = {0, sizeof(buffer), buffer};
        ANSI_STRING narrow;

        RtlInitAnsiString(&narrow, entry->Path);
        if (NT_SUCCESS(RtlAnsiStringToUnicodeString(&path, &narrow, FALSE)) &&
            tracer_path_has_name(&path, module->name)) {
            module->base = entry->Base;
            module->size = entry->Size;
            status = STATUS_SUCCESS;
        }
    }
    tracer_free(list);
    return status;
}

NTSTATUS tracer_pin_module(struct tracer_module *module, PDRIVER_OBJECT *pin)
{
    *pin = reference_driver(module->name);

    const NTSTATUS status = find_in_list(module);
    if (!NT_SUCCESS(status)) {
        tracer_unpin_module(*pin);
        *pin = NULL;
    }
    return status;
}

/* The last reference unloads the image, under the loader's lock. */
void tracer_unpin_module(PDRIVER_OBJECT pin)
{
    if (pin) {
        ObDereferenceObjectDeferDelete(pin);
    }
}
