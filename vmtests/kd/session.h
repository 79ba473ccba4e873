/* Watching a kernel: it goes on after each stop but a bugcheck, as if no debugger were there. */
#pragma once

#include "sim/machine/machine.h"
#include "vmtests/kd/requests.h"

struct kd_module {
    char *name; /* its file's, printable */
    uint64_t base;
    uint32_t size;
};

struct kd_watcher {
    void (*on_print)(void *context, const char *text, size_t size);
    void (*on_module)(void *context, const struct kd_module *module, bool is_loaded); /* or NULL */
    void *context;
};

struct kd_session {
    struct kd_client client;
    struct kd_watcher watcher;
    bool has_version;
    struct kd_version version;
    GArray *modules; /* of struct kd_module: those that are loaded, the kernel first */
    GString *recent; /* prints */
    bool has_listed;

    bool has_bugcheck;
    struct kd_bugcheck {
        uint32_t code;
        uint64_t parameters[4];
        unsigned cpu;
        struct kd_registers registers;
    } bugcheck;
};

/* On the machine's serial port. */
struct kd_session *kd_session_new(struct machine *machine, struct kd_watcher watcher);
void kd_session_free(struct kd_session *session);

/* For a kernel that has been running: breaks in, learns its modules, and goes on. */
bool kd_session_attach(struct kd_session *session, GError **error);

/* Takes what has come, and does not wait for more. */
bool kd_session_poll(struct kd_session *session, GError **error);

typedef struct kd_session kd_session_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kd_session_t, kd_session_free)
