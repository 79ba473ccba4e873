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
