#include "sim/machine/emulator.h"

#include <setjmp.h>
#include <signal.h>
#include <unicorn/unicorn.h>

#include "cores/x86/emulate.h"
#include "sim/machine/apic.h"
#include "sim/machine/system_call.h"
#include "sim/machine/unicorn_layout.h"

#define MSR_EFER       0xc0000080U
#define MSR_STAR       0xc0000081U
#define MSR_LSTAR      0xc0000082U
#define MSR_FMASK      0xc0000084U
#define MSR_TSC_AUX    0xc0000103U
#define PHYSICAL_LIMIT (1ULL << 52)
#define CR0_AT_RESET   0x10U
#define DR7_ENABLES    0xffU

/* No guest can use these addresses. They lead to the frames, for the removal of translations. */
#define FRAME_WINDOW (1ULL << 63)

enum {
    TRANSLATION_CACHE_BYTES = 1 << 30,
    TRANSLATION_CACHE_LIMIT = 1 << 29,   /* leaves room for all that one run can translate */
    TRANSLATED_INSTRUCTION_BYTES = 1024, /* a generous guess */
};

struct emulator_cpu {
    struct emulator *emulator;
    uc_context *context;
    struct unicorn_core *core;
    struct unicorn_exceptions *exceptions;
    const struct unicorn_system_call *system_call;
    uint64_t *efer;
};

struct emulator {
    uc_engine *unicorn;
    const struct ram *ram;
    struct physical_memory memory;
    struct emulator_devices devices;
    struct emulator_hooks hooks;
    size_t core_offset, exceptions_offset, system_call_offset, efer_offset; /* in a context */
    GPtrArray *cpus;
    size_t first_cpu;              /* of the user's */
    struct emulator_cpu *pristine; /* as Unicorn made it */
    struct emulator_cpu *scratch;  /* for looking at the running CPU */
    struct emulator_cpu *owns_tlb;
    bool is_forgetting;
    bool has_crashed;
    size_t translated_bytes;

    /* The current run. */
    struct emulator_cpu *running;
    enum cpu_stop stop;
    uint8_t vector;
    bool was_refused;
    bool has_control_flags; /* It was stopped by a hook, which found these: */
    uint64_t control_flags;
    bool ran_syscall;
    uint64_t syscall_ip;
};

/* uc_close does not free all that Unicorn allocates, and cannot be called after a crash. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libunicorn.so";
}

/* ---- Saved CPUs ---- */

struct emulator_cpu *emulator_add_cpu(struct emulator *emulator)
{
    struct emulator_cpu *cpu = g_new0(struct emulator_cpu, 1);

    if (uc_context_alloc(emulator->unicorn, &cpu->context) != UC_ERR_OK) {
        g_error("out of memory");
    }
    if (emulator->pristine) {
        memcpy(cpu->context, emulator->pristine->context, uc_context_size(emulator->unicorn));
    } else {
        uc_context_save(emulator->unicorn, cpu->context);
    }
    cpu->emulator = emulator;
    cpu->core = (void *)((char *)cpu->context + emulator->core_offset);
    cpu->exceptions = (void *)((char *)cpu->context + emulator->exceptions_offset);
    cpu->system_call = (void *)((char *)cpu->context + emulator->system_call_offset);
    cpu->efer = (void *)((char *)cpu->context + emulator->efer_offset);
    g_ptr_array_add(emulator->cpus, cpu);
    return cpu;
}

static void free_cpu(void *data)
{
    struct emulator_cpu *cpu = data;

    uc_context_free(cpu->context);
    g_free(cpu);
}

static void reset(struct emulator_cpu *cpu, uint32_t limit, uint32_t size_flag, uint32_t mode)
{
    const uint32_t data =
        SEGMENT_PRESENT | SEGMENT_NOT_SYSTEM | SEGMENT_READ_WRITE | SEGMENT_ACCESSED | size_flag;
    struct emulator *emulator = cpu->emulator;

    memcpy(cpu->context, emulator->pristine->context, uc_context_size(emulator->unicorn));
    for (size_t i = 0; i < UNICORN_SEGMENT_COUNT; i++) {
        cpu->core->segments[i] = (struct cpu_segment){.limit = limit, .flags = data};
    }
    cpu->core->segments[UNICORN_CS].flags |= SEGMENT_CODE;
    cpu->core->flags = RFLAGS_FIXED;
    cpu->core->cr[0] = CR0_AT_RESET | (mode & UNICORN_PROTECTED ? CR0_PE : 0);
    cpu->core->mode = mode;
    cpu->core->mode2 |= UNICORN_VIRTUAL_TASK_PRIORITY;
    *cpu->efer = 0;
    emulator->owns_tlb = NULL;
}

