/* The system services of the executive. */
SERVICE(CreateEvent, EventHandle, DesiredAccess, ObjectAttributes, EventType, InitialState)
SERVICE(OpenEvent, EventHandle, DesiredAccess, ObjectAttributes)
SERVICE(SetEvent, EventHandle, PreviousState)
SERVICE(PulseEvent, EventHandle, PreviousState)
SERVICE(ResetEvent, EventHandle, PreviousState)
SERVICE(ClearEvent, EventHandle)
SERVICE(QueryEvent, EventHandle, EventInformationClass, EventInformation, EventInformationLength,
        ReturnLength)
SERVICE(QuerySystemInformation, SystemInformationClass, SystemInformation, SystemInformationLength,
        ReturnLength)
