/* Holds quick.S to the structs that it works on. */
#include "cores/ports/nt/caller.h"
#include "cores/ports/nt/quick.h"
#include "cores/probe/seh.h"

#define CHECK(constant, value)               _Static_assert((constant) == (int)(value), #constant)
#define CHECK_OFFSET(constant, type, member) CHECK(constant, offsetof(struct type, member))

CHECK_OFFSET(ENGINE_LOG, fbt_engine, log);
CHECK_OFFSET(ENGINE_SHADOW, fbt_engine, shadow);

CHECK_OFFSET(PATCH_JUMP_SIZE + PROBE_TAG, fbt_stub, probe.tag);
CHECK_OFFSET(PATCH_JUMP_SIZE + PROBE_REGISTER_ARGUMENTS, fbt_stub, probe.register_arguments);
CHECK_OFFSET(PATCH_JUMP_SIZE + PROBE_STACK_ARGUMENTS, fbt_stub, probe.stack_arguments);
CHECK_OFFSET(PATCH_JUMP_SIZE + PROBE_ARGUMENT_COUNT, fbt_stub, probe.argument_count);
CHECK_OFFSET(PATCH_JUMP_SIZE + PROBE_LOG_LENGTH, fbt_stub, probe.log_length);

CHECK(TAG_BOTH_EVENTS, FBT_ENTRY | FBT_RETURN);
CHECK(TAG_CLAIM, SHADOW_CLAIM);

CHECK_OFFSET(TABLE_FRAME_COUNT, shadow_table, frame_count);
CHECK_OFFSET(TABLE_STACK_MASK, shadow_table, stack_mask);
CHECK_OFFSET(TABLE_STACK_SIZE, shadow_table, stack_size);
CHECK(TABLE_STACKS, sizeof(struct shadow_table));
CHECK(TABLE_HASH, SHADOW_HASH);
CHECK(TABLE_HASH_SHIFT, SHADOW_HASH_SHIFT);

CHECK_OFFSET(STACK_DEPTH, shadow_stack, depth);
CHECK_OFFSET(STACK_FLOOR, shadow_stack, floor);
CHECK_OFFSET(STACK_FRAMES, shadow_stack, frames);
CHECK_OFFSET(FRAME_RETURN_ADDRESS, shadow_frame, return_address);
CHECK_OFFSET(FRAME_TAG, shadow_frame, tag);

#ifndef _WIN64
CHECK_OFFSET(FRAME_RECORD, shadow_frame, record);
CHECK_OFFSET(FRAME_HANDLER, shadow_frame, handler);
CHECK_OFFSET(RECORD_HANDLER, seh_record, handler);
CHECK(RECORD_MAX_DISTANCE, SEH_MAX_DISTANCE);
CHECK(FBT_RETURN_SPACING, 2 * sizeof(uintptr_t));
CHECK(PCR_NUMBER, offsetof(KPCR, Number));
#endif

CHECK(1 << RING_SHIFT, sizeof(struct log_ring));
CHECK_OFFSET(RING_HEAD, log_buffer, rings[0].head);
CHECK_OFFSET(RING_SLOT_MASK, log_buffer, rings[0].slot_mask);
CHECK_OFFSET(RING_SLOTS_DISTANCE, log_buffer, rings[0].slots_distance);
CHECK_OFFSET(RING_LIMIT, log_buffer, rings[0].limit);

CHECK(1 << SLOT_SHIFT, sizeof(struct log_slot));
CHECK_OFFSET(SLOT_PROBE_AND_KIND, log_slot, probe_and_kind);
CHECK_OFFSET(SLOT_PID, log_slot, pid);
CHECK_OFFSET(SLOT_TID, log_slot, tid);
CHECK_OFFSET(SLOT_TIME, log_slot, time);
CHECK_OFFSET(SLOT_VALUE, log_slot, value);
CHECK(SLOT_ARGUMENTS, sizeof(struct log_slot));
CHECK(KIND_ENTRY, LOG_ENTRY);
CHECK(KIND_RETURN, LOG_RETURN);

CHECK_OFFSET(CALLER_CLIENT_ID, tracer_caller, client_id_offset);
CHECK_OFFSET(CALLER_STACK_TOP, tracer_caller, stack_top_offset);
CHECK_OFFSET(CALLER_QUICK_SIZE, tracer_caller, quick_stack_size);
