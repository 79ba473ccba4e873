/* What goes into a Windows machine for one run: the controller, the plan and its files. */
#pragma once

#include "sim/base/error.h"

struct payload_file {
    GBytes *bytes; /* NULL for one that Windows has its own of */
    bool is_signed;
};

/* Returns a new temporary folder, whose subfolder PAYLOAD_FOLDER is the payload. */
char *payload_write(const char *controller, GBytes *plan, const struct payload_file *files,
                    size_t count, GError **error);

/* A CD's image of it, as a descriptor; or -1. */
int payload_make_disc(const char *folder, GError **error);
