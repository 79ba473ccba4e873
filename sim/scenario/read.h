/* Reading scenario files. docs/scenarios.md defines them. Every error has the file and the line. */
#pragma once

#include "sim/scenario/scenario.h"

/* Where a file says that it runs. */
struct scenario_outline {
    enum architecture archs[ARCH_COUNT];
    size_t arch_count; /* 0 leaves it to the images */
    bool has_machine;
    enum machine_kind machine;
};

/* True if the name says that it is a scenario. */
bool scenario_is_file(const char *path);

bool scenario_read_outline(const char *path, struct scenario_outline *outline, GError **error);

/* Adds a struct scenario to `scenarios` for each of the file's architectures, or for `*only`. */
bool scenario_read(const char *path, const enum architecture *only, GPtrArray *scenarios,
                   GError **error);

/* Reads `text` as if it were the file at `path`, for `only` or else its first architecture. */
struct scenario *scenario_read_text(const char *path, GBytes *text, const enum architecture *only,
                                    GError **error);

/* What the paths in the file at `path` are relative to. `key` is its `folder`, or NULL. */
char *scenario_folder(const char *path, const char *key, enum architecture arch);