void emulator_start_real(struct emulator_cpu *cpu, uint8_t page)
{
    reset(cpu, UINT16_MAX, 0, UNICORN_ADD_SEGMENT_BASES);
    cpu->core->segments[UNICORN_CS].selector = (uint32_t)page << 8;
    cpu->core->segments[UNICORN_CS].base = (uint64_t)page * PAGE_SIZE;
}

void emulator_start_protected(struct emulator_cpu *cpu, uint32_t ip)
{
    reset(cpu, UINT32_MAX, SEGMENT_32_BIT, UNICORN_PROTECTED | UNICORN_CODE_32 | UNICORN_STACK_32);
    cpu->core->ip = ip;
}

void emulator_get_registers(const struct emulator_cpu *cpu, struct cpu_registers *registers)
{
    const struct unicorn_core *core = cpu->core;

    *registers = (struct cpu_registers){
        .ip = core->ip,
        .flags = core->flags,
        .privilege = core->mode & UNICORN_PRIVILEGE,
        .cs = core->segments[UNICORN_CS],
        .ss = core->segments[UNICORN_SS],
        .ds = core->segments[UNICORN_DS],
        .es = core->segments[UNICORN_ES],
        .fs = core->segments[UNICORN_FS],
        .gs = core->segments[UNICORN_GS],
        .ldt = core->ldt,
        .tr = core->tr,
        .gdt = core->gdt,
        .idt = core->idt,
        .cr0 = core->cr[0],
        .cr2 = core->cr[2],
        .cr3 = core->cr[3],
        .cr4 = core->cr[4],
        .efer = *cpu->efer,
    };
    memcpy(registers->general, core->general, sizeof(core->general));
}

static uint32_t derive_mode(uint32_t mode, const struct cpu_registers *registers)
{
    mode &= ~(uint32_t)(UNICORN_PRIVILEGE | UNICORN_INTERRUPT_SHADOW | UNICORN_CODE_32 |
                        UNICORN_CODE_64 | UNICORN_STACK_32 | UNICORN_ADD_SEGMENT_BASES |
                        UNICORN_TASK_SWITCHED);
    mode |= registers->privilege | (registers->cr0 & CR0_TS ? UNICORN_TASK_SWITCHED : 0);
    if (cpu_in_64_bit_code(registers)) {
        return mode | UNICORN_CODE_64 | UNICORN_CODE_32 | UNICORN_STACK_32;
    }
    mode |= registers->cs.flags & SEGMENT_32_BIT ? UNICORN_CODE_32 : UNICORN_ADD_SEGMENT_BASES;
    mode |= registers->ss.flags & SEGMENT_32_BIT ? UNICORN_STACK_32 : 0;
    return mode |
           (registers->ds.base | registers->es.base | registers->ss.base ? UNICORN_ADD_SEGMENT_BASES
                                                                         : 0);
}

/* Unicorn's own way to write cs changes the selector alone, not the mode or the privilege. */
void emulator_set_registers(struct emulator_cpu *cpu, const struct cpu_registers *registers)
{
    struct unicorn_core *core = cpu->core;

    if (core->cr[3] != registers->cr3) {
        cpu->emulator->owns_tlb = NULL;
    }
    memcpy(core->general, registers->general, sizeof(core->general));
    core->ip = registers->ip;
    core->flags = registers->flags;
    core->segments[UNICORN_CS] = registers->cs;
    core->segments[UNICORN_SS] = registers->ss;
    core->segments[UNICORN_DS] = registers->ds;
    core->segments[UNICORN_ES] = registers->es;
    core->segments[UNICORN_FS] = registers->fs;
    core->segments[UNICORN_GS] = registers->gs;
    core->ldt = registers->ldt;
    core->tr = registers->tr;
    core->cr[0] = (core->cr[0] & ~(uint64_t)CR0_TS) | (registers->cr0 & CR0_TS);
    core->cr[2] = registers->cr2;
    core->cr[3] = registers->cr3;
    core->mode = derive_mode(core->mode, registers);
}

bool emulator_interrupts_enabled(const struct emulator_cpu *cpu)
{
    return cpu->core->flags & RFLAGS_IF;
}

bool emulator_in_interrupt_shadow(const struct emulator_cpu *cpu)
{
    return cpu->core->mode & UNICORN_INTERRUPT_SHADOW;
}

