#include "cores/patch/writer.h"

enum {
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
};

void patch_fail(struct patch_writer *writer, enum patch_status status)
{
    if (writer->status == PATCH_OK) {
        writer->status = status;
    }
}

uint8_t *patch_write(struct patch_writer *writer, const uint8_t *bytes, size_t size)
{
    if (!range_fits(writer->size, size, writer->capacity)) {
        patch_fail(writer, PATCH_NO_ROOM);
    }
    if (writer->status != PATCH_OK) {
        return NULL;
    }
    uint8_t *place = writer->bytes + writer->size;
    __builtin_memcpy(place, bytes, size);
    writer->size += size;
    return place;
}

void patch_write_value(struct patch_writer *writer, uint64_t value, size_t size)
{
    uint8_t bytes[sizeof(value)];

    store64(bytes, value);
    patch_write(writer, bytes, size);
}

static uint64_t distance_to(const struct patch_writer *writer, size_t size, uint64_t target)
{
    return target - (writer->address + writer->size + size);
}

bool patch_reaches(const struct patch_writer *writer, size_t size, uint64_t target)
{
    const int64_t distance = (int64_t)distance_to(writer, size, target);
    return writer->mode == X86_MODE_32 || distance == (int32_t)distance;
}

static void write_branch(struct patch_writer *writer, uint8_t opcode, uint64_t target)
{
    if (!patch_reaches(writer, PATCH_JUMP_SIZE, target)) {
        patch_fail(writer, PATCH_OUT_OF_REACH);
    }
    PATCH_WRITE(writer, opcode);
    patch_write_value(writer, distance_to(writer, sizeof(uint32_t), target), sizeof(uint32_t));
}

void patch_write_jump(struct patch_writer *writer, uint64_t target)
{
    write_branch(writer, OPCODE_JUMP, target);
}

void patch_write_call(struct patch_writer *writer, uint64_t target)
{
    write_branch(writer, OPCODE_CALL, target);
}

void patch_write_long_jump(struct patch_writer *writer, uint64_t target)
{
    PATCH_WRITE(writer, 0xff, 0x25, 0, 0, 0, 0); /* jmp [rip] */
    patch_write_value(writer, target, sizeof(target));
}

void patch_write_any_jump(struct patch_writer *writer, uint64_t target)
{
    if (patch_reaches(writer, PATCH_JUMP_SIZE, target)) {
        patch_write_jump(writer, target);
    } else {
        patch_write_long_jump(writer, target);
    }
}

void patch_write_push(struct patch_writer *writer, uint64_t value, size_t size)
{
    if (size == sizeof(uint16_t)) {
        PATCH_WRITE(writer, 0x66, 0x68); /* push imm16 */
        patch_write_value(writer, value, sizeof(uint16_t));
        return;
    }
    PATCH_WRITE(writer, 0x68); /* push imm32 */
    patch_write_value(writer, value, sizeof(uint32_t));
    if (size == sizeof(uint64_t)) {
        PATCH_WRITE(writer, 0xc7, 0x44, 0x24, 0x04); /* mov dword [rsp + 4], imm32 */
        patch_write_value(writer, value >> 32, sizeof(uint32_t));
    }
}

void patch_write_load(struct patch_writer *writer, enum x86_register target, uint64_t value)
{
    PATCH_WRITE(writer, 0x48, (uint8_t)(0xb8 + target)); /* mov target, imm64 */
    patch_write_value(writer, value, sizeof(value));
}
