/* The system services of the executive. */
SERVICE(CreateEvent, EventHandle, DesiredAccess, ObjectAttributes, EventType, InitialState)
SERVICE(OpenEvent, EventHandle, DesiredAccess, ObjectAttributes)
SERVICE(SetEvent, EventHandle, PreviousState)
SERVICE(PulseEvent, EventHandle, PreviousState)
SERVICE(ResetEvent, EventHandle, PreviousState)
SERVICE(ClearEvent, EventHandle)
SERVICE(QueryEvent, EventHandle, EventInformationClass, EventInformation, EventInformationLength,
        ReturnLength)
SERVICE(CreateSemaphore, SemaphoreHandle, DesiredAccess, ObjectAttributes, InitialCount,
        MaximumCount)
SERVICE(OpenSemaphore, SemaphoreHandle, DesiredAccess, ObjectAttributes)
SERVICE(ReleaseSemaphore, SemaphoreHandle, ReleaseCount, PreviousCount)
SERVICE(QuerySemaphore, SemaphoreHandle, SemaphoreInformationClass, SemaphoreInformation,
        SemaphoreInformationLength, ReturnLength)
SERVICE(CreateMutant, MutantHandle, DesiredAccess, ObjectAttributes, InitialOwner)
SERVICE(OpenMutant, MutantHandle, DesiredAccess, ObjectAttributes)
SERVICE(ReleaseMutant, MutantHandle, PreviousCount)
SERVICE(QueryMutant, MutantHandle, MutantInformationClass, MutantInformation,
        MutantInformationLength, ReturnLength)
SERVICE(CreateTimer, TimerHandle, DesiredAccess, ObjectAttributes, TimerType)
SERVICE(OpenTimer, TimerHandle, DesiredAccess, ObjectAttributes)
SERVICE(SetTimer, TimerHandle, DueTime, TimerApcRoutine, TimerContext, ResumeTimer, Period,
        PreviousState)
SERVICE(CancelTimer, TimerHandle, CurrentState)
SERVICE(QueryTimer, TimerHandle, TimerInformationClass, TimerInformation, TimerInformationLength,
        ReturnLength)
SERVICE(QuerySystemInformation, SystemInformationClass, SystemInformation, SystemInformationLength,
        ReturnLength)
