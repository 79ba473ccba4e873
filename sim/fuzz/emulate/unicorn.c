#include "sim/fuzz/emulate/unicorn.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unicorn/unicorn.h>

#include "sim/machine/cpu.h"

#define MSR_EFER         0xc0000080U
#define MSR_FS_BASE      0xc0000100U
#define MSR_GS_BASE      0xc0000101U
#define ENTRY_NO_EXECUTE (1ULL << 63)

enum {
    EFER_LME = 0x100,
    CR4_OSFXSR = 0x200,
    ENTRY_PRESENT = 0x01,
    ENTRY_WRITABLE = 0x02,
    ENTRY_USED = 0x60, /* accessed and dirty */
    TABLE_BITS = 9,
    PAGE_BITS = 12,
    NO_VECTOR = -1,

    /* Physical memory has the page tables and the code, and then the data. */
    RAM_SIZE = 32 * SANDBOX_PAGE_SIZE,

    /* The first time that its cache fills, Unicorn 2.1.2 reuses it without emptying it. */
    TRANSLATION_CACHE_BYTES = 16 << 20,
    MOST_TRANSLATIONS = TRANSLATION_CACHE_BYTES / 4096,

    MOST_REGISTERS = 2 + X86_REGISTER_COUNT + SANDBOX_VECTOR_COUNT,
};

static const int crash_signals[] = {SIGABRT, SIGFPE, SIGILL, SIGSEGV};

struct unicorn {
    enum architecture arch;
    uc_engine *engine;
    uc_context *pristine;
    struct world_memory *memory;
    uint8_t *ram;
    size_t ram_used;
    struct code code; /* what stands at `ip` */
    uint64_t ip;
    uint64_t hlt;
    unsigned translations;
    int vector;
    struct sigaction old_actions[COUNT_OF(crash_signals)];

    /* Registers pass through `state`. The vector registers come last, since few cases need them. */
    struct sandbox_state state;
    int names[MOST_REGISTERS];
    void *places[MOST_REGISTERS];
};

/* ---- Paging, so that faults are the CPU's and not Unicorn's errors ---- */

static uint64_t take_page(struct unicorn *unicorn)
{
    g_assert(unicorn->ram_used < RAM_SIZE);
    unicorn->ram_used += SANDBOX_PAGE_SIZE;
    return unicorn->ram_used - SANDBOX_PAGE_SIZE;
}

/* The last entry on the way to `address`, with the tables above it. x86 has PAE. */
static uint8_t *page_entry(struct unicorn *unicorn, uint64_t address)
{
    uint64_t table = 0;

    for (unsigned level = unicorn->arch == ARCH_X86 ? 2 : 3;; level--) {
        const uint64_t index =
            address >> (PAGE_BITS + TABLE_BITS * level) & ((1 << TABLE_BITS) - 1);
        uint8_t *entry = unicorn->ram + table + index * sizeof(uint64_t);

        if (level == 0) {
            return entry;
        }
        if (load64(entry) == 0) {
            store64(entry, take_page(unicorn) | ENTRY_PRESENT | ENTRY_WRITABLE);
        }
        table = load64(entry) >> PAGE_BITS << PAGE_BITS;
    }
}

static void map_world(struct unicorn *unicorn)
{
    struct sandbox_region regions[SANDBOX_MAX_REGIONS];
    const size_t count = world_regions(unicorn->arch, regions);

    take_page(unicorn); /* the top table */
    for (const struct sandbox_region *region = regions; region < regions + count; region++) {
        for (uint64_t at = region->address; at < region->address + region->size;
             at += SANDBOX_PAGE_SIZE) {
            const uint64_t page = region->protection & PROT_EXEC
                                      ? take_page(unicorn)
                                      : (RAM_SIZE + at - WORLD_DATA) | ENTRY_NO_EXECUTE;

            store64(page_entry(unicorn, at),
                    page | ENTRY_PRESENT | ENTRY_USED |
                        (region->protection & PROT_WRITE ? ENTRY_WRITABLE : 0));
        }
    }
}

/* ---- Setting up ---- */

static void on_exception(uc_engine *engine, uint32_t vector, void *context)
{
    struct unicorn *unicorn = context;

    unicorn->vector = (int)vector;
    uc_emu_stop(engine);
}

