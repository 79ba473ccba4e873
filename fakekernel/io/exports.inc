/* The exports of the I/O manager. */

/* Resources, remove locks, rundown protection and lookaside lists */
IoInitializeRemoveLockEx
IoAcquireRemoveLockEx
IoReleaseRemoveLockEx
IoReleaseRemoveLockAndWaitEx

/* DPCs, APCs and work items */
IoAllocateWorkItem
IoQueueWorkItem
IoFreeWorkItem

/* Objects */
IoDriverObjectType = IopDriverTypePointer DATA
IoDeviceObjectType = IopDeviceTypePointer DATA
IoFileObjectType = IopFileTypePointer DATA

/* Devices and IRPs */
IoCreateDevice
IoDeleteDevice
IoAttachDeviceToDeviceStack
IoAttachDeviceToDeviceStackSafe
IoDetachDevice
IoGetAttachedDevice
IoGetAttachedDeviceReference
IoGetRelatedDeviceObject
IoGetDeviceObjectPointer
IoAllocateIrp
IoInitializeIrp
IoReuseIrp
IoFreeIrp
IofCallDriver
IofCompleteRequest
IoForwardIrpSynchronously
IoCancelIrp
IoAcquireCancelSpinLock
IoReleaseCancelSpinLock
IoCsqInitialize
IoCsqInitializeEx
IoCsqInsertIrp
IoCsqInsertIrpEx
IoCsqRemoveIrp
IoCsqRemoveNextIrp
IoBuildAsynchronousFsdRequest
IoBuildSynchronousFsdRequest
IoBuildDeviceIoControlRequest
IoAllocateErrorLogEntry
IoWriteErrorLogEntry
