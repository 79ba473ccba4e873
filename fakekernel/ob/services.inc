/* The system services of the object manager. */
SERVICE(Close, Handle)
SERVICE(DuplicateObject, SourceProcessHandle, SourceHandle, TargetProcessHandle, TargetHandle,
        DesiredAccess, HandleAttributes, Options)
SERVICE(QueryObject, Handle, ObjectInformationClass, ObjectInformation, ObjectInformationLength,
        ReturnLength)
SERVICE(SetInformationObject, Handle, ObjectInformationClass, ObjectInformation,
        ObjectInformationLength)
SERVICE(QuerySecurityObject, Handle, SecurityInformation, SecurityDescriptor, Length, LengthNeeded)
SERVICE(SetSecurityObject, Handle, SecurityInformation, SecurityDescriptor)
SERVICE(MakeTemporaryObject, Handle)
SERVICE(WaitForSingleObject, Handle, Alertable, Timeout)
SERVICE(WaitForMultipleObjects, Count, Handles, WaitType, Alertable, Timeout)
SERVICE(SignalAndWaitForSingleObject, SignalHandle, WaitHandle, Alertable, Timeout)
SERVICE(CreateDirectoryObject, DirectoryHandle, DesiredAccess, ObjectAttributes)
SERVICE(OpenDirectoryObject, DirectoryHandle, DesiredAccess, ObjectAttributes)
SERVICE(QueryDirectoryObject, DirectoryHandle, Buffer, Length, ReturnSingleEntry, RestartScan,
        Context, ReturnLength)
SERVICE(CreateSymbolicLinkObject, LinkHandle, DesiredAccess, ObjectAttributes, LinkTarget)
SERVICE(OpenSymbolicLinkObject, LinkHandle, DesiredAccess, ObjectAttributes)
SERVICE(QuerySymbolicLinkObject, LinkHandle, LinkTarget, ReturnedLength)
