#include "sim/inspect/names.h"

#include <glib.h>

/* The included list is made from mingw-w64's header at build time. */
static const struct named_code bugchecks[] = {
#include "bugcodes.inc"
    {0x3b, "SYSTEM_SERVICE_EXCEPTION"},
    {0x9f, "DRIVER_POWER_STATE_FAILURE"},
    {0xc4, "DRIVER_VERIFIER_DETECTED_VIOLATION"},
    {0xc7, "TIMER_OR_DPC_INVALID"},
    {0xc9, "DRIVER_VERIFIER_IOMANAGER_VIOLATION"},
    {0xd5, "DRIVER_PAGE_FAULT_IN_FREED_SPECIAL_POOL"},
    {0xd6, "DRIVER_PAGE_FAULT_BEYOND_END_OF_ALLOCATION"},
    {0xda, "SYSTEM_PTE_MISUSE"},
    {0xe7, "INVALID_FLOATING_POINT_STATE"},
    {0xf7, "DRIVER_OVERRAN_STACK_BUFFER"},
    {0x11b, "DRIVER_RETURNED_HOLDING_CANCEL_LOCK"},
    {0x12e, "INVALID_MDL_RANGE"},
    {0x133, "DPC_WATCHDOG_VIOLATION"},
    {0x139, "KERNEL_SECURITY_CHECK_FAILURE"},
    {0x162, "KERNEL_AUTO_BOOST_INVALID_LOCK_RELEASE"},
};

const struct named_code *bugcheck_table(size_t *count)
{
    *count = COUNT_OF(bugchecks);
    return bugchecks;
}

const char *bugcheck_name(uint32_t code)
{
    return named_code_find(bugchecks, COUNT_OF(bugchecks), code);
}

char *event_name(const struct cpu_event *event)
{
    static const char *const names[] = {
        "divide error",
        "debug exception",
        "non-maskable interrupt",
        "breakpoint",
        "overflow trap",
        "bound range fault",
        "invalid opcode fault",
        "device-not-available fault",
        "double fault",
        "coprocessor overrun",
        "invalid TSS fault",
        "segment-not-present fault",
        "stack fault",
        "general protection fault",
        "page fault",
        "reserved exception",
        "floating-point error",
        "alignment check",
        "machine check",
        "SIMD exception",
    };

    if (event->source == EVENT_INSTRUCTION && event->vector != VECTOR_BP) {
        return g_strdup_printf("software interrupt 0x%x", event->vector);
    }
    if (event->vector >= COUNT_OF(names) ||
        (event->source == EVENT_EXTERNAL && event->vector != VECTOR_NMI)) {
        return g_strdup_printf("interrupt 0x%x", event->vector);
    }
    return g_strdup(names[event->vector]);
}

const char *register_name(enum architecture arch, unsigned number)
{
    static const char *const x86_names[] = {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"};

    return arch == ARCH_X86 ? x86_names[number] : cpu_register_name(number);
}
