/* The system services of the I/O manager. */
SERVICE(CreateFile, FileHandle, DesiredAccess, ObjectAttributes, IoStatusBlock, AllocationSize,
        FileAttributes, ShareAccess, CreateDisposition, CreateOptions, EaBuffer, EaLength)
SERVICE(OpenFile, FileHandle, DesiredAccess, ObjectAttributes, IoStatusBlock, ShareAccess,
        OpenOptions)
SERVICE(ReadFile, FileHandle, Event, ApcRoutine, ApcContext, IoStatusBlock, Buffer, Length,
        ByteOffset, Key)
SERVICE(WriteFile, FileHandle, Event, ApcRoutine, ApcContext, IoStatusBlock, Buffer, Length,
        ByteOffset, Key)
SERVICE(DeviceIoControlFile, FileHandle, Event, ApcRoutine, ApcContext, IoStatusBlock,
        IoControlCode, InputBuffer, InputBufferLength, OutputBuffer, OutputBufferLength)
SERVICE(FsControlFile, FileHandle, Event, ApcRoutine, ApcContext, IoStatusBlock, FsControlCode,
        InputBuffer, InputBufferLength, OutputBuffer, OutputBufferLength)
SERVICE(FlushBuffersFile, FileHandle, IoStatusBlock)
SERVICE(QueryInformationFile, FileHandle, IoStatusBlock, FileInformation, Length,
        FileInformationClass)
SERVICE(SetInformationFile, FileHandle, IoStatusBlock, FileInformation, Length,
        FileInformationClass)
SERVICE(QueryDirectoryFile, FileHandle, Event, ApcRoutine, ApcContext, IoStatusBlock,
        FileInformation, Length, FileInformationClass, ReturnSingleEntry, FileName, RestartScan)
SERVICE(QueryVolumeInformationFile, FileHandle, IoStatusBlock, FsInformation, Length,
        FsInformationClass)
SERVICE(QueryAttributesFile, ObjectAttributes, FileInformation)
SERVICE(QueryFullAttributesFile, ObjectAttributes, FileInformation)
SERVICE(DeleteFile, ObjectAttributes)
SERVICE(CancelIoFile, FileHandle, IoStatusBlock)
SERVICE(CancelIoFileEx, FileHandle, IoRequestToCancel, IoStatusBlock)
SERVICE(CreateIoCompletion, IoCompletionHandle, DesiredAccess, ObjectAttributes, Count)
SERVICE(OpenIoCompletion, IoCompletionHandle, DesiredAccess, ObjectAttributes)
SERVICE(SetIoCompletion, IoCompletionHandle, KeyContext, ApcContext, IoStatus, IoStatusInformation)
SERVICE(RemoveIoCompletion, IoCompletionHandle, KeyContext, ApcContext, IoStatusBlock, Timeout)
SERVICE(LoadDriver, DriverServiceName)
SERVICE(UnloadDriver, DriverServiceName)
