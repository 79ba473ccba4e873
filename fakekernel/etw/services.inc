/* The system services of event tracing. */
SERVICE(TraceControl, FunctionCode, InBuffer, InBufferLength, OutBuffer, OutBufferLength,
        ReturnLength)
SERVICE(TraceEvent, TraceHandle, Flags, FieldSize, Fields)
