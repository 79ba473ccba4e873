/* Writing the few instructions that patches are made of. None of them changes a flag. */
#pragma once

#include "cores/patch/status.h"
#include "cores/x86/decode.h"

enum {
    PATCH_JUMP_SIZE = 5,       /* E9 rel32 */
    PATCH_SHORT_JUMP_SIZE = 2, /* EB rel8 */
    PATCH_LONG_JUMP_SIZE = 14, /* jmp [rip], and the address */
    PATCH_OPCODE_SHORT_JUMP = 0xeb,
};

/* Code being written, which will run at `address`. */
struct patch_writer {
    enum x86_mode mode;
    uint8_t *bytes;
    size_t capacity;
    size_t size;
    uint64_t address;
    enum patch_status status; /* the first failure; nothing is written after it */
    /* See struct patch_far_frame. While it is 0, an operand beyond 2 GB is out of reach. */
    uint64_t far_frame_marker;
};

void patch_fail(struct patch_writer *writer, enum patch_status status);

/* Returns where the bytes went, or NULL after a failure. Fails with PATCH_NO_ROOM. */
uint8_t *patch_write(struct patch_writer *writer, const uint8_t *bytes, size_t size);

#define PATCH_WRITE(writer, ...)                                                                   \
    patch_write(writer, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* Appends the low `size` bytes of `value`. */
void patch_write_value(struct patch_writer *writer, uint64_t value, size_t size);

/* True if a 32-bit displacement leads to `target` from the end of the next `size` bytes. */
bool patch_reaches(const struct patch_writer *writer, size_t size, uint64_t target);

/* Append PATCH_JUMP_SIZE bytes. They fail with PATCH_OUT_OF_REACH. */
void patch_write_jump(struct patch_writer *writer, uint64_t target);
void patch_write_call(struct patch_writer *writer, uint64_t target);

/* For x64: a jump to any address. */
void patch_write_long_jump(struct patch_writer *writer, uint64_t target);

/* The shorter of the two jumps that reaches. */
void patch_write_any_jump(struct patch_writer *writer, uint64_t target);

/* Pushes a value of 2, 4 or 8 bytes, without a register. */
void patch_write_push(struct patch_writer *writer, uint64_t value, size_t size);

/* For x64: loads one of the first eight registers. */
void patch_write_load(struct patch_writer *writer, enum x86_register target, uint64_t value);
