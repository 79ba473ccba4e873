/* Loaded modules, and keeping one loaded while its code is written. */
#pragma once

#include "cores/ports/nt/tracer.h"

struct tracer_module {
    WCHAR name[TRACER_NAME_LENGTH]; /* of its file */
    uint8_t *base;
    size_t size;
};

/* The path's last part. */
UNICODE_STRING tracer_file_name(PCUNICODE_STRING path);

/* True if the file at `path` is called `name`. */
bool tracer_path_has_name(PCUNICODE_STRING path, PCWSTR name);

/*
 * Finds where the module with that name is now, or gives STATUS_DLL_NOT_FOUND. It takes the
 * loader's lock.
 *
 * NT tells nobody that a driver is unloading, but it keeps the image as long as the driver object.
 * So `*pin` gets that object, if it has the file's name as is usual, and otherwise NULL.
 */
NTSTATUS tracer_pin_module(struct tracer_module *module, PDRIVER_OBJECT *pin);
void tracer_unpin_module(PDRIVER_OBJECT pin);
