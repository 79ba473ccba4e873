/* 32-bit tasks, after the Intel SDM: volume 3, "Task Management". */
#pragma once

#include "cores/base/bytes.h"

enum {
    TSS32_REGISTER_COUNT = 8
};

/* What a task switch saves in the outgoing TSS. A selector takes the low half of its word. */
struct tss32_state {
    uint32_t ip;
    uint32_t flags;
    uint32_t general[TSS32_REGISTER_COUNT];
    uint32_t es, cs, ss, ds, fs, gs;
};

struct tss32_stack {
    uint32_t sp;
    uint16_t ss;
    uint16_t reserved;
};

struct tss32 {
    uint16_t back_link;
    uint16_t reserved;
    struct tss32_stack stacks[3]; /* by privilege level */
    uint32_t cr3;
    struct tss32_state state;
    uint32_t ldt;
    uint16_t debug_trap;
    uint16_t io_map;
};
_Static_assert(sizeof(struct tss32) == 104, "32-bit TSS");

struct attempt;

/* Suspends the current task, and nests the one that a task gate names. */
bool task_switch(const struct attempt *attempt, uint16_t selector);
