/*
 * What quick.S knows about the structs that it shares with the general path. quick_layout.c checks
 * it.
 */
#pragma once

#include "cores/probe/returns.h"

#ifdef _WIN64
#define QUICK_WORD 8
#else
#define QUICK_WORD 4
#endif

#define ENGINE_LOG    (1 * QUICK_WORD)
#define ENGINE_SHADOW (2 * QUICK_WORD)

/* From the address in the stub that the entry thunk returns to. */
#define PROBE_TAG                (FBT_STUB_SIZE - 8 - 5)
#define PROBE_REGISTER_ARGUMENTS (PROBE_TAG + 4)
#define PROBE_STACK_ARGUMENTS    (PROBE_TAG + 5)
#define PROBE_ARGUMENT_COUNT     (PROBE_TAG + 6)
#define PROBE_LOG_LENGTH         (PROBE_TAG + 7)

#define TAG_BOTH_EVENTS 3
#define TAG_CLAIM       0x80

#define TABLE_FRAME_COUNT 4
#define TABLE_STACK_MASK  8
#define TABLE_STACK_SIZE  12
#define TABLE_STACKS      24
#define TABLE_HASH        0x9e3779b1
#define TABLE_HASH_SHIFT  20

#define STACK_DEPTH  8
#define STACK_FLOOR  16
#define STACK_FRAMES 40

#define FRAME_RETURN_ADDRESS (1 * QUICK_WORD)
#define FRAME_TAG            (2 * QUICK_WORD)
#define FRAME_RECORD         12
#define FRAME_HANDLER        16

#define RECORD_HANDLER      4
#define RECORD_MAX_DISTANCE 0x100000

/* From the buffer, plus a CPU's number shifted by RING_SHIFT. */
#define RING_SHIFT          7
#define RING_HEAD           64
#define RING_SLOT_MASK      68
#define RING_SLOTS_DISTANCE 72
#define RING_LIMIT          128

#define SLOT_SHIFT          5
#define SLOT_PROBE_AND_KIND 4
#define SLOT_PID            8
#define SLOT_TID            12
#define SLOT_TIME           16
#define SLOT_VALUE          24
#define SLOT_ARGUMENTS      32

#define KIND_ENTRY  0
#define KIND_RETURN 1

#define CALLER_CLIENT_ID  (0 * QUICK_WORD)
#define CALLER_STACK_TOP  (1 * QUICK_WORD)
#define CALLER_QUICK_SIZE (2 * QUICK_WORD)

/* In the KPCR. */
#ifdef _WIN64
#define PCR_CURRENT_THREAD 0x188
#define PCR_NUMBER         0x184
#else
#define PCR_CURRENT_THREAD 0x124
#define PCR_NUMBER         0x51
#endif

#ifndef __ASSEMBLER__
extern const uint8_t tracer_quick_end[];
#endif
