/* The process's modules, as the loader lists and announces them. */
#include "cores/ports/win32/agent/agent.h"

#include <winternl.h>

#include "cores/ports/nt/ddk/modules.h"

enum {
    MODULE_LOADED = 1
};

struct notification {
    ULONG flags;
    const UNICODE_STRING *path;
    const UNICODE_STRING *name;
    void *base;
    ULONG size;
};

typedef VOID NTAPI listener(ULONG reason, const struct notification *notification, PVOID context);

NTSYSAPI NTSTATUS NTAPI LdrRegisterDllNotification(ULONG Flags, listener *Listener, PVOID Context,
                                                   PVOID *Cookie);
NTSYSAPI NTSTATUS NTAPI LdrUnregisterDllNotification(PVOID Cookie);

extern const IMAGE_DOS_HEADER __ImageBase; /* NOLINT(bugprone-reserved-identifier) */

static void *cookie;

bool is_in_agent(uintptr_t address)
{
    const IMAGE_NT_HEADERS *headers =
        (const void *)((const uint8_t *)&__ImageBase + __ImageBase.e_lfanew);

    return address - (uintptr_t)&__ImageBase < headers->OptionalHeader.SizeOfImage;
}

void name_module(struct agent_probe *described, const char *file_name)
{
    const char *name = strrchr(file_name, '\\') ? strrchr(file_name, '\\') + 1 : file_name;
    const char *extension = strrchr(name, '.');

    PRINT_TO(described->module, "%.*s", extension ? (int)(extension - name) : PATH_LENGTH, name);
    _strlwr(described->module);
}

static void name_by_path(struct agent_probe *described, const UNICODE_STRING *path)
{
    char narrow[PATH_LENGTH] = "";

    WideCharToMultiByte(CP_UTF8, 0, path->Buffer, (int)(path->Length / sizeof(WCHAR)), narrow,
                        sizeof(narrow) - 1, NULL, NULL);
    name_module(described, narrow);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here. */
#define FOR_EACH_ENTRY(name)                                                                       \
    for (const USER_MODULE *                                                                       \
             head = (const void *)&((PEB_START *)NtCurrentTeb()->ProcessEnvironmentBlock)          \
                        ->Ldr->Modules,                                                            \
            *name = (const void *)head->Links.Flink;                                               \
         name != head; name = (const void *)name->Links.Flink)
/* NOLINTEND(bugprone-macro-parentheses) */

void name_module_at(struct agent_probe *described, const void *address)
{
    FOR_EACH_ENTRY (entry) {
        if ((uintptr_t)address - (uintptr_t)entry->Base < entry->Size) {
            name_by_path(described, &entry->Path);
        }
    }
}

static void visit_one(module_visitor *visit, const void *base, size_t size,
                      const UNICODE_STRING *path)
{
    struct module module = {.path = path->Buffer};
    struct agent_probe described;

    name_by_path(&described, path);
    memcpy(module.name, described.module, sizeof(module.name));
    if (base != &__ImageBase &&
        pe_image_open(&module.image, base, size, PE_LAYOUT_MAPPED) == PE_OK &&
        module.image.pointer_size == sizeof(void *)) {
        visit(&module);
    }
}

void visit_modules(module_visitor *visit)
{
    FOR_EACH_ENTRY (entry) {
        visit_one(visit, entry->Base, entry->Size, &entry->Path);
    }
}

/* A load is announced once its imports are bound, and before its entry point runs. */
static VOID NTAPI on_module(ULONG reason, const struct notification *notification, PVOID visit)
{
    const DWORD error = GetLastError();

    if (reason == MODULE_LOADED) {
        visit_one((module_visitor *)visit, notification->base, notification->size,
                  notification->path);
    } else {
        forget_functions(notification->base, notification->size);
    }
    SetLastError(error);
}

bool watch_modules(module_visitor *visit)
{
    return LdrRegisterDllNotification(0, on_module, (PVOID)visit, &cookie) >= 0;
}

void unwatch_modules(void)
{
    LdrUnregisterDllNotification(cookie);
}
