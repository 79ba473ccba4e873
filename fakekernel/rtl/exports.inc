/* The exports of the run-time library. */

/* Time */
RtlTimeToTimeFields
RtlTimeFieldsToTime
ExSystemTimeToLocalTime
ExLocalTimeToSystemTime = ExSystemTimeToLocalTime

/* Counted strings and bitmaps */
RtlInitUnicodeString
RtlInitAnsiString
RtlInitString = RtlInitAnsiString
RtlFreeUnicodeString
RtlFreeAnsiString
RtlCopyUnicodeString
RtlAppendUnicodeStringToString
RtlAppendUnicodeToString
RtlUpcaseUnicodeChar
RtlUpcaseUnicodeString
RtlCompareUnicodeString
RtlEqualUnicodeString
RtlPrefixUnicodeString
RtlCompareString
RtlEqualString
RtlAnsiStringToUnicodeString
RtlUnicodeStringToAnsiString
RtlCompareMemory
RtlInitializeBitMap
RtlSetBits
RtlClearBits
RtlClearAllBits
RtlAreBitsSet
RtlAreBitsClear
RtlFindClearBits
RtlFindClearBitsAndSet

/* The C library */
memchr
memcmp
memcpy
memmove
memset
tolower
toupper
strcat
strchr
strcmp
strcpy
strlen
strncat
strncmp
strncpy
strnlen
strrchr
strstr
_stricmp
_strnicmp
wcscat
wcschr
wcscmp
wcscpy
wcslen
wcsncat
wcsncmp
wcsncpy
wcsnlen
wcsrchr
wcsstr
_wcsicmp
_wcsnicmp
sprintf = RtlSprintf
swprintf = RtlSwprintf
_swprintf = RtlSwprintf
vsprintf = RtlVsprintf
_snprintf = RtlSnprintf
_snwprintf = RtlSnwprintf
_vsnprintf = RtlVsnprintf
_vsnwprintf = RtlVsnwprintf
