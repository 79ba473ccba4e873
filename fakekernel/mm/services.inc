/* The system services of the memory manager. */
SERVICE(AllocateVirtualMemory, ProcessHandle, BaseAddress, ZeroBits, RegionSize, AllocationType,
        Protect)
SERVICE(FreeVirtualMemory, ProcessHandle, BaseAddress, RegionSize, FreeType)
SERVICE(ProtectVirtualMemory, ProcessHandle, BaseAddress, RegionSize, NewProtect, OldProtect)
SERVICE(QueryVirtualMemory, ProcessHandle, BaseAddress, MemoryInformationClass, MemoryInformation,
        MemoryInformationLength, ReturnLength)
SERVICE(ReadVirtualMemory, ProcessHandle, BaseAddress, Buffer, BufferSize, NumberOfBytesRead)
SERVICE(WriteVirtualMemory, ProcessHandle, BaseAddress, Buffer, BufferSize, NumberOfBytesWritten)
SERVICE(LockVirtualMemory, ProcessHandle, BaseAddress, RegionSize, MapType)
SERVICE(UnlockVirtualMemory, ProcessHandle, BaseAddress, RegionSize, MapType)
SERVICE(FlushVirtualMemory, ProcessHandle, BaseAddress, RegionSize, IoStatus)
SERVICE(FlushInstructionCache, ProcessHandle, BaseAddress, Length)
SERVICE(CreateSection, SectionHandle, DesiredAccess, ObjectAttributes, MaximumSize,
        SectionPageProtection, AllocationAttributes, FileHandle)
SERVICE(OpenSection, SectionHandle, DesiredAccess, ObjectAttributes)
SERVICE(QuerySection, SectionHandle, InformationClass, Information, InformationLength, ReturnLength)
SERVICE(ExtendSection, SectionHandle, NewSectionSize)
SERVICE(MapViewOfSection, SectionHandle, ProcessHandle, BaseAddress, ZeroBits, CommitSize,
        SectionOffset, ViewSize, InheritDisposition, AllocationType, Win32Protect)
SERVICE(UnmapViewOfSection, ProcessHandle, BaseAddress)
