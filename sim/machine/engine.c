#include "sim/machine/engine.h"

#include <setjmp.h>
#include <signal.h>
#include <unicorn/unicorn.h>

#include "cores/x86/emulate.h"
#include "sim/machine/apic.h"
#include "sim/machine/block_cache.h"
#include "sim/machine/system_call.h"
#include "sim/machine/unicorn_layout.h"

#define MSR_EFER       0xc0000080U
#define MSR_STAR       0xc0000081U
#define MSR_LSTAR      0xc0000082U
#define MSR_FMASK      0xc0000084U
#define PHYSICAL_LIMIT (1ULL << 52)
#define CR0_AT_RESET   0x10U

enum {
    TRANSLATION_CACHE_BYTES = 1 << 30,
    TRANSLATION_CACHE_LIMIT = 1 << 29,   /* leaves room for all that one run can translate */
    TRANSLATED_INSTRUCTION_BYTES = 1024, /* a generous guess */
};

struct engine_cpu {
    struct engine *engine;
    uc_context *context;
    struct unicorn_core *core;
    struct unicorn_exceptions *exceptions;
    const struct unicorn_system_call *system_call;
    uint64_t *efer;
};

struct engine {
    /* The block hook's, together for the cache's sake. */
    uint64_t instructions;
    uint64_t deadline;
    unsigned watch;

    uc_engine *unicorn;
    struct ram *ram;
    struct physical_memory memory;
    struct engine_devices devices;
    size_t core_offset, exceptions_offset, system_call_offset, efer_offset; /* in a context */
    GPtrArray *cpus;
    struct engine_cpu *pristine; /* as Unicorn made it */
    struct engine_cpu *scratch;  /* for looking at the running CPU */
    struct engine_cpu *owns_tlb;
    struct engine_cpu *running;
    struct engine_exit exit;
    bool has_control_flags; /* The run was stopped by a hook, which found these: */
    uint64_t control_flags;
    bool ran_syscall;
    uint64_t syscall_ip;
    size_t intercepted_at; /* in the block that the run stopped before, or SIZE_MAX */
    bool has_crashed;
    size_t translated_bytes;
    bool *page_has_code;
    struct cpu_registers viewed; /* the running CPU, at some time in view `viewed_in` */
    uint64_t viewed_in;
    struct block_cache blocks;
};

/* uc_close does not free all that Unicorn allocates, and cannot be called after a crash. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libunicorn.so";
}

/* ---- Saved CPUs ---- */

struct engine_cpu *engine_add_cpu(struct engine *engine)
{
    struct engine_cpu *cpu = g_new0(struct engine_cpu, 1);

    if (uc_context_alloc(engine->unicorn, &cpu->context) != UC_ERR_OK) {
        g_error("out of memory");
    }
    if (engine->pristine) {
        memcpy(cpu->context, engine->pristine->context, uc_context_size(engine->unicorn));
    } else {
        uc_context_save(engine->unicorn, cpu->context);
    }
    cpu->engine = engine;
    cpu->core = (void *)((char *)cpu->context + engine->core_offset);
    cpu->exceptions = (void *)((char *)cpu->context + engine->exceptions_offset);
    cpu->system_call = (void *)((char *)cpu->context + engine->system_call_offset);
    cpu->efer = (void *)((char *)cpu->context + engine->efer_offset);
    g_ptr_array_add(engine->cpus, cpu);
    return cpu;
}

static void free_cpu(void *data)
{
    struct engine_cpu *cpu = data;

    uc_context_free(cpu->context);
    g_free(cpu);
}

