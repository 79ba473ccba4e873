#include "sim/trace/parameters.h"

#include <glib.h>

#include "cores/base/bytes.h"

/* The first that fits applies. `services` is a glob. */
static const struct {
    const char *services;
    const char *name;
    const char *type;
} exceptions[] = {
    {"*Token*", "DesiredAccess", "flags:token-access"},
    {"*File", "DesiredAccess", "flags:file-access"},
    {"*Key*", "DesiredAccess", "flags:key-access"},
    {"*Event", "DesiredAccess", "flags:event-access"},
    {"*Semaphore", "DesiredAccess", "flags:semaphore-access"},
    {"*Mutant", "DesiredAccess", "flags:mutant-access"},
    {"*Timer", "DesiredAccess", "flags:timer-access"},
    {"*IoCompletion", "DesiredAccess", "flags:completion-access"},
    {"*Section", "DesiredAccess", "flags:section-access"},
    {"*DirectoryObject", "DesiredAccess", "flags:directory-access"},
    {"*LinkObject", "DesiredAccess", "flags:link-access"},
    {"*Process", "DesiredAccess", "flags:process-access"},
    {"*Thread*", "DesiredAccess", "flags:thread-access"},

    {"Open*Token*", "TokenHandle", "out:handle"},
    {"CreateUserProcess", "ProcessHandle", "out:handle"},
    {"OpenProcess", "ProcessHandle", "out:handle"},
    {"OpenThreadToken*", "ThreadHandle", "handle"},
    {"CreateSection", "FileHandle", "handle"},

    {"CreateKey", "CreateOptions", "flags:key-options"},
    {"OpenKeyEx", "OpenOptions", "flags:key-options"},
    {"NotifyChangeKey", "BufferSize", "count"},
    {"SetTimer", "PreviousState", "pointer"}, /* to a BOOLEAN */
    {"AdjustPrivilegesToken", "PreviousState", "pointer"},
    {"RemoveIoCompletion", "KeyContext", "out:handle"},
    {"RemoveIoCompletion", "ApcContext", "out:handle"},
    {"FlushVirtualMemory", "IoStatus", "out:io"},
    {"QuerySymbolicLinkObject", "LinkTarget", "pointer"}, /* to a string that it fills */

    {"QueryVirtualMemory", "BaseAddress", "pointer"},
    {"ReadVirtualMemory", "BaseAddress", "pointer"},
    {"WriteVirtualMemory", "BaseAddress", "pointer"},
    {"FlushInstructionCache", "BaseAddress", "pointer"},
    {"UnmapViewOfSection", "BaseAddress", "pointer"},
    {"FlushInstructionCache", "Length", "size"},
    {"QueryVirtualMemory", "ReturnLength", "out:handle"}, /* These two point to a SIZE_T. */
    {"QuerySection", "ReturnLength", "out:handle"},
};

