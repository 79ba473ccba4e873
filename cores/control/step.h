/*
 * One step of a plan, and the answer to it. Both have one layout for 32-bit and 64-bit code.
 *
 * A step is a struct plan_step, and then its parts: byte strings, each aligned to PLAN_ALIGNMENT.
 * Text is UTF-16, and its part ends with a NUL.
 */
#pragma once

#include "cores/base/ata.h"
#include "cores/base/bytes.h"

enum {
    PLAN_ALIGNMENT = 8,
    PLAN_MAX_HANDLES = 1024,
    PLAN_MAX_REQUESTS = 1024,
    PLAN_MAX_TRANSFER = 16 << 20, /* bytes in a request's buffer */
    PLAN_EXCERPT_SIZE = 32,
    PLAN_MAX_NESTING = 3,           /* of loops */
    PLAN_KEYBOARD = ATA_DISK_COUNT, /* as a device, after the disks */
};

#define PLAN_NONE UINT32_MAX /* in place of the number of a file or of a request */

#define PLAN_LIVE_SYSTEM_DUMP 0x161

/* The NTSTATUS values that mean something to a plan. */
#define PLAN_STATUS_PENDING           0x00000103U
#define PLAN_STATUS_BUSY              0x80000011U /* STATUS_DEVICE_BUSY */
#define PLAN_STATUS_NOT_IMPLEMENTED   0xc0000002U
#define PLAN_STATUS_NO_UNLOAD_ROUTINE 0xc0000010U /* STATUS_INVALID_DEVICE_REQUEST */
#define PLAN_STATUS_NOT_LOADED        0xc0000034U /* STATUS_OBJECT_NAME_NOT_FOUND */
#define PLAN_STATUS_TOO_MANY          0xc0000044U /* STATUS_QUOTA_EXCEEDED */
#define PLAN_STATUS_ALREADY_LOADED    0xc000010eU
#define PLAN_STATUS_CANCELLED         0xc0000120U
#define PLAN_STATUS_STAYS_OFF         0xc000035fU /* STATUS_NOT_SAFE_MODE_DRIVER */
#define PLAN_STATUS_NO_MODULE         0xc0000135U /* STATUS_DLL_NOT_FOUND */

/* Beside each are its member of union plan_operands, and its parts. */
enum plan_operation {
    PLAN_DISABLE_DEBUGGING,
    PLAN_FAIL_ALLOCATIONS, /* failures */
    PLAN_ADD_FILE,         /* file; NAME is the path on drive C; INPUT, if the file is PLAN_NONE */
    PLAN_CREATE_KEY,       /* NAME */
    PLAN_SET_VALUE,        /* value_type; NAME is the key, DETAIL the value's name; INPUT */
    PLAN_LOAD,             /* file; NAME */
    PLAN_UNLOAD,           /* file. It also succeeds if the unload has to wait. */
    PLAN_ADD_DEVICE,       /* INPUT is the drivers' files, lowest first; NAME is a hardware id */
    PLAN_CHANGE_DEVICES,   /* devices */
    PLAN_SET_POWER,        /* sleep_state */
    PLAN_RUN,           /* NAME; DETAIL is the command line. The information is the exit status. */
    PLAN_SLEEP,         /* duration */
    PLAN_SETTLE,        /* duration: it ends early if nothing can run and no timer is due in time */
    PLAN_SET_EXTENSION, /* file: the driver that is to be the trace extension when it loads */
    PLAN_LIVE_DUMP,     /* dump_code */
    PLAN_START_PT,      /* pt */
    PLAN_PLUG,          /* plug */
    PLAN_UNPLUG,        /* plug */
    PLAN_WRITE_FILE,    /* NAME, on any drive; INPUT. It makes the folders that lead to it. */
    PLAN_PRESS_KEYS,    /* INPUT is 16-bit scan codes */

    /* The steps in between run several times. These two have no answer, and are not announced. */
    PLAN_REPEAT, /* times */
    PLAN_END_REPEAT,

    PLAN_EXPECT_TRACER, /* tracer. It comes before the first load. */
    PLAN_START_TRACER,  /* INPUT is the request, in all eight. An empty one is not sent. */
    PLAN_HIDE_NAMES,
    PLAN_ARM,
    PLAN_ARM_SOURCES,
    PLAN_SET_EVENTS,
    PLAN_REMOVE_PROBES,
    PLAN_LOAD_PLUGIN,   /* file */
    PLAN_UNLOAD_PLUGIN, /* file */
    PLAN_UNLOAD_TRACER, /* file */

    /* The requests in between come from a process, whose handles are closed at the end. */
    PLAN_BEGIN_REQUESTS, /* NAME is the controller program */
    PLAN_OPEN,           /* open; NAME */
    PLAN_CLOSE,          /* request */
    PLAN_READ,           /* request */
    PLAN_WRITE,          /* request; INPUT */
    PLAN_CONTROL,        /* request; INPUT; OUTPUT is what the output buffer starts with */
    PLAN_WAIT,           /* wait */
    PLAN_CANCEL,         /* wait */
    PLAN_COPY,           /* from NAME to DETAIL. The information is the size. */
    PLAN_END_REQUESTS,
    PLAN_OPERATION_COUNT,
};

