/* ntsimctl.exe. Whatever returns false has said why. */
#pragma once

#include "cores/base/siphash.h"
#include "cores/log/file.h"
#include "cores/pe/search.h"
#include "cores/ports/win32/spec.h"

enum {
    EXIT_BAD_INPUT = 2,
    MOST_OPERANDS = 8,
};

struct options {
    const wchar_t *operands[MOST_OPERANDS];
    size_t operand_count;
    const wchar_t *after_verb; /* the command line as it was typed */
    wchar_t *program;          /* likewise, from behind "--"; or NULL */

    struct spec specs[MOST_SPECS];
    const wchar_t *spec_texts[MOST_SPECS];
    uint32_t spec_count;
    const wchar_t *output;
    uint32_t milliseconds; /* 0 for no limit */

    bool hides_names;
    uint8_t name_key[SIPHASH_KEY_SIZE];
    const wchar_t *kernel_pdb;
    struct pe_signature switch_signature; /* Its size is 0 if there is none. */
    uint32_t next_thread;

    const wchar_t *volumes[MOST_OPERANDS];
    size_t volume_count;
    uint32_t rotate_mebibytes;
    uint32_t rotate_seconds;
    uint32_t idle_seconds;
    uint32_t idle_percent;
};

/* Returns the exit status. */
typedef int command(const struct options *options);

static inline int exit_status(bool is_sound)
{
    return is_sound ? 0 : EXIT_BAD_INPUT;
}

/* ---- support.c ---- */

extern HANDLE messages; /* standard error, unless it is set */
void warn(const wchar_t *format, ...);
bool refuse(const wchar_t *format, ...);
/* Adds the text of GetLastError. */
bool refuse_for_error(const wchar_t *format, ...);

void *allocate(size_t size); /* zeros; it exits if it cannot */
void path_beside_program(wchar_t path[static PATH_LENGTH], const wchar_t *name);

/* NULL on failure. */
HANDLE create_file(const wchar_t *path);
bool write_file(void *file, const void *bytes, size_t size);

/* With the header and INFO. NULL on failure. */
struct log_file *begin_trace(const wchar_t *path);
/* Flushes, closes and frees it. */
bool close_trace(struct log_file *trace, const wchar_t *path);

/* ---- options.c ---- */

/* Returns the verb, or NULL. */
const wchar_t *parse_options(struct options *options);

/* ---- inject.c and program.c: the agent ---- */

/* Loads the agent if need be, and starts its export on a new thread. NULL on failure. */
HANDLE call_agent(HANDLE process, const char *export, void *argument);
bool is_users_own(HANDLE process);
command command_run, command_attach;

/* ---- services.c ---- */

#define DRIVER_SERVICE L"NtsimTracer"
#define KEEPER_SERVICE L"NtsimKeeper"

bool start_service(const wchar_t *name);
command command_install, command_install_service, command_uninstall;

/* ---- driver.c and kernel_probes.c ---- */

/* NULL on failure. With `may_start`, it starts the driver first. */
HANDLE open_tracer(bool may_start);
bool ask_tracer(HANDLE tracer, DWORD request, const void *input, size_t size,
                const wchar_t *purpose);

bool check_kernel_probes(const struct options *options);
void describe_kernel_probes(const struct options *options, struct log_file *trace);
uint32_t count_kernel_probes(void);
bool arm_kernel_probes(HANDLE tracer, const struct options *options);
bool remove_kernel_probes(HANDLE tracer);
/* So that a new file tells what was there before it. */
bool repeat_rundown(HANDLE tracer, const struct options *options);

bool start_tracing(HANDLE tracer, const struct options *options, const wchar_t *path);
bool begin_log(HANDLE tracer, const struct options *options, const wchar_t *path);
bool end_log(HANDLE tracer);
command command_start, command_mark, command_flush, command_stop;

/* ---- archive.c, snapshot.c and keeper.c ---- */

bool load_zstd(void);
/* Writes `to` and deletes `from`. A trace stays a trace, and any other file becomes a .zst. */
bool compress_trace(const wchar_t *from, const wchar_t *to);
bool compress_file(const wchar_t *from, const wchar_t *to);

bool take_snapshot(const wchar_t *volume, const wchar_t *path);
command command_snapshot, command_service;
