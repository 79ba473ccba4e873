/* The system services of the registry. */
SERVICE(CreateKey, KeyHandle, DesiredAccess, ObjectAttributes, TitleIndex, Class, CreateOptions,
        Disposition)
SERVICE(OpenKey, KeyHandle, DesiredAccess, ObjectAttributes)
SERVICE(OpenKeyEx, KeyHandle, DesiredAccess, ObjectAttributes, OpenOptions)
SERVICE(DeleteKey, KeyHandle)
SERVICE(RenameKey, KeyHandle, NewName)
SERVICE(FlushKey, KeyHandle)
SERVICE(QueryKey, KeyHandle, KeyInformationClass, KeyInformation, Length, ResultLength)
SERVICE(EnumerateKey, KeyHandle, Index, KeyInformationClass, KeyInformation, Length, ResultLength)
SERVICE(SetValueKey, KeyHandle, ValueName, TitleIndex, Type, Data, DataSize)
SERVICE(DeleteValueKey, KeyHandle, ValueName)
SERVICE(QueryValueKey, KeyHandle, ValueName, KeyValueInformationClass, KeyValueInformation, Length,
        ResultLength)
SERVICE(EnumerateValueKey, KeyHandle, Index, KeyValueInformationClass, KeyValueInformation, Length,
        ResultLength)
SERVICE(NotifyChangeKey, KeyHandle, Event, ApcRoutine, ApcContext, IoStatusBlock, CompletionFilter,
        WatchTree, Buffer, BufferSize, Asynchronous)