void emulator_set_interrupt_shadow(struct emulator_cpu *cpu, bool is_in_shadow)
{
    cpu->core->mode &= ~(uint32_t)UNICORN_INTERRUPT_SHADOW;
    cpu->core->mode |= is_in_shadow ? UNICORN_INTERRUPT_SHADOW : 0;
}

void emulator_get_vectors(struct emulator_cpu *cpu, struct cpu_vectors *vectors)
{
    for (int i = 0; i < (int)COUNT_OF(vectors->xmm); i++) {
        uc_context_reg_read(cpu->context, UC_X86_REG_XMM0 + i, vectors->xmm[i]);
    }
    uc_context_reg_read(cpu->context, UC_X86_REG_MXCSR, &vectors->mxcsr);
}

void emulator_set_vectors(struct emulator_cpu *cpu, const struct cpu_vectors *vectors)
{
    for (int i = 0; i < (int)COUNT_OF(vectors->xmm); i++) {
        uc_context_reg_write(cpu->context, UC_X86_REG_XMM0 + i, vectors->xmm[i]);
    }
    uc_context_reg_write(cpu->context, UC_X86_REG_MXCSR, &vectors->mxcsr);
}

/* With paging off, a running CPU may have entered long mode since it was saved. */
bool emulator_has_cr8(const struct emulator_cpu *cpu)
{
    return (*cpu->efer & EFER_LMA) || !(cpu->core->cr[0] & CR0_PG);
}

unsigned emulator_get_cr8(struct emulator_cpu *cpu)
{
    if (cpu == cpu->emulator->running) {
        uc_context_save(cpu->emulator->unicorn, cpu->context);
    }
    return cpu->exceptions->task_priority;
}

void emulator_set_cr8(struct emulator_cpu *cpu, unsigned value)
{
    if (emulator_get_cr8(cpu) == value) {
        return;
    }
    cpu->exceptions->task_priority = (uint8_t)value;
    if (cpu == cpu->emulator->running) {
        uc_context_restore(cpu->emulator->unicorn, cpu->context);
    }
}

/* ---- Stopping ---- */

/*
 * cmpxchg8b and cmpxchg16b can take an earlier instruction's operand for the status flags. When a
 * run ends before the next change of flags, Unicorn merges all of its bits into the register: TF,
 * IF and reserved ones too. So a hook that ends a run first notes those.
 */
static void stop_run(struct emulator *emulator, enum cpu_stop stop)
{
    uc_context_save(emulator->unicorn, emulator->scratch->context);
    emulator->control_flags = emulator->scratch->core->flags;
    emulator->has_control_flags = true;
    emulator->stop = stop;
    uc_emu_stop(emulator->unicorn);
}

void emulator_stop(struct emulator *emulator)
{
    stop_run(emulator, CPU_PAUSED);
}

static void mend_flags(const struct emulator *emulator, struct unicorn_core *core)
{
    const uint64_t status = X86_STATUS_FLAGS;

    if (emulator->has_control_flags && core->lazy_flags.operation == UNICORN_LOADED_FLAGS &&
        (core->lazy_flags.source & ~status)) {
        core->flags = (core->flags & status) | (emulator->control_flags & ~(status | X86_DF)) |
                      (core->lazy_flags.direction < 0 ? X86_DF : 0);
    }
}

void emulator_peek(struct emulator *emulator, struct cpu_registers *registers)
{
    uc_context_save(emulator->unicorn, emulator->scratch->context);
    emulator_get_registers(emulator->scratch, registers);
}

uint64_t emulator_peek_register(struct emulator *emulator, enum x86_register number)
{
    static const int names[X86_REGISTER_COUNT] = {
        UC_X86_REG_RAX, UC_X86_REG_RCX, UC_X86_REG_RDX, UC_X86_REG_RBX,
        UC_X86_REG_RSP, UC_X86_REG_RBP, UC_X86_REG_RSI, UC_X86_REG_RDI,
        UC_X86_REG_R8,  UC_X86_REG_R9,  UC_X86_REG_R10, UC_X86_REG_R11,
        UC_X86_REG_R12, UC_X86_REG_R13, UC_X86_REG_R14, UC_X86_REG_R15,
    };
    uint64_t value;

    uc_reg_read(emulator->unicorn, names[number], &value);
    return value;
}

/* ---- The TLB and the translations ---- */

