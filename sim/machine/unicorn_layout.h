/*
 * The parts of Unicorn's saved CPU context that its API does not reach. They are no public
 * interface: engine.c finds each part by a marker, and proves the layout before it runs a guest.
 */
#pragma once

#include "sim/machine/cpu.h"

enum unicorn_segment {
    UNICORN_ES,
    UNICORN_CS,
    UNICORN_SS,
    UNICORN_DS,
    UNICORN_FS,
    UNICORN_GS,
    UNICORN_SEGMENT_COUNT,
};

/* State that is derived from the registers, and that translated code depends on. */
enum unicorn_mode {
    UNICORN_PRIVILEGE = 0x0003,
    UNICORN_INTERRUPT_SHADOW = 0x0008,
    UNICORN_CODE_32 = 0x0010,
    UNICORN_STACK_32 = 0x0020,
    UNICORN_ADD_SEGMENT_BASES = 0x0040,
    UNICORN_PROTECTED = 0x0080,
    UNICORN_TASK_SWITCHED = 0x0800,
    UNICORN_CODE_64 = 0x8000,
};

enum {
    /* In `mode2`. Without it CR8 reads as 0; with it CR8 lives in `task_priority`. */
    UNICORN_VIRTUAL_TASK_PRIORITY = 0x8,
    UNICORN_NO_EXCEPTION = -1,
    UNICORN_LOADED_FLAGS = 1, /* as an operation of the lazy flags */
};

struct unicorn_core {
    uint64_t general[X86_REGISTER_COUNT];
    uint64_t ip;
    uint64_t flags;
    struct {
        uint64_t result;
        uint64_t source; /* the status flags themselves, after UNICORN_LOADED_FLAGS */
        uint64_t second_source;
        uint32_t operation;
        int32_t direction; /* 1 or -1 */
    } lazy_flags;
    uint32_t mode;
    uint32_t mode2;
    struct cpu_segment segments[UNICORN_SEGMENT_COUNT];
    struct cpu_segment ldt, tr, gdt, idt;
    uint64_t cr[5];
};

struct unicorn_system_call {
    uint64_t star;
    uint64_t virtualization;
    uint64_t lstar;
    uint64_t cstar;
    uint64_t fmask;
};

struct unicorn_exceptions {
    uint32_t error_code;
    uint32_t is_instruction;
    uint64_t next_ip;
    uint64_t dr[8];
    void *breakpoints[4];
    int32_t in_flight; /* Unicorn never clears it, and would make each second fault a double one. */
    uint64_t virtualization[6];
    uint32_t nested_paging;
    uint8_t task_priority;
};