enum plan_part {
    PLAN_NAME,
    PLAN_DETAIL,
    PLAN_INPUT,
    PLAN_OUTPUT,
    PLAN_STATUSES, /* those that the step may end with; if there are none, any success */
    PLAN_EXPECTED, /* the output */
    PLAN_MASK,     /* the bits of it that count */
    PLAN_PART_COUNT,
};

enum plan_device_change {
    PLAN_REMOVE_DEVICE,
    PLAN_CANCEL_REMOVAL,
    PLAN_SURPRISE_REMOVAL,
    PLAN_STOP_DEVICE,
    PLAN_START_DEVICE,
    PLAN_DEVICE_CHANGE_COUNT,
};

/* Handles and pending requests are numbered by the host. Times are in units of 100 ns. */
union plan_operands {
    uint32_t file; /* an index among the files that come with the plan */
    uint32_t value_type;
    uint32_t times;
    uint32_t dump_code;   /* as a bugcheck's */
    uint32_t sleep_state; /* 0 for S0, and so on */
    uint64_t duration;
    struct plan_failures {
        uint64_t seed;
        uint32_t per_million;
        uint32_t nth; /* from 1, or 0 */
    } failures;
    struct plan_pt {
        uint64_t settings; /* union ipt_settings */
        uint32_t events;   /* a bit for each; with none, every program is traced */
        uint32_t is_lossless;
    } pt;
    struct {
        uint32_t file;
        uint32_t change;
    } devices;
    struct {
        uint32_t file;
        uint32_t is_far;
    } tracer;
    struct plan_plug {
        uint32_t device;
        uint32_t letter;
        uint32_t change;
    } plug;
    struct plan_open {
        uint32_t handle;
        uint32_t access; /* these three as for NtCreateFile */
        uint32_t share;
        uint32_t disposition;
        uint32_t is_overlapped;
    } open;
    struct plan_request {
        uint32_t handle;
        uint32_t pending; /* PLAN_NONE to wait for it */
        uint32_t code;
        uint32_t output_size;
        uint64_t offset;
        uint32_t has_offset;
        uint32_t reserved;
    } request;
    struct plan_wait {
        uint32_t pending;
        uint32_t has_timeout;
        uint64_t timeout;
    } wait;
};

enum plan_checks {
    PLAN_ANY_STATUS = 1,
    PLAN_CHECK_INFORMATION = 2,
    PLAN_CHECK_OUTPUT = 4, /* as many bytes as the information says are all of PLAN_EXPECTED */
    PLAN_CHECK_BUFFER = 8, /* the buffer starts with PLAN_EXPECTED */
    PLAN_OPTIONAL = 16,    /* Nobody has asked for this device, so its failure is only told of. */
    PLAN_IF_LOADED = 32,   /* The module that is to be armed may have gone. */
};

struct plan_span {
    uint32_t offset; /* from the start of the step */
    uint32_t size;
};

struct plan_step {
    uint32_t size; /* with its parts */
    uint32_t operation;
    union plan_operands operands;
    uint64_t information; /* as expected */
    uint32_t checks;
    uint32_t reserved;
    struct plan_span parts[PLAN_PART_COUNT];
};
_Static_assert(sizeof(struct plan_step) == 112, "plan step");

struct plan_answer {
    uint64_t information;
    uint32_t status; /* an NTSTATUS */
    uint32_t output_differs;
    uint32_t output_size;
    uint32_t difference;    /* the offset of the first byte that is wrong, missing or extra */
    uint32_t excerpt_start; /* of these bytes, which include that one */
    uint32_t excerpt_size;
    uint8_t excerpt[PLAN_EXCERPT_SIZE];
};

enum plan_mismatch {
    PLAN_AS_EXPECTED,
    PLAN_WRONG_STATUS,
    PLAN_WRONG_INFORMATION,
    PLAN_WRONG_OUTPUT,
};

static inline const void *plan_part(const struct plan_step *step, enum plan_part part)
{
    return (const uint8_t *)step + step->parts[part].offset;
}

static inline bool plan_is_request(enum plan_operation operation)
{
    return operation > PLAN_BEGIN_REQUESTS && operation < PLAN_END_REQUESTS;
}

static inline bool plan_is_failure(uint32_t status)
{
    return status >= 0x80000000U;
}

/* It is no success, although NT_SUCCESS would take it for one. */
static inline bool plan_wait_timed_out(const struct plan_step *step, uint32_t status)
{
    return step->operation == PLAN_WAIT && status == PLAN_STATUS_PENDING;
}

/* The tracer could not make sure that no thread stands in what it was asked to take away. */
static inline bool plan_tracer_gave_up(const struct plan_step *step, uint32_t status)
{
    return (step->operation == PLAN_REMOVE_PROBES || step->operation == PLAN_UNLOAD_TRACER) &&
           status == PLAN_STATUS_BUSY;
}

/* True if the step lies within `size` bytes, as do its parts, and its numbers are in range. */
bool plan_step_is_sound(const struct plan_step *step, size_t size);

/* Compares a request's output buffer with what the step expects. The information is set already. */
void plan_compare_output(const struct plan_step *step, const uint8_t *buffer, uint32_t size,
                         struct plan_answer *answer);

enum plan_mismatch plan_judge(const struct plan_step *step, const struct plan_answer *answer);
