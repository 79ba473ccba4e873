/* The DLLs on which the unwinders are compared, and their instructions as Zydis finds them. */
#pragma once

#include <Zydis/Zydis.h>
#include <glib.h>

#include "cores/pe/unwind_info.h"

struct subject_file {
    const char *name;
    const char *path;
    size_t least_functions;
};

enum {
    SUBJECT_COUNT = 5
};

extern const struct subject_file subject_files[SUBJECT_COUNT];

struct subject {
    GBytes *bytes;
    struct pe_image image;
    ZydisDecoder decoder;
    GArray *starts; /* of uint32_t: the RVA of each instruction that has unwind data, rising */
};

struct instruction {
    uint32_t rva;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Fails the test if the file is missing. */
struct subject *subject_open(const struct subject_file *file);
void subject_free(struct subject *subject);

/* Where Wine's answers are kept between the test that asks and those that compare. */
char *subject_answers_path(const struct subject_file *file);

bool subject_decode(const struct subject *subject, uint32_t rva, struct instruction *instruction);

static inline uint32_t subject_start(const struct subject *subject, size_t index)
{
    return g_array_index(subject->starts, uint32_t, index);
}
