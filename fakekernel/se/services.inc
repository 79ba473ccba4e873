/* The system services of the security reference monitor. */
SERVICE(OpenProcessToken, ProcessHandle, DesiredAccess, TokenHandle)
SERVICE(OpenProcessTokenEx, ProcessHandle, DesiredAccess, HandleAttributes, TokenHandle)
SERVICE(OpenThreadToken, ThreadHandle, DesiredAccess, OpenAsSelf, TokenHandle)
SERVICE(OpenThreadTokenEx, ThreadHandle, DesiredAccess, OpenAsSelf, HandleAttributes, TokenHandle)
SERVICE(QueryInformationToken, TokenHandle, TokenInformationClass, TokenInformation,
        TokenInformationLength, ReturnLength)
SERVICE(AdjustPrivilegesToken, TokenHandle, DisableAllPrivileges, NewState, BufferLength,
        PreviousState, ReturnLength)
SERVICE(AllocateLocallyUniqueId, Luid)