static bool on_tlb_miss(uc_engine *unicorn, uint64_t page, uc_mem_type type, uc_tlb_entry *entry,
                        void *context)
{
    struct emulator *emulator = context;
    const enum memory_use data_use = type == UC_MEM_WRITE ? MEMORY_WRITE : MEMORY_READ;
    const enum memory_use use = type == UC_MEM_FETCH ? MEMORY_FETCH : data_use;
    struct page_mapping mapping = {.physical = page - FRAME_WINDOW, .executable = true};

    if (!emulator->is_forgetting &&
        !emulator->hooks.fill_tlb(emulator->hooks.context, page, use, &mapping)) {
        emulator->was_refused = true;
        stop_run(emulator, CPU_PAUSED);
        return false;
    }
    entry->paddr = mapping.physical;
    entry->perms = UC_PROT_READ | (mapping.writable ? UC_PROT_WRITE : 0) |
                   (mapping.executable ? UC_PROT_EXEC : 0);
    return true;
}

void emulator_flush_tlb(struct emulator *emulator)
{
    emulator->owns_tlb = NULL;
}

/* Unicorn takes only a virtual address. */
void emulator_forget_code(struct emulator *emulator, uint64_t physical, size_t size)
{
    emulator->is_forgetting = true;
    uc_ctl_remove_cache(emulator->unicorn, FRAME_WINDOW + physical, FRAME_WINDOW + physical + size);
    emulator->is_forgetting = false;
    emulator_flush_tlb(emulator);
}

static bool never_called(uc_engine *unicorn, uc_mem_type type, uint64_t address, int size,
                         int64_t value, void *context)
{
    return false;
}

/*
 * Unicorn checks only the first write through a no-execute mapping for changes to translated code.
 * But it checks them all on a page that any memory hook covers, and a hook for protection faults
 * is never called.
 */
void emulator_guard_frame(struct emulator *emulator, size_t frame)
{
    uc_hook hook;

    uc_hook_add(emulator->unicorn, &hook, UC_HOOK_MEM_WRITE_PROT, (void *)never_called, NULL,
                frame * PAGE_SIZE, (frame + 1) * PAGE_SIZE - 1);
    emulator_flush_tlb(emulator);
}

static void on_translation(uc_engine *unicorn, uc_tb *block, uc_tb *previous, void *context)
{
    struct emulator *emulator = context;

    emulator->translated_bytes += (size_t)block->icount * TRANSLATED_INSTRUCTION_BYTES;
    emulator->hooks.on_translation(emulator->hooks.context, block->pc, block->size);
}

/* ---- What Unicorn leaves to its user ---- */

static void on_exception(uc_engine *unicorn, uint32_t vector, void *context)
{
    struct emulator *emulator = context;

    emulator->vector = (uint8_t)vector;
    stop_run(emulator, CPU_EVENT);
}

/* Unicorn steps over the instruction, and does no more. */
static void on_syscall(uc_engine *unicorn, void *context)
{
    struct emulator *emulator = context;

    emulator->ran_syscall = true;
    uc_reg_read(unicorn, UC_X86_REG_RIP, &emulator->syscall_ip);
    stop_run(emulator, CPU_PAUSED);
}

static int on_cpuid(uc_engine *unicorn, void *context)
{
    const struct emulator_devices *devices = &((struct emulator *)context)->devices;
    uint64_t leaf;
    uint64_t subleaf;

    uc_reg_read(unicorn, UC_X86_REG_RAX, &leaf);
    uc_reg_read(unicorn, UC_X86_REG_RCX, &subleaf);
    const struct cpuid_result result =
        devices->cpuid(devices->context, (uint32_t)leaf, (uint32_t)subleaf);
    uc_reg_write(unicorn, UC_X86_REG_RAX, &(uint64_t){result.eax});
    uc_reg_write(unicorn, UC_X86_REG_RBX, &(uint64_t){result.ebx});
    uc_reg_write(unicorn, UC_X86_REG_RCX, &(uint64_t){result.ecx});
    uc_reg_write(unicorn, UC_X86_REG_RDX, &(uint64_t){result.edx});
    return true;
}

static int on_rdtsc(uc_engine *unicorn, void *context)
{
    const struct emulator_devices *devices = &((struct emulator *)context)->devices;
    const uint64_t tsc = devices->read_tsc(devices->context);

    uc_reg_write(unicorn, UC_X86_REG_RAX, &(uint64_t){tsc & UINT32_MAX});
    uc_reg_write(unicorn, UC_X86_REG_RDX, &(uint64_t){tsc >> 32});
    return true;
}

