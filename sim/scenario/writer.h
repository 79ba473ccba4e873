/* Appending steps to a plan. A `source` is the file's step that one comes from, or NULL. */
#pragma once

#include "sim/scenario/compile.h"

enum {
    WRITER_MAX_SIZE = 160 << 20 /* Nothing is added to a plan that has passed it. */
};

/* How things stand after the steps so far. */
struct writer {
    struct compilation *out;
    uint8_t *events;             /* for each probe */
    GPtrArray *armed_modules;    /* at any time so far */
    GPtrArray *resident_modules; /* armed, and not unloaded since */
    GArray *loaded_files;
    bool has_controller;
};

static inline struct module *writer_module(const struct writer *writer, uint32_t file)
{
    return system_module(&writer->out->system, file + 1);
}

static inline uint32_t writer_file_count(const struct writer *writer)
{
    return writer->out->system.modules->len - 1;
}

/* writer.c */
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
void write_tracer_start(const struct writer *writer, const struct module *tracer);
/* Also arms the kernel DLLs that the module brings in. */
void write_arming(const struct writer *writer, struct module *module);
/* The module will need arming again, and so will the DLLs that only it kept loaded. */
void writer_note_unload(const struct writer *writer, const struct module *module);
void write_probe_switch(const struct writer *writer, const struct step *step);
