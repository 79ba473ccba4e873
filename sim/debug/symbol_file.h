/*
 * What GDB needs of a module, as an ELF file: it reads no PDB, and seldom a PE file's unwind data.
 */
#pragma once

#include "sim/inspect/module.h"

/* It has the functions' names and no code, and is linked at the module's base. */
GBytes *symbol_file_make(struct module *module);