static void name_registers(struct unicorn *unicorn)
{
    static const int general[ARCH_COUNT][X86_REGISTER_COUNT] = {
        [ARCH_X64] = {UC_X86_REG_RAX, UC_X86_REG_RCX, UC_X86_REG_RDX, UC_X86_REG_RBX,
                      UC_X86_REG_RSP, UC_X86_REG_RBP, UC_X86_REG_RSI, UC_X86_REG_RDI, UC_X86_REG_R8,
                      UC_X86_REG_R9, UC_X86_REG_R10, UC_X86_REG_R11, UC_X86_REG_R12, UC_X86_REG_R13,
                      UC_X86_REG_R14, UC_X86_REG_R15},
        [ARCH_X86] = {UC_X86_REG_EAX, UC_X86_REG_ECX, UC_X86_REG_EDX, UC_X86_REG_EBX,
                      UC_X86_REG_ESP, UC_X86_REG_EBP, UC_X86_REG_ESI, UC_X86_REG_EDI},
    };
    const unsigned count = arch_register_count(unicorn->arch);

    unicorn->names[0] = unicorn->arch == ARCH_X86 ? UC_X86_REG_EIP : UC_X86_REG_RIP;
    unicorn->places[0] = &unicorn->state.ip;
    unicorn->names[1] = UC_X86_REG_EFLAGS;
    unicorn->places[1] = &unicorn->state.flags;
    for (unsigned i = 0; i < count; i++) {
        unicorn->names[2 + i] = general[unicorn->arch][i];
        unicorn->places[2 + i] = &unicorn->state.general[i];
        unicorn->names[2 + count + i] = UC_X86_REG_XMM0 + (int)i;
        unicorn->places[2 + count + i] = unicorn->state.xmm[i];
    }
}

static uc_err start_cpu(struct unicorn *unicorn)
{
    const uint64_t long_mode = unicorn->arch == ARCH_X64 ? EFER_LME | EFER_LMA : 0;
    const struct {
        int name;
        const void *value;
    } settings[] = {
        {UC_X86_REG_MSR, &(uc_x86_msr){MSR_EFER, EFER_NXE | long_mode}},
        {UC_X86_REG_MSR, &(uc_x86_msr){MSR_FS_BASE, WORLD_FS_BASE}},
        {UC_X86_REG_MSR, &(uc_x86_msr){MSR_GS_BASE, WORLD_GS_BASE}},
        {UC_X86_REG_CR3, &(uint64_t){0}},
        {UC_X86_REG_CR4, &(uint64_t){CR4_PAE | CR4_OSFXSR}},
        {UC_X86_REG_CR0, &(uint64_t){CR0_PE | CR0_WP | CR0_PG}},
    };
    uc_err result = UC_ERR_OK;

    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        result = result ?: uc_reg_write(unicorn->engine, settings[i].name, settings[i].value);
    }
    result = result ?: uc_context_alloc(unicorn->engine, &unicorn->pristine);
    return result ?: uc_context_save(unicorn->engine, unicorn->pristine);
}

static uc_err open_engine(struct unicorn *unicorn)
{
    uc_err result =
        uc_open(UC_ARCH_X86, unicorn->arch == ARCH_X86 ? UC_MODE_32 : UC_MODE_64, &unicorn->engine);
    uc_engine *engine = unicorn->engine;
    uc_hook hook;

    /* Each step runs only if those before it succeeded. */
    result = result ?: uc_ctl_set_cpu_model(engine, UC_CPU_X86_BROADWELL);
    result = result ?: uc_ctl_set_tcg_buffer_size(engine, TRANSLATION_CACHE_BYTES);
    result = result ?: uc_ctl_exits_enable(engine);
    result = result ?: uc_mem_map_ptr(engine, 0, RAM_SIZE, UC_PROT_ALL, unicorn->ram);
    result = result
                 ?: uc_mem_map_ptr(engine, RAM_SIZE, sizeof(unicorn->memory->bytes),
                                   UC_PROT_READ | UC_PROT_WRITE, unicorn->memory->bytes);
    result =
        result ?: uc_hook_add(engine, &hook, UC_HOOK_INTR, (void *)on_exception, unicorn, 1, 0);
    return result ?: start_cpu(unicorn);
}

static void close_engine(struct unicorn *unicorn)
{
    g_clear_pointer(&unicorn->pristine, uc_context_free);
    g_clear_pointer(&unicorn->engine, uc_close);
}

/* Unicorn can crash. It does on a 32-bit idiv of the least dividend by -1. */
static sigjmp_buf crash_recovery;
static volatile sig_atomic_t is_in_unicorn;

static void on_crash(int number)
{
    if (!is_in_unicorn) {
        signal(number, SIG_DFL);
        raise(number);
    }
    siglongjmp(crash_recovery, 1);
}

