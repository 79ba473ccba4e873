/* The exports of the registry. */

/* The registry */
CmKeyObjectType = CmpKeyTypePointer DATA
RtlQueryRegistryValues
RtlQueryRegistryValuesEx = RtlQueryRegistryValues
RtlWriteRegistryValue
RtlDeleteRegistryValue
RtlCreateRegistryKey
RtlCheckRegistryKey
RtlFormatCurrentUserKeyPath

/* Registry filters */
CmRegisterCallback
CmRegisterCallbackEx
CmUnRegisterCallback
CmGetCallbackVersion
CmSetCallbackObjectContext
CmCallbackGetKeyObjectID
CmCallbackGetKeyObjectIDEx
CmCallbackReleaseKeyObjectIDEx
CmGetBoundTransaction