static void reset(struct engine_cpu *cpu, uint32_t limit, uint32_t size_flag, uint32_t mode)
{
    const uint32_t data =
        SEGMENT_PRESENT | SEGMENT_NOT_SYSTEM | SEGMENT_READ_WRITE | SEGMENT_ACCESSED | size_flag;
    struct engine *engine = cpu->engine;

    memcpy(cpu->context, engine->pristine->context, uc_context_size(engine->unicorn));
    for (size_t i = 0; i < UNICORN_SEGMENT_COUNT; i++) {
        cpu->core->segments[i] = (struct cpu_segment){.limit = limit, .flags = data};
    }
    cpu->core->segments[UNICORN_CS].flags |= SEGMENT_CODE;
    cpu->core->flags = RFLAGS_FIXED;
    cpu->core->cr[0] = CR0_AT_RESET | (mode & UNICORN_PROTECTED ? CR0_PE : 0);
    cpu->core->mode = mode;
    cpu->core->mode2 |= UNICORN_VIRTUAL_TASK_PRIORITY;
    *cpu->efer = 0;
    engine->owns_tlb = NULL;
}

void engine_start_real(struct engine_cpu *cpu, uint8_t page)
{
    reset(cpu, UINT16_MAX, 0, UNICORN_ADD_SEGMENT_BASES);
    cpu->core->segments[UNICORN_CS].selector = (uint32_t)page << 8;
    cpu->core->segments[UNICORN_CS].base = (uint64_t)page * PAGE_SIZE;
}

void engine_start_protected(struct engine_cpu *cpu, uint32_t ip)
{
    reset(cpu, UINT32_MAX, SEGMENT_32_BIT, UNICORN_PROTECTED | UNICORN_CODE_32 | UNICORN_STACK_32);
    cpu->core->ip = ip;
}