struct unicorn *unicorn_open(enum architecture arch, GError **error)
{
    const struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_NODEFER};
    struct unicorn *unicorn = g_new0(struct unicorn, 1);

    unicorn->arch = arch;
    unicorn->memory = world_memory_new();
    unicorn->ram = g_aligned_alloc0(1, RAM_SIZE, SANDBOX_PAGE_SIZE);
    map_world(unicorn);
    name_registers(unicorn);
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++) {
        sigaction(crash_signals[i], &action, &unicorn->old_actions[i]);
    }

    const uc_err result = open_engine(unicorn);
    if (result != UC_ERR_OK) {
        refuse(error, "Unicorn cannot be set up: %s; use Unicorn 2.1.2", uc_strerror(result));
        g_clear_pointer(&unicorn, unicorn_close);
    }
    return unicorn;
}

void unicorn_close(struct unicorn *unicorn)
{
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++) {
        sigaction(crash_signals[i], &unicorn->old_actions[i], NULL);
    }
    close_engine(unicorn);
    g_aligned_free(unicorn->memory);
    g_aligned_free(unicorn->ram);
    g_free(unicorn);
}

/* ---- Running ---- */

/* A hlt follows the instruction. Unicorn does not notice these writes by itself. */
static void place_code(struct unicorn *unicorn, const struct subject *subject, uint64_t ip)
{
    if (unicorn->ip == ip && memcmp(&unicorn->code, &subject->code, sizeof(unicorn->code)) == 0) {
        return;
    }
    for (size_t i = 0; i <= subject->length; i++) {
        const uint64_t page = load64(page_entry(unicorn, ip + i)) >> PAGE_BITS << PAGE_BITS;

        unicorn->ram[page + (ip + i) % SANDBOX_PAGE_SIZE] =
            i < subject->length ? subject->code.bytes[i] : OPCODE_HLT;
    }
    if (++unicorn->translations % MOST_TRANSLATIONS == 0) {
        uc_ctl_flush_tb(unicorn->engine);
    }
    /* Dropping the last instruction's blocks keeps Unicorn's lists for each page short. */
    if (unicorn->ip) {
        uc_ctl_remove_cache(unicorn->engine, unicorn->ip, unicorn->ip + 1);
        uc_ctl_remove_cache(unicorn->engine, unicorn->hlt, unicorn->hlt + 1);
    }
    unicorn->hlt = ip + subject->length;

    unicorn->code = subject->code;
    unicorn->ip = ip;
}

/* After a crash, a new engine takes over. */
static uc_err emulate(struct unicorn *unicorn, uint64_t ip)
{
    if (sigsetjmp(crash_recovery, false) != 0) {
        is_in_unicorn = false;
        close_engine(unicorn);
        if (open_engine(unicorn) != UC_ERR_OK) {
            g_error("out of memory");
        }
        unicorn->ip = 0;
        return UC_ERR_EXCEPTION;
    }
    is_in_unicorn = true;
    const uc_err status = uc_emu_start(unicorn->engine, ip, 0, 0, 0);
    is_in_unicorn = false;
    return status;
}

void unicorn_run(struct unicorn *unicorn, const struct subject *subject,
                 const struct emulate_case *item, struct sandbox_result *result)
{
    const int count = 2 + (int)arch_register_count(unicorn->arch) * (subject->has_vectors ? 2 : 1);

    place_code(unicorn, subject, item->state.ip);
    world_begin(unicorn->memory, item->stores);
    unicorn->state = item->state;
    unicorn->state.flags |= subject->is_stepped ? RFLAGS_TF : 0;
    unicorn->vector = NO_VECTOR;
    uc_reg_write_batch(unicorn->engine, unicorn->names + 1, unicorn->places + 1, count - 1);
    const uc_err status = emulate(unicorn, item->state.ip);
    uc_reg_read_batch(unicorn->engine, unicorn->names, unicorn->places, count);
    world_end(unicorn->memory, item->stores, 0, SANDBOX_PAGE_SIZE, &result->changes);

    const int vector = status == UC_ERR_INSN_INVALID ? VECTOR_UD : unicorn->vector;

    result->after = unicorn->state;
    result->vector = vector == NO_VECTOR ? 0 : (uint32_t)vector;
    result->address = result->error_code = 0;
    if (vector == NO_VECTOR && status == UC_ERR_OK) {
        result->ending = SANDBOX_EXITED;
        result->after.ip--;
        return;
    }
    result->ending = vector == NO_VECTOR ? SANDBOX_LOST : SANDBOX_EXCEPTION;
    if (vector == VECTOR_PF) {
        uc_reg_read(unicorn->engine, UC_X86_REG_CR2, &result->address);
    }
    /* Unicorn would take the next exception for a double fault. */
    uc_context_restore(unicorn->engine, unicorn->pristine);
}
