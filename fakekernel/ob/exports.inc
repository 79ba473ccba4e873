/* The exports of the object manager. */

/* Objects */
ObfReferenceObject
ObfDereferenceObject
ObfReferenceObjectWithTag = ObfReferenceObject
ObfDereferenceObjectWithTag = ObfDereferenceObject
ObReferenceObjectByHandle
ObReferenceObjectByPointer
ObOpenObjectByPointer
IoCreateSymbolicLink
IoCreateUnprotectedSymbolicLink = IoCreateSymbolicLink
IoDeleteSymbolicLink
