/* The trace unit's writes to physical memory: to one ring, or to the regions of a table. */
#pragma once

#include "sim/machine/pt/registers.h"
#include "sim/machine/ram.h"

/*
 * Writes until the status says that it has stopped or failed. Returns true if it has filled a
 * region that asks for an interrupt.
 */
bool pt_output_write(struct pt_registers *registers, const struct ram *ram, const uint8_t *bytes,
                     size_t size);
