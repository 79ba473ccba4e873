/* The system services of the executive. */
SERVICE(CreateEvent, EventHandle, DesiredAccess, ObjectAttributes, EventType, InitialState)
SERVICE(OpenEvent, EventHandle, DesiredAccess, ObjectAttributes)
SERVICE(SetEvent, EventHandle, PreviousState)
SERVICE(QuerySystemInformation, SystemInformationClass, SystemInformation, SystemInformationLength,
        ReturnLength)