/* `names` has a space before and after each. */
static const struct {
    const char *type;
    const char *names;
} by_name[] = {
    {"pointer",
     " Answer ApcArgument1 ApcArgument2 ApcArgument3 ApcContext ApcRoutine Argument AttributeList"
     " Buffer ClientId Context ContextRecord CreateInfo CurrentState Data EaBuffer"
     " EventInformation ExceptionRecord Fields FileInformation FsInformation Handles InBuffer"
     " Information InputBuffer IoRequestToCancel Key KeyContext KeyInformation"
     " KeyValueInformation MemoryInformation MutantInformation NewState ObjectInformation"
     " OutBuffer OutputBuffer ProcessInformation ProcessParameters SecurityDescriptor"
     " SemaphoreInformation StartRoutine Step SystemInformation Text ThreadContext"
     " ThreadInformation TimerApcRoutine TimerContext TimerInformation TokenInformation "},
    {"handle",
     " Event Handle SignalHandle SourceHandle SourceProcessHandle TargetProcessHandle TraceHandle"
     " TransactionHandle WaitHandle ProcessHandle "},
    {"size", " BufferSize CommitSize InformationLength IoStatusInformation MaximumStackSize"
             " MemoryInformationLength StackSize ZeroBits "},
    {"count",
     " BufferLength Count DataSize EaLength EventInformationClass EventInformationLength FieldSize"
     " FunctionCode InBufferLength Index InformationClass InitialCount InputBufferLength Length"
     " MaximumCount MutantInformationClass MutantInformationLength ObjectInformationLength"
     " OutBufferLength OutputBufferLength Period ProcessInformationLength ReleaseCount"
     " SemaphoreInformationClass SemaphoreInformationLength SystemInformationLength"
     " ThreadInformationLength TimerInformationClass TimerInformationLength TitleIndex"
     " TokenInformationLength "},
    {"hex", " CreateFlags Flags MapType ProcessFlags ThreadFlags "},
    {"bool", " Alertable Asynchronous DisableAllPrivileges FirstChance InitialOwner InitialState"
             " OpenAsSelf RestartScan ResumeTimer ReturnSingleEntry TestAlert WatchTree "},
    {"status", " ExitStatus IoStatus "},
    {"ioctl", " FsControlCode IoControlCode "},
    {"string", " Class DriverServiceName FileName LinkTarget NewName String ValueName "},
    {"object", " ObjectAttributes ProcessObjectAttributes ThreadObjectAttributes "},
    {"time", " DelayInterval DueTime Timeout "},
    {"offset", " AllocationSize ByteOffset MaximumSize NewSectionSize SectionOffset "},
    {"word", " BaseAddress RegionSize ViewSize "},
    {"out:handle", " NumberOfBytesRead NumberOfBytesWritten TargetHandle "},
    {"out:count",
     " Disposition LengthNeeded OldProtect PreviousCount PreviousState PreviousSuspendCount"
     " ResultLength ReturnLength ReturnedLength "},
    {"out:offset", " Luid PerformanceCounter PerformanceFrequency SystemTime "},
    {"out:io", " IoStatusBlock "},

    {"flags:access", " DesiredAccess "},
    {"flags:process-access", " ProcessDesiredAccess "},
    {"flags:thread-access", " ThreadDesiredAccess "},
    {"flags:allocation", " AllocationType FreeType "},
    {"flags:duplicate", " Options "},
    {"flags:file-attributes", " FileAttributes "},
    {"flags:file-options", " CreateOptions OpenOptions "},
    {"flags:key-changes", " CompletionFilter "},
    {"flags:object-attributes", " HandleAttributes "},
    {"flags:protection", " NewProtect Protect SectionPageProtection Win32Protect "},
    {"flags:section", " AllocationAttributes "},
    {"flags:security", " SecurityInformation "},
    {"flags:share", " ShareAccess "},

    {"enum:disposition", " CreateDisposition "},
    {"enum:event-type", " EventType "},
    {"enum:inherit", " InheritDisposition "},
    {"enum:timer-type", " TimerType "},
    {"enum:value-type", " Type "},
    {"enum:wait-type", " WaitType "},
    {"enum:file-class", " FileInformationClass "},
    {"enum:key-class", " KeyInformationClass "},
    {"enum:memory-class", " MemoryInformationClass "},
    {"enum:object-class", " ObjectInformationClass "},
    {"enum:process-class", " ProcessInformationClass "},
    {"enum:system-class", " SystemInformationClass "},
    {"enum:thread-class", " ThreadInformationClass "},
    {"enum:token-class", " TokenInformationClass "},
    {"enum:value-class", " KeyValueInformationClass "},
    {"enum:volume-class", " FsInformationClass "},
};

const char *parameter_known_type(const char *service, const char *name)
{
    g_autofree char *word = g_strconcat(" ", name, " ", NULL);

    for (size_t i = 0; i < COUNT_OF(exceptions); i++) {
        if (strcmp(exceptions[i].name, name) == 0 &&
            g_pattern_match_simple(exceptions[i].services, service)) {
            return exceptions[i].type;
        }
    }
    for (size_t i = 0; i < COUNT_OF(by_name); i++) {
        if (strstr(by_name[i].names, word)) {
            return by_name[i].type;
        }
    }
    if (g_str_has_suffix(name, "Handle")) {
        const bool makes_it =
            g_str_has_prefix(service, "Create") || g_str_has_prefix(service, "Open");

        return makes_it ? "out:handle" : "handle";
    }
    return NULL;
}

const char *parameter_type(const char *service, const char *name)
{
    return parameter_known_type(service, name) ?: "pointer";
}
