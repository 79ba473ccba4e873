/* Appending steps to a plan. A `source` is the file's step that one comes from, or NULL. */
#pragma once

#include "sim/scenario/compile.h"

enum {
    WRITER_MAX_SIZE = 160 << 20 /* Nothing is added to a plan that has passed it. */
};

struct probe_state {
    uint8_t events;
    bool is_wanted; /* It is in the code whenever its module is loaded. */
};

/* How things stand after the steps so far. */
struct writer {
    struct compilation *out;
    struct probe_state *probes;
    GPtrArray *armed_modules;    /* at any time so far */
    GPtrArray *resident_modules; /* armed, and not unloaded since; and the tracer, while it runs */
    GArray *loaded_files;
    bool has_controller;
};

static inline struct module *writer_module(const struct writer *writer, uint32_t file)
{
    return compilation_module(writer->out, file);
}

static inline uint32_t writer_file_count(const struct writer *writer)
{
    return compilation_file_count(writer->out);
}

/* An initializer would leave the rest of the union undefined, and all of it goes to the guest. */
#define OPERANDS(member, value)                                                                    \
    ({                                                                                             \
        union plan_operands zeroed;                                                                \
        memset(&zeroed, 0, sizeof(zeroed));                                                        \
        zeroed.member = (value);                                                                   \
        zeroed;                                                                                    \
    })

/* writer.c */
/* All in the writer that decides what the next steps become. */
GBytes *writer_snapshot(const struct writer *writer);
struct step plain_step(enum plan_operation operation, union plan_operands operands,
                       enum plan_checks checks);
/* The module's file name after `folder`, as a part. */
GBytes *guest_path(const char *folder, const struct module *module);

void write_step(const struct writer *writer, const struct step *step, const struct module *module,
                const struct step *source);
/* Writes `step` with one part more, and releases `bytes`. */
void write_with_part(const struct writer *writer, struct step step, enum plan_part part,
                     GBytes *bytes, const struct module *module, const struct step *source);
void write_plain(const struct writer *writer, enum plan_operation operation,
                 union plan_operands operands);

/* arming.c */
/* Loads and starts the tracer, with the probes that are on from the start. */
void write_first_tracer(const struct writer *writer);
/* Also arms the kernel DLLs that the module brings in. */
void write_arming(const struct writer *writer, struct module *module);
/* The module will need arming again, and so will the DLLs that only it kept loaded. */
void writer_note_unload(const struct writer *writer, const struct module *module);
void write_probe_switch(const struct writer *writer, const struct step *step);
void write_probe_removal(const struct writer *writer, const struct step *step);
void write_tracer_unload(const struct writer *writer, const struct step *step);
/* It does nothing while the tracer runs. */
void write_tracer_load(const struct writer *writer);
bool writer_is_resident(const struct writer *writer, const struct module *module);

/* extension.c */
/* Arms those of the kernel's probes that patch nothing. */
void write_sources(const struct writer *writer, const GArray *numbers, const struct step *source);
/* Loads or unloads a plugin. */
void write_plugin_step(const struct writer *writer, const struct step *step,
                       const struct step *source);
