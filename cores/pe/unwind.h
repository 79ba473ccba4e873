/* The x64 unwinder: from the registers of one frame to those of its caller. */
#pragma once

#include "cores/pe/unwind_info.h"
#include "cores/x86/decode.h"

/* Pointers into the caller's register set, so that any layout of one can be unwound in place. */
struct pe_unwind_registers {
    uint64_t *ip;
    uint64_t *general;  /* X86_REGISTER_COUNT of them */
    uint8_t (*xmm)[16]; /* 16 of them, or NULL to leave them out */
};

struct pe_unwind_port {
    bool (*read_stack)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

/* What unwinding learned about the frame that it left. */
struct pe_frame {
    uint64_t establisher;   /* the frame's base, by which exception handlers know it */
    uint64_t return_slot;   /* where the new ip was read from */
    bool interrupted;       /* the new ip came from a machine frame, and follows no call */
    unsigned handler_flags; /* 0 in a prologue or an epilogue, where no handler applies */
    uint32_t handler;
    uint32_t handler_data;
};

/*
 * Unwinds one frame. `function` is the entry for `*registers.ip` in `image`, which is loaded at
 * `base`; it is NULL for a leaf function, and then `image` is not used.
 * Fails with PE_BAD_UNWIND_DATA or PE_UNREADABLE_STACK, which leave the registers undefined.
 */
enum pe_status pe_unwind(const struct pe_image *image, uint64_t base,
                         const struct pe_function *function, struct pe_unwind_registers registers,
                         const struct pe_unwind_port *port, struct pe_frame *frame);
