/* Providers */
EtwRegister
EtwUnregister
EtwSetInformation
EtwEventEnabled
EtwProviderEnabled
EtwActivityIdControl
EtwWrite
EtwWriteEx
EtwWriteString
EtwWriteTransfer

/* WPP */
EtwRegisterClassicProvider
WmiQueryTraceInformation
WmiTraceMessage
WmiTraceMessageVa
