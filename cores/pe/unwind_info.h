/* The x64 unwind tables, after Microsoft's "x64 exception handling". */
#pragma once

#include "cores/pe/image.h"

/* An entry of the exception directory: RUNTIME_FUNCTION. */
struct pe_function {
    uint32_t begin;
    uint32_t end;
    uint32_t unwind_info;
} WIRE_FORMAT;

enum pe_unwind_flag {
    PE_UNWIND_EXCEPTION_HANDLER = 1,
    PE_UNWIND_TERMINATION_HANDLER = 2,
    PE_UNWIND_CHAINED = 4,
};

enum pe_unwind_operation {
    PE_UNWIND_PUSH = 0,
    PE_UNWIND_ALLOCATE_LARGE = 1,
    PE_UNWIND_ALLOCATE_SMALL = 2,
    PE_UNWIND_SET_FRAME = 3,
    PE_UNWIND_SAVE = 4,
    PE_UNWIND_SAVE_FAR = 5,
    PE_UNWIND_EPILOGUE = 6, /* version 2: says where an epilogue is, and undoes nothing */
    PE_UNWIND_SAVE_XMM = 8,
    PE_UNWIND_SAVE_XMM_FAR = 9,
    PE_UNWIND_MACHINE_FRAME = 10,
};

/* UNWIND_INFO, unpacked. */
struct pe_unwind_info {
    unsigned flags;
    unsigned prologue_size;
    unsigned frame_register; /* 0 if the function has none */
    unsigned frame_offset;   /* in bytes */
    const uint8_t *slots;
    unsigned slot_count;
    const struct pe_function *parent; /* if chained */
    uint32_t handler;                 /* RVA, if a handler flag is set */
    uint32_t handler_data;
};

/* One step of a prologue. */
struct pe_unwind_code {
    enum pe_unwind_operation operation;
    unsigned done_at; /* the offset in the function from which the step has happened */
    unsigned operand; /* a register's number, or 1 for a machine frame with an error code */
    uint32_t bytes;   /* an allocation's size, or a save's offset from the frame base */
};

/* What lies at the start of an entry's range. */
enum pe_function_kind {
    PE_FUNCTION_CALLED,       /* a function: its return address is on top of the stack */
    PE_FUNCTION_TRAP_HANDLER, /* code that the CPU enters, with a machine frame on the stack */
    PE_FUNCTION_FRAGMENT,     /* part of another function, whose frame is already set up */
};

/* The exception directory, or NULL and a count of 0. */
const struct pe_function *pe_functions(const struct pe_image *image, size_t *count);

/* The entry whose range holds `rva`. NULL means a leaf function. */
const struct pe_function *pe_function_at(const struct pe_image *image, uint64_t rva);

bool pe_has_handler_at(const struct pe_image *image, uint64_t rva);

/* An entry with damaged unwind data counts as a fragment. */
enum pe_function_kind pe_function_classify(const struct pe_image *image,
                                           const struct pe_function *function);

/* Returns false if the data is damaged. */
bool pe_unwind_info_read(const struct pe_image *image, const struct pe_function *function,
                         struct pe_unwind_info *info);

/* Reads the code at `*slot` and advances past it. Returns false if it is damaged. */
bool pe_unwind_code_read(const struct pe_unwind_info *info, unsigned *slot,
                         struct pe_unwind_code *code);