static int on_rdtscp(uc_engine *unicorn, void *context)
{
    uc_x86_msr auxiliary = {.rid = MSR_TSC_AUX};

    uc_reg_read(unicorn, UC_X86_REG_MSR, &auxiliary);
    uc_reg_write(unicorn, UC_X86_REG_RCX, &(uint64_t){auxiliary.value & UINT32_MAX});
    return on_rdtsc(unicorn, context);
}

static void on_out(uc_engine *unicorn, uint32_t port, int size, uint32_t value, void *context)
{
    const struct emulator_devices *devices = &((struct emulator *)context)->devices;
    devices->write_port(devices->context, (uint16_t)port, (unsigned)size, value);
}

static uint32_t on_in(uc_engine *unicorn, uint32_t port, int size, void *context)
{
    const struct emulator_devices *devices = &((struct emulator *)context)->devices;
    return devices->read_port(devices->context, (uint16_t)port, (unsigned)size);
}

/* Addresses with nothing behind them read as they do in QEMU. */
static uint64_t on_device_read(uc_engine *unicorn, uint64_t offset, unsigned size, void *context)
{
    const struct emulator *emulator = context;
    const uint64_t in_apic = emulator->ram->size + offset - APIC_BASE;

    return in_apic < PAGE_SIZE
               ? emulator->devices.read_apic(emulator->devices.context, (uint32_t)in_apic)
               : 0;
}

static void on_device_write(uc_engine *unicorn, uint64_t offset, unsigned size, uint64_t value,
                            void *context)
{
    const struct emulator *emulator = context;
    const uint64_t in_apic = emulator->ram->size + offset - APIC_BASE;

    if (in_apic < PAGE_SIZE) {
        emulator->devices.write_apic(emulator->devices.context, (uint32_t)in_apic, (uint32_t)value);
    }
}

/* ---- Running ---- */

/* Some undefined encodings make Unicorn's translator abort. That must not end the process. */
static _Thread_local sigjmp_buf *crash_recovery;

static void on_crash(int number)
{
    if (crash_recovery) {
        siglongjmp(*crash_recovery, 1);
    }
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_crashes(void)
{
    static const int numbers[] = {SIGABRT, SIGSEGV, SIGFPE, SIGILL};
    const struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_NODEFER};

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigaction(numbers[i], &action, NULL);
    }
}

static uc_err emulate(struct emulator *emulator, uint64_t ip)
{
    sigjmp_buf recovery;

    if (sigsetjmp(recovery, 0) != 0) {
        crash_recovery = NULL;
        emulator->has_crashed = true;
        return UC_ERR_EXCEPTION;
    }
    crash_recovery = &recovery;
    const uc_err result = uc_emu_start(emulator->unicorn, ip, 0, 0, 0);
    crash_recovery = NULL;
    return result;
}

static void load(struct emulator_cpu *cpu)
{
    struct emulator *emulator = cpu->emulator;

    uc_context_restore(emulator->unicorn, cpu->context);
    /* The first time that its cache fills, Unicorn 2.1.2 reuses it without emptying it. */
    if (emulator->translated_bytes > TRANSLATION_CACHE_LIMIT) {
        uc_ctl_flush_tb(emulator->unicorn);
        emulator->translated_bytes = 0;
    }
    if (emulator->owns_tlb != cpu) { /* Unicorn has one TLB, which is no part of a context. */
        uc_ctl_flush_tlb(emulator->unicorn);
        emulator->owns_tlb = cpu;
    }
}

/* Unicorn gives only the vector. The rest is in the context. */
static void complete_event(struct emulator_cpu *cpu, struct cpu_event *event)
{
    struct cpu_registers registers;
    uint8_t last_byte = 0;

    cpu->exceptions->in_flight = UNICORN_NO_EXCEPTION;
    if (!cpu->exceptions->is_instruction) {
        event->error_code = cpu->exceptions->error_code;
        event->address = event->vector == VECTOR_PF ? cpu->core->cr[2] : 0;
        return;
    }
    emulator_get_registers(cpu, &registers);
    memory_read(&cpu->emulator->memory, &registers, cpu->exceptions->next_ip - 1, &last_byte, 1);
    event->source = EVENT_INSTRUCTION;
    event->length = last_byte == event->vector ? 2 : 1;
    cpu->core->ip = cpu->exceptions->next_ip - event->length;
}

