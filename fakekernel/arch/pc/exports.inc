/* Exports of both architectures that belong with the lists beside this one. */
ExRaiseStatus
ExInterlockedAddLargeInteger
KeAcquireSpinLockForDpc
KeReleaseSpinLockForDpc
