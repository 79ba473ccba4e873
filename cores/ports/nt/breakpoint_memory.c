/* Memory as an emulated instruction sees it. A fault becomes a result. */
#include "cores/ports/nt/breakpoint.h"

enum operation {
    LOAD,
    STORE,
    EXCHANGE,
    OPERATION_COUNT,
};

enum {
    GUARD_STACK_SIZE = 256, /* more than an access needs below its caller */
};

struct breakpoint_access {
    const void *routine;
    uintptr_t address;
    uintptr_t selector; /* on x86 */
    const void *value;
    uintptr_t extra;  /* what the routine gets in cx */
    uintptr_t result; /* the routine's, or the error code of its fault */
};
_Static_assert(offsetof(struct breakpoint_access, result) == ACCESS_RESULT * sizeof(void *),
               "access");

/* breakpoint_guard.S */
unsigned breakpoint_guard(struct breakpoint_access *access);
extern const void *const breakpoint_routines[][OPERATION_COUNT]; /* by the size's logarithm */
extern const uint8_t breakpoint_compare[], breakpoint_modify[];
extern const uint8_t breakpoint_on_debug[], breakpoint_on_nmi[], breakpoint_on_machine_check[],
    breakpoint_on_stack_fault[], breakpoint_on_protection_fault[], breakpoint_on_page_fault[];

static _Alignas(16) struct idt_gate guard_gates[VECTOR_MACHINE_CHECK + 1];
const struct idt_register breakpoint_guard_idt = {sizeof(guard_gates) - 1, guard_gates};

void breakpoint_prepare_guard(void)
{
    static const uint8_t *const handlers[COUNT_OF(guard_gates)] = {
        [VECTOR_DEBUG] = breakpoint_on_debug,
        [VECTOR_NMI] = breakpoint_on_nmi,
        [X86_VECTOR_SS] = breakpoint_on_stack_fault,
        [X86_VECTOR_GP] = breakpoint_on_protection_fault,
        [X86_VECTOR_PF] = breakpoint_on_page_fault,
        [VECTOR_MACHINE_CHECK] = breakpoint_on_machine_check,
    };

    for (size_t vector = 0; vector < COUNT_OF(handlers); vector++) {
        if (handlers[vector]) {
            guard_gates[vector].selector = (uint16_t)READ_REGISTER(cs);
            guard_gates[vector].attributes = GATE_INTERRUPT;
            idt_set_handler(&guard_gates[vector], (uintptr_t)handlers[vector]);
        }
    }
}

/* A stack probe writes below the stack pointer, where nothing lasts and the trap now lies. */
static bool would_overwrite_trap(const struct breakpoint *breakpoint,
                                 const struct x86_access *access, const void *newest_local)
{
    const uintptr_t low = (uintptr_t)newest_local - GUARD_STACK_SIZE;

    return (uintptr_t)access->address - low < (uintptr_t)breakpoint->frame->gap - low &&
           access->segment != X86_FS && access->segment != X86_GS;
}

/*
 * The read of an operand that is then written has faulted. The error code is to be what this CPU
 * gives such an instruction: hardware calls it a write, and QEMU's translator a read.
 */
static void fault_again_as_modification(struct breakpoint_access *guarded, uintptr_t address)
{
    guarded->routine = breakpoint_modify;
    guarded->address = address;
    guarded->selector = READ_REGISTER(ss);
    breakpoint_guard(guarded);
}

static inline bool perform(struct breakpoint *breakpoint, enum operation operation,
                           const struct x86_access *access, const void *value, const void *desired,
                           struct x86_fault *fault)
{
    struct breakpoint_access guarded = {
        .routine = breakpoint_routines[__builtin_ctz(access->size)][operation],
        .address = (uintptr_t)access->address,
        .value = value,
        .extra = (uintptr_t)desired,
    };

    if (operation != LOAD && would_overwrite_trap(breakpoint, access, &guarded)) {
        return true;
    }
#ifdef _WIN64
    if (access->segment == X86_FS || access->segment == X86_GS) {
        guarded.address += __readmsr(access->segment == X86_FS ? MSR_FS_BASE : MSR_GS_BASE);
    }
#else
    guarded.selector = breakpoint->frame->selectors[access->segment];
#endif
    const unsigned vector = breakpoint_guard(&guarded);

    if (vector == 0) {
        return true;
    }
    fault->vector = vector;
    if (vector == X86_VECTOR_PF) {
        fault->address = READ_REGISTER(cr2);
        if (operation == LOAD && access->kind == X86_ACCESS_WRITE) {
            fault_again_as_modification(&guarded, (uintptr_t)fault->address);
        }
    }
    breakpoint->trap.error_code = (uint32_t)guarded.result;
    return false;
}

bool breakpoint_read(void *context, const struct x86_access *access, void *to,
                     struct x86_fault *fault)
{
    return perform(context, LOAD, access, to, NULL, fault);
}

bool breakpoint_write(void *context, const struct x86_access *access, const void *from,
                      struct x86_fault *fault)
{
    return perform(context, STORE, access, from, NULL, fault);
}

bool breakpoint_compare_exchange(void *context, const struct x86_access *access, void *expected,
                                 const void *desired, struct x86_fault *fault)
{
    return perform(context, EXCHANGE, access, expected, desired, fault);
}

/* Nobody is to hear of a fault here, and an interrupted handler may not have read CR2 yet. */
static bool access_quietly(struct breakpoint_access *guarded)
{
    const uintptr_t cr2 = READ_REGISTER(cr2);

    guarded->selector = READ_REGISTER(ss);
    if (breakpoint_guard(guarded) != 0) {
        WRITE_REGISTER(cr2, cr2);
        return false;
    }
    return true;
}

bool breakpoint_read_word(uintptr_t address, uintptr_t *word)
{
    struct breakpoint_access guarded = {
        .routine = breakpoint_routines[__builtin_ctz(sizeof(*word))][LOAD],
        .address = address,
        .value = word,
    };

    return access_quietly(&guarded);
}

enum tp_match breakpoint_compare_code(uintptr_t address, const uint8_t *bytes, size_t size)
{
    struct breakpoint_access guarded = {
        .routine = breakpoint_compare, .address = address, .value = bytes, .extra = size};

    if (!access_quietly(&guarded)) {
        return TP_UNREADABLE;
    }
    return guarded.result == 0 ? TP_SAME : TP_DIFFERENT;
}

bool breakpoint_write_code(uintptr_t address, uint8_t byte)
{
    struct breakpoint_access guarded = {
        .routine = breakpoint_routines[0][STORE], .address = address, .value = &byte};
    const uintptr_t cr0 = lift_write_protection();
    const bool is_written = access_quietly(&guarded);

    WRITE_REGISTER(cr0, cr0);
    return is_written;
}