static enum cpu_stop complete_syscall(struct emulator_cpu *cpu, struct cpu_event *event)
{
    const struct unicorn_system_call *saved = cpu->system_call;
    const struct system_call_msrs msrs = {saved->star, saved->lstar, saved->fmask};
    struct cpu_registers registers;

    cpu->exceptions->in_flight = UNICORN_NO_EXCEPTION; /* of a single step over it */
    emulator_get_registers(cpu, &registers);
    if (!system_call_enter(&registers, &msrs)) {
        cpu->core->ip = cpu->emulator->syscall_ip;
        event->vector = VECTOR_UD;
        return CPU_EVENT;
    }
    emulator_set_registers(cpu, &registers);
    event->vector = VECTOR_DB;
    return registers.flags & RFLAGS_TF ? CPU_EVENT : CPU_PAUSED;
}

enum cpu_stop emulator_run(struct emulator_cpu *cpu, struct cpu_event *event)
{
    struct emulator *emulator = cpu->emulator;

    load(cpu);
    emulator->stop = CPU_HALTED; /* unless a hook says otherwise */
    emulator->ran_syscall = emulator->has_control_flags = emulator->was_refused = false;
    emulator->running = cpu;
    const uc_err result = emulate(emulator, cpu->core->ip);
    emulator->running = NULL;
    uc_context_save(emulator->unicorn, cpu->context);
    mend_flags(emulator, cpu->core);

    *event = (struct cpu_event){.vector = emulator->vector};
    if (emulator->ran_syscall) {
        return complete_syscall(cpu, event);
    }
    if (result == UC_ERR_INSN_INVALID) { /* #UD does not go to the interrupt hook. */
        emulator->stop = CPU_EVENT;
        event->vector = VECTOR_UD;
    } else if (result != UC_ERR_OK && !emulator->was_refused) {
        emulator->stop = CPU_INCAPABLE;
    }
    if (emulator->stop == CPU_EVENT) {
        complete_event(cpu, event);
    }
    return emulator->stop;
}

/* The hook is told neither the fault's exact address nor how to raise it. */
enum cpu_stop emulator_run_into_fault(struct emulator_cpu *cpu, struct cpu_event *event)
{
    uc_ctl_tlb_mode(cpu->emulator->unicorn, UC_TLB_CPU);
    const enum cpu_stop stop = emulator_run(cpu, event);
    uc_ctl_tlb_mode(cpu->emulator->unicorn, UC_TLB_VIRTUAL);
    return stop;
}

/* ---- Setting up ---- */

static size_t find_marker(const struct emulator *emulator, const uc_context *context,
                          uint64_t marker)
{
    const size_t size = uc_context_size(emulator->unicorn);

    for (size_t offset = 0; offset + sizeof(marker) <= size; offset += sizeof(marker)) {
        if (load64((const char *)context + offset) == marker) {
            return offset;
        }
    }
    return 0;
}

static bool find_layout(struct emulator *emulator)
{
    const uint64_t rax = 0x6e7473696d524158;
    const uint64_t dr0 = 0x6e7473696d445230;
    uc_x86_msr efer = {MSR_EFER, 0xd01};
    uc_x86_msr star = {MSR_STAR, 0x6e7473696d535452};
    uc_x86_msr lstar = {MSR_LSTAR, 0x7473696d4c53};
    uc_x86_msr fmask = {MSR_FMASK, 0x464d534b};
    const struct emulator_cpu *before = emulator_add_cpu(emulator);

    uc_reg_write(emulator->unicorn, UC_X86_REG_MSR, &star);
    uc_reg_write(emulator->unicorn, UC_X86_REG_MSR, &lstar);
    uc_reg_write(emulator->unicorn, UC_X86_REG_MSR, &fmask);
    uc_reg_write(emulator->unicorn, UC_X86_REG_RAX, &rax);
    uc_reg_write(emulator->unicorn, UC_X86_REG_DR0, &dr0);
    uc_reg_write(emulator->unicorn, UC_X86_REG_MSR, &efer);
    const uc_context *marked = emulator_add_cpu(emulator)->context;
    uc_context_restore(emulator->unicorn, before->context);

    const size_t size = uc_context_size(emulator->unicorn);
    emulator->core_offset = find_marker(emulator, marked, rax);
    emulator->efer_offset = find_marker(emulator, marked, efer.value);
    emulator->exceptions_offset =
        find_marker(emulator, marked, dr0) - offsetof(struct unicorn_exceptions, dr);
    emulator->system_call_offset = find_marker(emulator, marked, star.value);
    return emulator->core_offset != 0 &&
           find_marker(emulator, marked, lstar.value) ==
               emulator->system_call_offset + offsetof(struct unicorn_system_call, lstar) &&
           find_marker(emulator, marked, fmask.value) ==
               emulator->system_call_offset + offsetof(struct unicorn_system_call, fmask) &&
           emulator->efer_offset != 0 &&
           range_fits(emulator->core_offset, sizeof(struct unicorn_core), size) &&
           range_fits(emulator->exceptions_offset,
                      offsetof(struct unicorn_exceptions, task_priority) + 1, size);
}

