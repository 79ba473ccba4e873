/* The system services of the object manager. */
SERVICE(Close, Handle)
SERVICE(WaitForSingleObject, Handle, Alertable, Timeout)
