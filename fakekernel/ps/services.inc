/* The system services of processes and threads. */
SERVICE(AlertThread, ThreadHandle)
SERVICE(CreateThreadEx, ThreadHandle, DesiredAccess, ObjectAttributes, ProcessHandle, StartRoutine,
        Argument, CreateFlags, ZeroBits, StackSize, MaximumStackSize, AttributeList)
SERVICE(CreateUserProcess, ProcessHandle, ThreadHandle, ProcessDesiredAccess, ThreadDesiredAccess,
        ProcessObjectAttributes, ThreadObjectAttributes, ProcessFlags, ThreadFlags,
        ProcessParameters, CreateInfo, AttributeList)
SERVICE(DebugPrint, Text, Length)
SERVICE(DisplayString, String)
SERVICE(GetContextThread, ThreadHandle, ThreadContext)
SERVICE(OpenProcess, ProcessHandle, DesiredAccess, ObjectAttributes, ClientId)
SERVICE(OpenThread, ThreadHandle, DesiredAccess, ObjectAttributes, ClientId)
SERVICE(QueryInformationProcess, ProcessHandle, ProcessInformationClass, ProcessInformation,
        ProcessInformationLength, ReturnLength)
SERVICE(QueryInformationThread, ThreadHandle, ThreadInformationClass, ThreadInformation,
        ThreadInformationLength, ReturnLength)
SERVICE(QueueApcThread, ThreadHandle, ApcRoutine, ApcArgument1, ApcArgument2, ApcArgument3)
SERVICE(ResumeProcess, ProcessHandle)
SERVICE(ResumeThread, ThreadHandle, PreviousSuspendCount)
SERVICE(SetContextThread, ThreadHandle, ThreadContext)
SERVICE(SetInformationProcess, ProcessHandle, ProcessInformationClass, ProcessInformation,
        ProcessInformationLength)
SERVICE(SetInformationThread, ThreadHandle, ThreadInformationClass, ThreadInformation,
        ThreadInformationLength)
SERVICE(SuspendProcess, ProcessHandle)
SERVICE(SuspendThread, ThreadHandle, PreviousSuspendCount)
SERVICE(TerminateProcess, ProcessHandle, ExitStatus)
SERVICE(TerminateThread, ThreadHandle, ExitStatus)