/* Runs a few instructions that touch every field that is used, and looks at the result. */
static bool layout_holds(struct emulator *emulator)
{
    static const uint8_t code[] = {
        0x44, 0x0f, 0x22, 0xc0, /* mov cr8, rax */
        0x44, 0x0f, 0x20, 0xc3, /* mov rbx, cr8 */
        0x0f, 0x22, 0xd1,       /* mov cr2, rcx */
        0xf9,                   /* stc */
        0x8e, 0xd9,             /* mov ds, cx: #GP, since the GDT is empty */
    };
    struct emulator_cpu *cpu = emulator_add_cpu(emulator);
    struct cpu_event event;

    memcpy(emulator->ram->bytes, code, sizeof(code));
    cpu->core->general[X86_RAX] = 11;
    cpu->core->general[X86_RCX] = 0x1238;
    cpu->core->mode2 |= UNICORN_VIRTUAL_TASK_PRIORITY;
    emulator_run(cpu, &event);
    const enum cpu_stop again = emulator_run(cpu, &event);

    memset(emulator->ram->bytes, 0, sizeof(code));
    uc_ctl_remove_cache(emulator->unicorn, (uint64_t)0, (uint64_t)sizeof(code));
    emulator_flush_tlb(emulator);
    return again == CPU_EVENT && cpu_event_is(&event, VECTOR_GP) && event.error_code == 0x1238 &&
           cpu->core->cr[2] == 0x1238 && cpu->core->ip == sizeof(code) - 2 &&
           (cpu->core->flags & 1) && (cpu->core->mode & UNICORN_CODE_64) &&
           cpu->core->general[X86_RBX] == 11 && cpu->exceptions->task_priority == 11;
}

/* They stay out of the way until the layout is proved. */
static uc_err add_users_hooks(struct emulator *emulator)
{
    const struct emulator_hooks *hooks = &emulator->hooks;
    uc_engine *unicorn = emulator->unicorn;
    uc_hook hook;
    uc_err result = uc_ctl_tlb_mode(unicorn, UC_TLB_VIRTUAL);

    result = result
                 ?: uc_hook_add(unicorn, &hook, UC_HOOK_BLOCK, (void *)hooks->on_block,
                                hooks->context, 1, 0);
    result = result
                 ?: uc_hook_add(unicorn, &hook, UC_HOOK_EDGE_GENERATED, (void *)on_translation,
                                emulator, 1, 0);
    return result
               ?: uc_hook_add(unicorn, &hook, UC_HOOK_TLB_FILL, (void *)on_tlb_miss, emulator, 1,
                              0);
}

static uc_err add_hooks(struct emulator *emulator)
{
    const struct {
        void *callback;
        int type;
        int instruction;
    } hooks[] = {
        {(void *)on_exception, UC_HOOK_INTR, 0},
        {(void *)on_syscall, UC_HOOK_INSN, UC_X86_INS_SYSCALL},
        {(void *)on_cpuid, UC_HOOK_INSN, UC_X86_INS_CPUID},
        {(void *)on_rdtsc, UC_HOOK_INSN, UC_X86_INS_RDTSC},
        {(void *)on_rdtscp, UC_HOOK_INSN, UC_X86_INS_RDTSCP},
        {(void *)on_in, UC_HOOK_INSN, UC_X86_INS_IN},
        {(void *)on_out, UC_HOOK_INSN, UC_X86_INS_OUT},
    };
    uc_err result = UC_ERR_OK;

    for (size_t i = 0; i < COUNT_OF(hooks) && result == UC_ERR_OK; i++) {
        uc_hook hook;
        result = uc_hook_add(emulator->unicorn, &hook, hooks[i].type, hooks[i].callback, emulator,
                             1, 0, hooks[i].instruction);
    }
    return result;
}

