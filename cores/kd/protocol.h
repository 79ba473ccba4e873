/* The packets of Windows' serial kernel debugger. x86 addresses are sign-extended. */
#pragma once

#include "cores/base/bytes.h"

#define KD_FIRST_ID 0x80800000U /* Each direction flips bit 0 after an acknowledgement. */
#define KD_SYNC_ID  0x00000800U /* restarts both directions */

#define KD_STATUS_UNSUCCESSFUL 0xc0000001U
#define KD_HANDLED             0x00010002U /* DBG_CONTINUE */
#define KD_NOT_HANDLED         0x80010001U /* DBG_EXCEPTION_NOT_HANDLED */
#define KD_BREAKPOINT_CODE     0x80000003U

/* A bugcheck is this print, with its code and parameters, and then a breakpoint. */
#define KD_BUGCHECK_TEXT "*** Fatal System Error: "

enum {
    KD_DATA_LEADER = 0x30, /* four times */
    KD_CONTROL_LEADER = 0x69,
    KD_TRAILER = 0xaa,
    KD_BREAK_IN_BYTE = 0x62,
    KD_MAX_PAYLOAD = 4000,
    KD_MAX_TRANSFER = 3944,
};

enum kd_type {
    KD_MANIPULATE = 2,
    KD_DEBUG_IO = 3,
    KD_ACKNOWLEDGE = 4,
    KD_RESEND = 5,
    KD_RESET = 6,
    KD_STATE_CHANGE = 7,
    KD_FILE_IO = 11,
};

enum kd_api {
    KD_EXCEPTION = 0x3030,
    KD_MODULE = 0x3031,
    KD_READ_MEMORY = 0x3130,
    KD_WRITE_MEMORY = 0x3131,
    KD_GET_CONTEXT = 0x3132,
    KD_SET_CONTEXT = 0x3133,
    KD_SET_BREAKPOINT = 0x3134,
    KD_CLEAR_BREAKPOINT = 0x3135,
    KD_CONTINUE = 0x3136,
    KD_CONTINUE_OR_STEP = 0x313c,
    KD_READ_PHYSICAL = 0x313d,
    KD_GET_VERSION = 0x3146,
    KD_PRINT = 0x3230,
    KD_PROMPT = 0x3231,
};

struct kd_header {
    uint32_t leader;
    uint16_t type;
    uint16_t size;
    uint32_t id;
    uint32_t checksum;
};

/* A module's path follows, with its NUL. Other kernels' reports differ in size. */
struct kd_state_change {
    uint32_t api;
    uint16_t processor_level;
    uint16_t processor;
    uint32_t processor_count;
    uint32_t reserved;
    uint64_t thread;
    uint64_t ip;
    union {
        struct {
            uint32_t code;
            uint32_t flags;
            uint64_t record;
            uint64_t address;
            uint64_t parameter_count;
            uint64_t parameters[15];
            uint32_t is_first_chance;
        } exception;
        struct {
            uint32_t path_size;
            uint32_t reserved;
            uint64_t base;
            uint64_t process;
            uint32_t checksum;
            uint32_t size;
            uint8_t is_unloaded;
        } module;
    };
    uint8_t report[48];
};
_Static_assert(sizeof(struct kd_state_change) == 240, "state change");

struct kd_version {
    uint16_t major;
    uint16_t build;
    uint8_t protocol;
    uint8_t secondary;
    uint16_t flags;
    uint16_t machine; /* as in a PE header */
    uint8_t limits[6];
    uint64_t kernel_base;
    uint64_t module_list;
    uint64_t debugger_data;
};

enum kd_version_flags {
    KD_MULTIPROCESSOR = 1,
    KD_HAS_DATA = 2,
    KD_64_BIT_POINTERS = 4,
};

/* A request, or its reply. Memory or a CONTEXT follows. */
struct kd_manipulation {
    uint32_t api;
    uint16_t processor_level;
    uint16_t processor;
    uint32_t status;
    uint32_t reserved;
    union {
        struct kd_version version; /* first, so that an initializer clears it all */
        struct {
            uint64_t address;
            uint32_t size;
            uint32_t done;
        } memory;
        struct {
            uint64_t address;
            uint32_t handle;
        } breakpoint;
        uint32_t cleared_handle;
        struct {
            uint32_t status;
            uint32_t steps;
        } resume;
    };
};
_Static_assert(sizeof(struct kd_manipulation) == KD_MAX_PAYLOAD - KD_MAX_TRANSFER, "manipulation");

/* The text follows. */
struct kd_debug_io {
    uint32_t api;
    uint16_t processor_level;
    uint16_t processor;
    uint32_t size;
    uint32_t reply_size;
};

struct kd_file_io {
    uint32_t api;
    uint32_t status;
    uint8_t operands[56];
};

struct kd_packet {
    struct kd_header header;
    union {
        uint8_t bytes[KD_MAX_PAYLOAD];
        struct kd_state_change change;
        struct kd_manipulation manipulation;
        struct kd_debug_io io;
        struct kd_file_io file;
    };
};
