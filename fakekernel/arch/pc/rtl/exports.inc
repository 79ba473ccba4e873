/* What the rtl folders export on both architectures, from the kernel and from ntdll.dll. */
RtlCaptureContext
RtlCaptureStackBackTrace
RtlPcToFileHeader
RtlRaiseException
RtlRaiseStatus
RtlUnwind
RtlWalkFrameChain
