/* What the registry holds at boot. A key's contents are made when it is first looked into. */
#include "fakekernel/cm/internal.h"

/* The system may change the key and those below it, and everyone may read them. */
static const struct {
    ACL Header;
    struct {
        ACE_HEADER Header;
        ACCESS_MASK Mask;
        SID Sid;
    } Entries[2];
} CmpSystemOnlyAcl = {
    {.AclRevision = ACL_REVISION, .AclSize = sizeof(CmpSystemOnlyAcl), .AceCount = 2},
    {{{ACCESS_ALLOWED_ACE_TYPE, CONTAINER_INHERIT_ACE, sizeof(CmpSystemOnlyAcl.Entries[0])},
      KEY_ALL_ACCESS,
      {SID_REVISION, 1, {SECURITY_NT_AUTHORITY}, {SECURITY_LOCAL_SYSTEM_RID}}},
     {{ACCESS_ALLOWED_ACE_TYPE, CONTAINER_INHERIT_ACE, sizeof(CmpSystemOnlyAcl.Entries[0])},
      KEY_READ,
      {SID_REVISION, 1, {SECURITY_WORLD_SID_AUTHORITY}, {SECURITY_WORLD_RID}}}},
};
static const SECURITY_DESCRIPTOR CmpSystemOnly = {
    .Revision = SECURITY_DESCRIPTOR_REVISION,
    .Control = SE_DACL_PRESENT,
    .Owner = (PSID)&CmpSystemOnlyAcl.Entries[0].Sid,
    .Dacl = (PACL)&CmpSystemOnlyAcl,
};

/* clang-format off */
#define KEY(Key, ...) {.Name = L##Key, .Contents = (const CM_SEED[]){__VA_ARGS__, {0}}}
#define EMPTY_KEY(Key) KEY(Key, {0})
#define TEXT_OF(Kind, Value, Text) {L##Value, NULL, Kind, L"" Text, sizeof(L"" Text)}
#define STRING(Value, Text) TEXT_OF(REG_SZ, Value, Text)
#define NUMBER(Value, Number) {L##Value, NULL, REG_DWORD, &(const ULONG){Number}, sizeof(ULONG)}
#define LINK(Key, Target) {.Name = L##Key, .Type = REG_LINK, .Contents = (const CM_SEED[]){ \
    {CM_LINK_VALUE, NULL, REG_LINK, L##Target, sizeof(L##Target) - sizeof(WCHAR)}, {0}}}

#ifdef _WIN64
#define ARCHITECTURE "AMD64"
#else
#define ARCHITECTURE "x86"
#endif

_Static_assert(NtBuild == 19041, "The strings below name the build.");

const CM_SEED CmpRootSeeds[] = {
    KEY("MACHINE",
        KEY("HARDWARE",
            KEY("DESCRIPTION",
                KEY("System",
                    STRING("Identifier", "AT/AT COMPATIBLE"))),
            EMPTY_KEY("DEVICEMAP"),
            EMPTY_KEY("RESOURCEMAP")),
        KEY("SOFTWARE",
            EMPTY_KEY("Classes"),
            KEY("Microsoft",
                KEY("Windows",
                    KEY("CurrentVersion",
                        STRING("ProgramFilesDir", "C:\\Program Files"),
                        EMPTY_KEY("Run"))),
                KEY("Windows NT",
                    KEY("CurrentVersion",
                        STRING("CurrentBuild", "19041"),
                        STRING("CurrentBuildNumber", "19041"),
                        NUMBER("CurrentMajorVersionNumber", NtMajorVersion),
                        NUMBER("CurrentMinorVersionNumber", NtMinorVersion),
                        STRING("CurrentType", "Multiprocessor Free"),
                        STRING("CurrentVersion", "6.3"),
                        STRING("EditionID", "Professional"),
                        STRING("InstallationType", "Client"),
                        STRING("ProductName", "Windows 10 Pro"),
                        STRING("ReleaseId", "2004"),
                        STRING("SystemRoot", "C:\\Windows"),
                        NUMBER("UBR", 1),
                        EMPTY_KEY("Image File Execution Options")))),
            EMPTY_KEY("Policies")),
        KEY("SYSTEM",
            KEY("ControlSet001",
                KEY("Control",
                    STRING("SystemStartOptions", " DEBUG"),
                    EMPTY_KEY("Class"),
                    KEY("ComputerName",
                        KEY("ActiveComputerName", STRING("ComputerName", "NTSIM")),
                        KEY("ComputerName", STRING("ComputerName", "NTSIM"))),
                    EMPTY_KEY("DeviceClasses"),
                    EMPTY_KEY("FileSystem"),
                    KEY("ProductOptions", STRING("ProductType", "WinNT")),
                    KEY("Session Manager",
                        KEY("Environment",
                            STRING("OS", "Windows_NT"),
                            STRING("PROCESSOR_ARCHITECTURE", ARCHITECTURE),
                            TEXT_OF(REG_EXPAND_SZ, "windir", "%SystemRoot%")),
                        EMPTY_KEY("Memory Management"))),
                {.Name = L"Enum", .Contents = &(const CM_SEED){0}, .Data = &CmpSystemOnly},
                EMPTY_KEY("Services")),
            LINK("CurrentControlSet", "\\REGISTRY\\MACHINE\\SYSTEM\\ControlSet001"),
            KEY("Select",
                NUMBER("Current", 1),
                NUMBER("Default", 1),
                NUMBER("Failed", 0),
                NUMBER("LastKnownGood", 1)))),
    KEY("USER",
        KEY(".DEFAULT", EMPTY_KEY("Software")),
        LINK("S-1-5-18", "\\REGISTRY\\USER\\.DEFAULT"),
        KEY("S-1-5-21-1-2-3-500", EMPTY_KEY("Software"))),
    {0},
};
/* clang-format on */
