/* What the simulator needs to know about a straight run of guest instructions. */
#pragma once

#include "sim/machine/alignment.h"
#include "sim/machine/cpu.h"

/* Ways for a block to end that the scheduler may want to see. */
enum block_ending {
    BLOCK_MAY_ENABLE_INTERRUPTS = 1, /* sti, popf, iret, sysret */
    BLOCK_WRITES_CR8 = 2,
    BLOCK_IRET = 4,
    BLOCK_PAUSE = 8,
    BLOCK_ENDLESS = 16, /* a jump to itself, and nothing else */
    /* The block is cut short before an instruction that Unicorn must not run. */
    BLOCK_INT1 = 32,       /* It would take this for a debugger's stop, and hang. */
    BLOCK_UNDEFINED = 64,  /* It would run many VEX encodings as their SSE namesakes. */
    BLOCK_FORBIDDEN = 128, /* It would allow port I/O at any privilege level. */
    BLOCK_SYSENTER = 256,  /* It would step over this. */
    BLOCK_CUT_SHORT = BLOCK_INT1 | BLOCK_UNDEFINED | BLOCK_FORBIDDEN | BLOCK_SYSENTER,
    BLOCK_NEEDS_ALIGNMENT = 512, /* no ending, but also seen as the block begins */
    BLOCK_CHANGES_VIEW = 1024,   /* After it, an address may hold other code. */
    BLOCK_SERIALIZES = 2048,     /* anywhere in it */
    BLOCK_IN_FOCUS = 4096,       /* The engine's user sets it apart. */
    /* Anywhere in it, of an MSR that may be the trace unit's. Unicorn would only step over that. */
    BLOCK_READS_MSR = 8192,
    BLOCK_WRITES_MSR = 16384,
    BLOCK_USES_MSR = BLOCK_READS_MSR | BLOCK_WRITES_MSR,
};

/* What a block's last instruction is to a trace unit. */
enum block_branch {
    BLOCK_NO_BRANCH, /* `int` too, which is an event */
    BLOCK_SET_CR3,
    BLOCK_JUMP,
    BLOCK_CALL,
    BLOCK_CONDITION,
    BLOCK_RETURN, /* From here on, the code does not tell the target. */
    BLOCK_INDIRECT_CALL,
    BLOCK_INDIRECT_JUMP, /* or any far transfer */
};

struct block {
    uint64_t address;
    uint16_t size;
    uint16_t count;  /* instructions */
    uint16_t cut_at; /* bytes, if it is cut short */
    uint16_t ending;
    struct alignment_check alignment;
    uint8_t branch;
};

/* Differs between two CPU states in which the same bytes make different blocks. Below 8. */
unsigned block_mode(const struct cpu_registers *registers);

/*
 * `registers` gives the CPU's mode. `code` holds `available` bytes, which should go on past the
 * block's `size`: Unicorn stops reading an instruction as soon as it knows that it will fault.
 */
struct block block_describe(const struct cpu_registers *registers, uint64_t address, size_t size,
                            const uint8_t *code, size_t available);

/* A decoder for the CPU's mode. */
void block_init_decoder(ZydisDecoder *decoder, const struct cpu_registers *registers);

/* After such an instruction, the CPU fetches its code anew. */
bool block_serializes(const ZydisDecodedInstruction *insn);

/* True for an instruction that is always the last of its block, and cannot be stepped otherwise. */
bool block_ends_by_itself(const ZydisDecodedInstruction *insn);