static uc_err open_unicorn(struct emulator *emulator)
{
    const struct ram *ram = emulator->ram;
    uc_err result = uc_open(UC_ARCH_X86, UC_MODE_64, &emulator->unicorn);

    /* Each step runs only if those before it succeeded. */
    result = result ?: uc_ctl_set_cpu_model(emulator->unicorn, UC_CPU_X86_SANDYBRIDGE);
    result = result ?: uc_ctl_set_tcg_buffer_size(emulator->unicorn, TRANSLATION_CACHE_BYTES);
    result = result ?: uc_ctl_exits_enable(emulator->unicorn);
    result = result ?: uc_mem_map_ptr(emulator->unicorn, 0, ram->size, UC_PROT_ALL, ram->bytes);
    result = result
                 ?: uc_mmio_map(emulator->unicorn, ram->size, PHYSICAL_LIMIT - ram->size,
                                on_device_read, emulator, on_device_write, emulator);
    return result ?: add_hooks(emulator);
}

static void close_unicorn(struct emulator *emulator)
{
    if (emulator->unicorn && !emulator->has_crashed) {
        uc_close(emulator->unicorn);
    }
}

struct emulator *emulator_create(const struct ram *ram, const struct emulator_devices *devices,
                                 const struct emulator_hooks *hooks, GError **error)
{
    struct emulator *emulator = g_new0(struct emulator, 1);

    emulator->ram = ram;
    emulator->memory = ram_as_memory(ram);
    emulator->devices = *devices;
    emulator->hooks = *hooks;
    emulator->cpus = g_ptr_array_new_with_free_func(free_cpu);
    catch_crashes();

    uc_err result = open_unicorn(emulator);
    if (result == UC_ERR_OK && find_layout(emulator)) {
        emulator->pristine = emulator_add_cpu(emulator);
        emulator->pristine->core->segments[UNICORN_CS].flags |= SEGMENT_64_BIT;
        emulator->scratch = emulator_add_cpu(emulator);

        const bool holds = layout_holds(emulator);

        result = holds ? add_users_hooks(emulator) : result;
        if (holds && result == UC_ERR_OK) {
            emulator->first_cpu = emulator->cpus->len;
            return emulator;
        }
    }
    refuse(error, "this build of Unicorn cannot run the simulator: %s; use Unicorn 2.1.2",
           result != UC_ERR_OK ? uc_strerror(result) : "its CPU context has an unknown layout");
    emulator_destroy(emulator);
    return NULL;
}

void emulator_destroy(struct emulator *emulator)
{
    g_ptr_array_unref(emulator->cpus);
    close_unicorn(emulator);
    g_free(emulator);
}

/* ---- Snapshots ---- */

/* Unicorn keeps them in a list of its own, into which a context points. */
static bool has_hardware_breakpoints(const struct emulator *emulator)
{
    for (size_t i = emulator->first_cpu; i < emulator->cpus->len; i++) {
        const struct emulator_cpu *cpu = emulator->cpus->pdata[i];

        if (cpu->exceptions->dr[7] & DR7_ENABLES) {
            return true;
        }
    }
    return false;
}

GBytes *emulator_save(const struct emulator *emulator)
{
    if (has_hardware_breakpoints(emulator)) {
        return NULL;
    }
    GByteArray *saved = g_byte_array_new();

    for (size_t i = emulator->first_cpu; i < emulator->cpus->len; i++) {
        const struct emulator_cpu *cpu = emulator->cpus->pdata[i];

        g_byte_array_append(saved, (void *)cpu->context, (guint)uc_context_size(emulator->unicorn));
    }
    return g_byte_array_free_to_bytes(saved);
}

bool emulator_restore(struct emulator *emulator, GBytes *saved)
{
    const bool is_spoilt = emulator->has_crashed || has_hardware_breakpoints(emulator);
    const size_t size = g_bytes_get_size(saved) / (emulator->cpus->len - emulator->first_cpu);
    const uint8_t *next = g_bytes_get_data(saved, NULL);

    if (is_spoilt) {
        close_unicorn(emulator);
        emulator->has_crashed = false;
        emulator->translated_bytes = 0;
        if (open_unicorn(emulator) != UC_ERR_OK || add_users_hooks(emulator) != UC_ERR_OK) {
            g_error("out of memory");
        }
    }
    for (size_t i = emulator->first_cpu; i < emulator->cpus->len; i++, next += size) {
        memcpy(((struct emulator_cpu *)emulator->cpus->pdata[i])->context, next, size);
    }
    emulator_flush_tlb(emulator);
    return !is_spoilt;
}
