/* The system services of the kernel proper. */
SERVICE(Continue, ContextRecord, TestAlert)
SERVICE(DelayExecution, Alertable, DelayInterval)
SERVICE(GetCurrentProcessorNumber)
SERVICE(QueryPerformanceCounter, PerformanceCounter, PerformanceFrequency)
SERVICE(QuerySystemTime, SystemTime)
SERVICE(RaiseException, ExceptionRecord, ContextRecord, FirstChance)
SERVICE(TestAlert)
SERVICE(YieldExecution)