void engine_get_registers(const struct engine_cpu *cpu, struct cpu_registers *registers)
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
void engine_set_registers(struct engine_cpu *cpu, const struct cpu_registers *registers)
{
    struct unicorn_core *core = cpu->core;

    if (core->cr[3] != registers->cr3) {
        cpu->engine->owns_tlb = NULL;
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

bool engine_interrupts_enabled(const struct engine_cpu *cpu)
{
    return cpu->core->flags & RFLAGS_IF;
}

bool engine_in_interrupt_shadow(const struct engine_cpu *cpu)
{
    return cpu->core->mode & UNICORN_INTERRUPT_SHADOW;
}

/* With paging off, a running CPU may have entered long mode since it was saved. */
bool engine_has_cr8(const struct engine_cpu *cpu)
{
    return (*cpu->efer & EFER_LMA) || !(cpu->core->cr[0] & CR0_PG);
}

unsigned engine_get_cr8(struct engine_cpu *cpu)
{
    if (cpu == cpu->engine->running) {
        uc_context_save(cpu->engine->unicorn, cpu->context);
    }
    return cpu->exceptions->task_priority;
}

void engine_set_cr8(struct engine_cpu *cpu, unsigned value)
{
    if (engine_get_cr8(cpu) == value) {
        return;
    }
    cpu->exceptions->task_priority = (uint8_t)value;
    if (cpu == cpu->engine->running) {
        uc_context_restore(cpu->engine->unicorn, cpu->context);
    }
}

/*
 * cmpxchg8b and cmpxchg16b can take an earlier instruction's operand for the status flags. When a
 * run ends before the next change of flags, Unicorn merges all of its bits into the register: TF,
 * IF and reserved ones too. So a hook that ends a run first notes those.
 */
static __attribute__((noinline)) void stop_run(struct engine *engine)
{
    uc_context_save(engine->unicorn, engine->scratch->context);
    engine->control_flags = engine->scratch->core->flags;
    engine->has_control_flags = true;
    uc_emu_stop(engine->unicorn);
}

static void mend_flags(const struct engine *engine, struct unicorn_core *core)
{
    const uint64_t status = X86_STATUS_FLAGS;

    if (engine->has_control_flags && core->lazy_flags.operation == UNICORN_LOADED_FLAGS &&
        (core->lazy_flags.source & ~status)) {
        core->flags = (core->flags & status) | (engine->control_flags & ~(status | X86_DF)) |
                      (core->lazy_flags.direction < 0 ? X86_DF : 0);
    }
}

/* ---- Blocks ---- */

static bool never_called(uc_engine *unicorn, uc_mem_type type, uint64_t address, int size,
                         int64_t value, void *context)
{
    return false;
}

/*
 * Unicorn checks only the first write through a no-execute mapping for changes to translated code,
 * which is how every MDL patcher writes. But it checks them all on a page that any memory hook
 * covers, and a hook for protection faults costs nothing elsewhere.
 */
static void guard_code_page(struct engine *engine, const struct cpu_registers *registers,
                            uint64_t address)
{
    struct page_mapping mapping;
    uc_hook hook;

    if (!memory_translate(&engine->memory, registers, address, &mapping) ||
        mapping.physical >= engine->ram->size ||
        engine->page_has_code[mapping.physical / PAGE_SIZE]) {
        return;
    }
    const uint64_t page = mapping.physical & ~(uint64_t)(PAGE_SIZE - 1);

    engine->page_has_code[page / PAGE_SIZE] = true;
    uc_hook_add(engine->unicorn, &hook, UC_HOOK_MEM_WRITE_PROT, (void *)never_called, NULL, page,
                page + PAGE_SIZE - 1);
    uc_ctl_flush_tlb(engine->unicorn);
}

/* Only the mode and the paging registers are sure to be current. */
static const struct cpu_registers *current_view(struct engine *engine)
{
    if (engine->viewed_in != engine->blocks.view) {
        uc_context_save(engine->unicorn, engine->scratch->context);
        engine_get_registers(engine->scratch, &engine->viewed);
        engine->viewed_in = engine->blocks.view;
    }
    return &engine->viewed;
}

static void learn_block(struct engine *engine, uint64_t address, uint32_t size)
{
    const struct cpu_registers *registers = current_view(engine);

    guard_code_page(engine, registers, address);
    guard_code_page(engine, registers, address + size - (size != 0));
    block_cache_learn(&engine->blocks, &engine->memory, registers, address, size);
}

static __attribute__((noinline)) void refresh_block(struct engine *engine, uint64_t address,
                                                    uint32_t size)
{
    struct cached_block *entry = block_cache_entry(&engine->blocks, address);

    if (!block_cache_holds(entry, address, size) ||
        !block_cache_renew(&engine->blocks, &engine->memory, current_view(engine), entry)) {
        learn_block(engine, address, size);
    }
}

/* The code at an address may be new, and as long as the old. */
static void on_translation(uc_engine *unicorn, uc_tb *block, uc_tb *previous, void *context)
{
    struct engine *engine = context;

    engine->translated_bytes += (size_t)block->icount * TRANSLATED_INSTRUCTION_BYTES;
    learn_block(engine, block->pc, block->size);
}

static bool is_misaligned(const struct engine *engine, const struct alignment_check *check)
{
    static const int names[X86_REGISTER_COUNT] = {
        UC_X86_REG_RAX, UC_X86_REG_RCX, UC_X86_REG_RDX, UC_X86_REG_RBX,
        UC_X86_REG_RSP, UC_X86_REG_RBP, UC_X86_REG_RSI, UC_X86_REG_RDI,
        UC_X86_REG_R8,  UC_X86_REG_R9,  UC_X86_REG_R10, UC_X86_REG_R11,
        UC_X86_REG_R12, UC_X86_REG_R13, UC_X86_REG_R14, UC_X86_REG_R15,
    };
    uint64_t value;

    uc_reg_read(engine->unicorn, names[check->base], &value);
    return (value + check->addend) % 16 != 0;
}

/* Stops before the block, whose instruction at `offset` is to raise `event` instead of running. */
static void intercept(struct engine *engine, const struct block *block, size_t offset,
                      struct cpu_event event)
{
    engine->instructions -= block->count;
    engine->intercepted_at = offset;
    engine->exit = (struct engine_exit){ENGINE_PAUSED, event, 0};
    stop_run(engine);
}

static __attribute__((noinline)) void on_watched_block(struct engine *engine,
                                                       const struct block *block)
{
    const unsigned ending =
        block->ending & engine->watch & ~(unsigned)(BLOCK_NEEDS_ALIGNMENT | BLOCK_CHANGES_VIEW);

    if (block->ending & BLOCK_CHANGES_VIEW) {
        engine->blocks.view++;
    }
    if ((block->ending & BLOCK_NEEDS_ALIGNMENT) && is_misaligned(engine, &block->alignment)) {
        intercept(engine, block, block->alignment.offset, (struct cpu_event){.vector = VECTOR_GP});
    } else if (ending & BLOCK_INT1) {
        intercept(engine, block, block->cut_at,
                  (struct cpu_event){.vector = VECTOR_DB, .length = 1});
    } else if (ending & BLOCK_UNDEFINED) {
        intercept(engine, block, block->cut_at, (struct cpu_event){.vector = VECTOR_UD});
    } else if (ending & BLOCK_FORBIDDEN) {
        intercept(engine, block, block->cut_at, (struct cpu_event){.vector = VECTOR_GP});
    } else if (ending & BLOCK_SYSENTER) {
        intercept(engine, block, block->cut_at, (struct cpu_event){0});
        engine->exit.ending = BLOCK_SYSENTER;
    } else if (ending != 0) {
        engine->exit.ending = ending;
        engine->deadline = 0;
    }
}

/* The hot path. Stopping here leaves the block unexecuted, so the count stays exact. */
static void on_block(uc_engine *unicorn, uint64_t address, uint32_t size, void *context)
{
    struct engine *engine = context;
    const struct cached_block *entry = block_cache_entry(&engine->blocks, address);
    const struct block *block = &entry->block;

    if (G_UNLIKELY(engine->instructions >= engine->deadline)) {
        engine->exit.stop = ENGINE_PAUSED;
        stop_run(engine);
        return;
    }
    if (G_UNLIKELY(!block_cache_holds(entry, address, size) ||
                   entry->last_view < engine->blocks.view)) {
        refresh_block(engine, address, size);
    }
    engine->instructions += block->count;
    if (G_UNLIKELY(block->ending & engine->watch)) {
        on_watched_block(engine, block);
    }
}

/* ---- What Unicorn leaves to its user ---- */

static void on_exception(uc_engine *unicorn, uint32_t vector, void *context)
{
    struct engine *engine = context;

    engine->exit.stop = ENGINE_EVENT;
    engine->exit.event.vector = (uint8_t)vector;
    stop_run(engine);
}

/* Unicorn steps over the instruction, and does no more. */
static void on_syscall(uc_engine *unicorn, void *context)
{
    struct engine *engine = context;

    engine->ran_syscall = true;
    uc_reg_read(unicorn, UC_X86_REG_RIP, &engine->syscall_ip);
    stop_run(engine);
}

static int on_cpuid(uc_engine *unicorn, void *context)
{
    const struct engine_devices *devices = &((struct engine *)context)->devices;
    uint64_t leaf;

    uc_reg_read(unicorn, UC_X86_REG_RAX, &leaf);
    const struct cpuid_result result = devices->cpuid(devices->context, (uint32_t)leaf);
    uc_reg_write(unicorn, UC_X86_REG_RAX, &(uint64_t){result.eax});
    uc_reg_write(unicorn, UC_X86_REG_RBX, &(uint64_t){result.ebx});
    uc_reg_write(unicorn, UC_X86_REG_RCX, &(uint64_t){result.ecx});
    uc_reg_write(unicorn, UC_X86_REG_RDX, &(uint64_t){result.edx});
    return true;
}

static int on_rdtsc(uc_engine *unicorn, void *context)
{
    const struct engine_devices *devices = &((struct engine *)context)->devices;
    const uint64_t tsc = devices->read_tsc(devices->context);

    uc_reg_write(unicorn, UC_X86_REG_RAX, &(uint64_t){tsc & UINT32_MAX});
    uc_reg_write(unicorn, UC_X86_REG_RDX, &(uint64_t){tsc >> 32});
    return true;
}

static int on_rdtscp(uc_engine *unicorn, void *context)
{
    uc_x86_msr auxiliary = {.rid = 0xc0000103};

    uc_reg_read(unicorn, UC_X86_REG_MSR, &auxiliary);
    uc_reg_write(unicorn, UC_X86_REG_RCX, &(uint64_t){auxiliary.value & UINT32_MAX});
    return on_rdtsc(unicorn, context);
}

static void on_out(uc_engine *unicorn, uint32_t port, int size, uint32_t value, void *context)
{
    const struct engine_devices *devices = &((struct engine *)context)->devices;
    devices->write_port(devices->context, (uint16_t)port, (uint8_t)value);
}

/* Ports and addresses with nothing behind them read as they do in QEMU. */
static uint32_t on_in(uc_engine *unicorn, uint32_t port, int size, void *context)
{
    return UINT32_MAX;
}

static uint64_t on_device_read(uc_engine *unicorn, uint64_t offset, unsigned size, void *context)
{
    const struct engine *engine = context;
    const uint64_t in_apic = engine->ram->size + offset - APIC_BASE;

    return in_apic < PAGE_SIZE
               ? engine->devices.read_apic(engine->devices.context, (uint32_t)in_apic)
               : 0;
}

static void on_device_write(uc_engine *unicorn, uint64_t offset, unsigned size, uint64_t value,
                            void *context)
{
    const struct engine *engine = context;
    const uint64_t in_apic = engine->ram->size + offset - APIC_BASE;

    if (in_apic < PAGE_SIZE) {
        engine->devices.write_apic(engine->devices.context, (uint32_t)in_apic, (uint32_t)value);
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

static uc_err emulate(struct engine *engine, uint64_t ip)
{
    sigjmp_buf recovery;

    if (sigsetjmp(recovery, 0) != 0) {
        crash_recovery = NULL;
        engine->has_crashed = true;
        return UC_ERR_EXCEPTION;
    }
    crash_recovery = &recovery;
    const uc_err result = uc_emu_start(engine->unicorn, ip, 0, 0, 0);
    crash_recovery = NULL;
    return result;
}

static void load(struct engine_cpu *cpu)
{
    struct engine *engine = cpu->engine;

    uc_context_restore(engine->unicorn, cpu->context);
    engine->blocks.view++;
    /* The first time that its cache fills, Unicorn 2.1.2 reuses it without emptying it. */
    if (engine->translated_bytes > TRANSLATION_CACHE_LIMIT) {
        uc_ctl_flush_tb(engine->unicorn);
        engine->translated_bytes = 0;
    }
    if (engine->owns_tlb != cpu) { /* Unicorn has one TLB, which is no part of a context. */
        uc_ctl_flush_tlb(engine->unicorn);
        engine->owns_tlb = cpu;
    }
}

/* Unicorn gives only the vector. The rest is in the context. */
static void complete_event(struct engine_cpu *cpu, struct cpu_event *event)
{
    struct cpu_registers registers;
    uint8_t last_byte = 0;

    cpu->exceptions->in_flight = UNICORN_NO_EXCEPTION;
    if (!cpu->exceptions->is_instruction) {
        event->error_code = cpu->exceptions->error_code;
        event->address = event->vector == VECTOR_PF ? cpu->core->cr[2] : 0;
        return;
    }
    engine_get_registers(cpu, &registers);
    memory_read(&cpu->engine->memory, &registers, cpu->exceptions->next_ip - 1, &last_byte, 1);
    event->source = EVENT_INSTRUCTION;
    event->length = last_byte == event->vector ? 2 : 1;
    cpu->core->ip = cpu->exceptions->next_ip - event->length;
}

static struct engine_exit complete_syscall(struct engine_cpu *cpu)
{
    const struct unicorn_system_call *saved = cpu->system_call;
    const struct system_call_msrs msrs = {saved->star, saved->lstar, saved->fmask};
    struct cpu_registers registers;

    cpu->exceptions->in_flight = UNICORN_NO_EXCEPTION; /* of a single step over it */
    engine_get_registers(cpu, &registers);
    if (!system_call_enter(&registers, &msrs)) {
        cpu->core->ip = cpu->engine->syscall_ip;
        return (struct engine_exit){ENGINE_EVENT, {.vector = VECTOR_UD}, 0};
    }
    engine_set_registers(cpu, &registers);
    return registers.flags & RFLAGS_TF
               ? (struct engine_exit){ENGINE_EVENT, {.vector = VECTOR_DB}, 0}
               : (struct engine_exit){.stop = ENGINE_PAUSED};
}

static struct engine_exit run_loaded(struct engine_cpu *cpu, uint64_t count, unsigned watch)
{
    struct engine *engine = cpu->engine;

    engine->deadline = engine->instructions + count;
    engine->watch = watch;
    engine->exit = (struct engine_exit){.stop = ENGINE_HALTED}; /* unless a hook says otherwise */
    engine->ran_syscall = engine->has_control_flags = false;
    engine->running = cpu;
    const uc_err result = emulate(engine, cpu->core->ip);
    engine->running = NULL;
    uc_context_save(engine->unicorn, cpu->context);
    mend_flags(engine, cpu->core);

    if (result == UC_ERR_INSN_INVALID) { /* #UD does not go to the interrupt hook. */
        engine->exit.stop = ENGINE_EVENT;
        engine->exit.event.vector = VECTOR_UD;
    } else if (result != UC_ERR_OK) {
        engine->exit.stop = ENGINE_INCAPABLE;
    }
    if (engine->ran_syscall) {
        return complete_syscall(cpu);
    }
    if (engine->exit.stop == ENGINE_EVENT) {
        complete_event(cpu, &engine->exit.event);
    }
    return engine->exit;
}

/* Runs the next `size` bytes, which do not branch. An exit takes effect only in a new translation.
 */
static struct engine_exit run_bytes(struct engine_cpu *cpu, size_t size)
{
    uc_engine *unicorn = cpu->engine->unicorn;
    const uint64_t start = cpu->core->segments[UNICORN_CS].base + cpu->core->ip;
    uint64_t end = start + size;

    if (size == 0) {
        return (struct engine_exit){.stop = ENGINE_PAUSED};
    }
    load(cpu);
    uc_ctl_remove_cache(unicorn, start, start + 1);
    uc_ctl_set_exits(unicorn, &end, (size_t)1);
    struct engine_exit exit = run_loaded(cpu, 1, 0);
    uc_ctl_set_exits(unicorn, &end, (size_t)0);
    if (exit.stop == ENGINE_HALTED) {
        exit.stop = ENGINE_PAUSED;
    }
    return exit;
}

struct engine_exit engine_run(struct engine_cpu *cpu, uint64_t count, unsigned watch)
{
    struct engine *engine = cpu->engine;

    load(cpu);
    engine->intercepted_at = SIZE_MAX;

    struct engine_exit exit = run_loaded(
        cpu, count, watch | BLOCK_CUT_SHORT | BLOCK_NEEDS_ALIGNMENT | BLOCK_CHANGES_VIEW);
    if (engine->intercepted_at == 0) {
        exit.stop = exit.ending & BLOCK_SYSENTER ? ENGINE_INCAPABLE : ENGINE_EVENT;
    } else if (engine->intercepted_at != SIZE_MAX) {
        exit = run_bytes(cpu, engine->intercepted_at); /* The next run finds it at offset 0. */
    }
    return exit;
}

struct engine_exit engine_step(struct engine_cpu *cpu, unsigned count)
{
    const uint64_t start = cpu->core->segments[UNICORN_CS].base + cpu->core->ip;
    const struct physical_memory *memory = &cpu->engine->memory;
    uint8_t code[16 * X86_MAX_LENGTH];
    struct cpu_registers registers;
    struct page_mapping mapping;
    size_t size = 0;

    engine_get_registers(cpu, &registers);
    if (memory_translate(memory, &registers, start, &mapping) && mapping.executable &&
        (mapping.user || registers.privilege != USER_PRIVILEGE)) {
        size = memory_read(memory, &registers, start, code,
                           MIN(sizeof(code), PAGE_SIZE - 1 - start % PAGE_SIZE));
    }
    return run_bytes(cpu, block_straight_prefix(&registers, code, size, count));
}

void engine_pause(struct engine *engine)
{
    engine->deadline = 0;
}

uint64_t engine_instructions(const struct engine *engine)
{
    return engine->instructions;
}

/* ---- Setting up ---- */

static size_t find_marker(const struct engine *engine, const uc_context *context, uint64_t marker)
{
    const size_t size = uc_context_size(engine->unicorn);

    for (size_t offset = 0; offset + sizeof(marker) <= size; offset += sizeof(marker)) {
        if (load64((const char *)context + offset) == marker) {
            return offset;
        }
    }
    return 0;
}

static bool find_layout(struct engine *engine)
{
    const uint64_t rax = 0x6e7473696d524158;
    const uint64_t dr0 = 0x6e7473696d445230;
    uc_x86_msr efer = {MSR_EFER, 0xd01};
    uc_x86_msr star = {MSR_STAR, 0x6e7473696d535452};
    uc_x86_msr lstar = {MSR_LSTAR, 0x7473696d4c53};
    uc_x86_msr fmask = {MSR_FMASK, 0x464d534b};
    const struct engine_cpu *before = engine_add_cpu(engine);

    uc_reg_write(engine->unicorn, UC_X86_REG_MSR, &star);
    uc_reg_write(engine->unicorn, UC_X86_REG_MSR, &lstar);
    uc_reg_write(engine->unicorn, UC_X86_REG_MSR, &fmask);
    uc_reg_write(engine->unicorn, UC_X86_REG_RAX, &rax);
    uc_reg_write(engine->unicorn, UC_X86_REG_DR0, &dr0);
    uc_reg_write(engine->unicorn, UC_X86_REG_MSR, &efer);
    const uc_context *marked = engine_add_cpu(engine)->context;
    uc_context_restore(engine->unicorn, before->context);

    const size_t size = uc_context_size(engine->unicorn);
    engine->core_offset = find_marker(engine, marked, rax);
    engine->efer_offset = find_marker(engine, marked, efer.value);
    engine->exceptions_offset =
        find_marker(engine, marked, dr0) - offsetof(struct unicorn_exceptions, dr);
    engine->system_call_offset = find_marker(engine, marked, star.value);
    return engine->core_offset != 0 &&
           find_marker(engine, marked, lstar.value) ==
               engine->system_call_offset + offsetof(struct unicorn_system_call, lstar) &&
           find_marker(engine, marked, fmask.value) ==
               engine->system_call_offset + offsetof(struct unicorn_system_call, fmask) &&
           engine->efer_offset != 0 &&
           range_fits(engine->core_offset, sizeof(struct unicorn_core), size) &&
           range_fits(engine->exceptions_offset,
                      offsetof(struct unicorn_exceptions, task_priority) + 1, size);
}

/* Runs a few instructions that touch every field that is used, and looks at the result. */
static bool layout_holds(struct engine *engine)
{
    static const uint8_t code[] = {
        0x44, 0x0f, 0x22, 0xc0, /* mov cr8, rax */
        0x44, 0x0f, 0x20, 0xc3, /* mov rbx, cr8 */
        0x0f, 0x22, 0xd1,       /* mov cr2, rcx */
        0xf9,                   /* stc */
        0x8e, 0xd9,             /* mov ds, cx: #GP, since the GDT is empty */
    };
    struct engine_cpu *cpu = engine_add_cpu(engine);

    memcpy(engine->ram->bytes, code, sizeof(code));
    cpu->core->general[X86_RAX] = 11;
    cpu->core->general[X86_RCX] = 0x1238;
    cpu->core->mode2 |= UNICORN_VIRTUAL_TASK_PRIORITY;
    engine_run(cpu, 100, 0);
    const struct engine_exit again = engine_run(cpu, 100, 0);

    memset(engine->ram->bytes, 0, sizeof(code));
    uc_ctl_remove_cache(engine->unicorn, (uint64_t)0, (uint64_t)sizeof(code));
    engine->instructions = 0;
    return again.stop == ENGINE_EVENT && cpu_event_is(&again.event, VECTOR_GP) &&
           again.event.error_code == 0x1238 && cpu->core->cr[2] == 0x1238 &&
           cpu->core->ip == sizeof(code) - 2 && (cpu->core->flags & 1) &&
           (cpu->core->mode & UNICORN_CODE_64) && cpu->core->general[X86_RBX] == 11 &&
           cpu->exceptions->task_priority == 11;
}

static uc_err add_hooks(struct engine *engine)
{
    const struct {
        void *callback;
        int type;
        int instruction;
    } hooks[] = {
        {(void *)on_block, UC_HOOK_BLOCK, 0},
        {(void *)on_translation, UC_HOOK_EDGE_GENERATED, 0},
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
        result = uc_hook_add(engine->unicorn, &hook, hooks[i].type, hooks[i].callback, engine, 1, 0,
                             hooks[i].instruction);
    }
    return result;
}

static uc_err open_unicorn(struct engine *engine)
{
    const struct ram *ram = engine->ram;
    uc_err result = uc_open(UC_ARCH_X86, UC_MODE_64, &engine->unicorn);

    /* Each step runs only if those before it succeeded. */
    result = result ?: uc_ctl_set_cpu_model(engine->unicorn, UC_CPU_X86_SANDYBRIDGE);
    result = result ?: uc_ctl_set_tcg_buffer_size(engine->unicorn, TRANSLATION_CACHE_BYTES);
    result = result ?: uc_ctl_exits_enable(engine->unicorn);
    result = result ?: uc_mem_map_ptr(engine->unicorn, 0, ram->size, UC_PROT_ALL, ram->bytes);
    result = result
                 ?: uc_mmio_map(engine->unicorn, ram->size, PHYSICAL_LIMIT - ram->size,
                                on_device_read, engine, on_device_write, engine);
    return result ?: add_hooks(engine);
}

struct engine *engine_create(struct ram *ram, const struct engine_devices *devices, GError **error)
{
    struct engine *engine = g_new0(struct engine, 1);

    engine->ram = ram;
    engine->memory = ram_as_memory(ram);
    engine->devices = *devices;
    engine->cpus = g_ptr_array_new_with_free_func(free_cpu);
    engine->page_has_code = g_new0(bool, ram->size / PAGE_SIZE);
    block_cache_init(&engine->blocks);
    catch_crashes();

    const uc_err result = open_unicorn(engine);
    if (result == UC_ERR_OK && find_layout(engine)) {
        engine->pristine = engine_add_cpu(engine);
        engine->pristine->core->segments[UNICORN_CS].flags |= SEGMENT_64_BIT;
        engine->scratch = engine_add_cpu(engine);
        if (layout_holds(engine)) {
            return engine;
        }
    }
    refuse(error, "this build of Unicorn cannot run the simulator: %s; use Unicorn 2.1.2",
           result != UC_ERR_OK ? uc_strerror(result) : "its CPU context has an unknown layout");
    engine_destroy(engine);
    return NULL;
}

void engine_destroy(struct engine *engine)
{
    g_ptr_array_unref(engine->cpus);
    if (engine->unicorn && !engine->has_crashed) {
        uc_close(engine->unicorn);
    }
    block_cache_clear(&engine->blocks);
    g_free(engine->page_has_code);
    g_free(engine);
}
