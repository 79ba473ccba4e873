/*
 * Unicorn has no hook for rdmsr and wrmsr, so the engine steps up to them. That is slow, and a
 * kernel writes an MSR at each switch of threads. But mostly the code shows that it is no MSR of
 * ours.
 */
#pragma once

#include "sim/machine/block.h"

/* BLOCK_READS_MSR, BLOCK_WRITES_MSR or 0 */
unsigned msr_use(const ZydisDecodedInstruction *insn);

/* The uses in a block that may be of the trace unit's MSRs. */
unsigned msr_find_uses(const ZydisDecoder *decoder, const uint8_t *code, size_t size);
