/*
 * The sandbox's child: a static program without a C library, so that it can unmap all but itself.
 * Every address outside its own range and the regions then faults, on every run and every host.
 */
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "sim/fuzz/sandbox/changes.h"
#include "sim/fuzz/sandbox/control.h"

#define CALL(name, ...) child_call(SYS_##name, (const uintptr_t[6]){__VA_ARGS__})
#define USER_SPACE_END  0x7ffffffff000

enum {
    HAS_RESTORER = 0x04000000, /* SA_RESTORER, which x86-64 demands */
    SIGNAL_STACK_SIZE = 0x10000,
};

_Static_assert(offsetof(struct sandbox_state, xmm) == 144, "child_switch.S knows the layout");

/* child_switch.S has these, and calls the last two. */
long child_call(long number, const uintptr_t arguments[6]);
extern const char child_call_end[];
void child_enter(const struct sandbox_state *before, struct sandbox_state *after,
                 uint64_t code_selector, uint64_t fs_base, uint64_t gs_base);
void child_catch(void);
void child_note_signal(int number, const siginfo_t *info, const ucontext_t *context);
_Noreturn void child_main(void);

static struct sandbox_control *const control = (struct sandbox_control *)CHILD_SHARED_START;
static struct sandbox_result *current;
static uint8_t *watched_page;

/* ---- Running ---- */

void child_note_signal(int number, const siginfo_t *info, const ucontext_t *context)
{
    static const uint8_t places[X86_REGISTER_COUNT] = {
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    };
    const greg_t *saved = context->uc_mcontext.gregs;

    for (size_t i = 0; i < X86_REGISTER_COUNT; i++) {
        current->after.general[i] = (uint64_t)saved[places[i]];
    }
    current->after.ip = (uint64_t)saved[REG_RIP];
    current->after.flags = (uint64_t)saved[REG_EFL];
    __builtin_memcpy_inline(current->after.xmm, context->uc_mcontext.fpregs->_xmm,
                            sizeof(current->after.xmm));
    if (number == SIGSYS) {
        current->ending = SANDBOX_SYSTEM_CALL;
        return;
    }
    current->ending = SANDBOX_EXCEPTION;
    current->vector = (uint32_t)saved[REG_TRAPNO];
    current->error_code = (uint64_t)saved[REG_ERR];
    current->address = current->vector == SANDBOX_PAGE_FAULT ? (uint64_t)saved[REG_CR2] : 0;
}

/* Equal bytes are not stored again: a store near code that has run empties the CPU's pipeline. */
static void put(uint8_t *to, const uint8_t *from, size_t size)
{
    size_t at = 0;

    for (; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        if (load64(to + at) != load64(from + at)) {
            store64(to + at, load64(from + at));
        }
    }
    for (; at < size; at++) {
        if (to[at] != from[at]) {
            to[at] = from[at];
        }
    }
}

static void make_run(struct sandbox_run *run)
{
    static _Alignas(16) uint8_t replaced[SANDBOX_MAX_STORES][SANDBOX_STORE_SIZE];
    uint8_t *in_watched[SANDBOX_MAX_STORES] = {0};

    for (size_t i = 0; i < SANDBOX_MAX_STORES; i++) {
        const struct sandbox_store *store = &run->stores[i];
        uint8_t *byte = NULL;
        const struct sandbox_region *region =
            setup_find(&control->setup, control->pages, store->address, &byte);

        if (region && region->is_watched) {
            in_watched[i] = control->watched + (byte - watched_page);
            __builtin_memcpy_inline(replaced[i], in_watched[i], SANDBOX_STORE_SIZE);
            put(in_watched[i], store->bytes, store->size);
        }
        if (region) {
            put(byte, store->bytes, store->size);
        }
    }

    current = &run->result;
    current->ending = SANDBOX_EXITED;
    current->vector = 0;
    current->error_code = current->address = 0;
    child_enter(&run->before, &current->after,
                control->setup.mode == X86_MODE_32 ? USER_CODE_32 : USER_CODE_64, run->fs_base,
                run->gs_base);

    changes_take(watched_page, control->watched, 0, watched_page ? SANDBOX_PAGE_SIZE : 0,
                 &current->changes);
    for (size_t i = SANDBOX_MAX_STORES; i-- > 0;) {
        if (in_watched[i]) {
            put(in_watched[i], replaced[i], run->stores[i].size);
            put(watched_page + (in_watched[i] - control->watched), replaced[i],
                run->stores[i].size);
        }
    }
}

/* ---- Setting up ---- */

static bool map(uintptr_t address, size_t size, int protection, size_t offset)
{
    return CALL(mmap, address, size, (uintptr_t)protection, MAP_SHARED | MAP_FIXED, CHILD_MEMORY,
                offset) == (long)address;
}

/* The kernel put the first stack and the vDSO above us. */
static bool map_regions(void)
{
    bool is_mapped = CALL(munmap, SANDBOX_OWN_END, USER_SPACE_END - SANDBOX_OWN_END) == 0;
    uint8_t *pages = control->pages;

    for (size_t i = 0; is_mapped && i < control->setup.region_count; i++) {
        const struct sandbox_region *region = &control->setup.regions[i];

        is_mapped = map(region->address, region->size, region->protection,
                        (uintptr_t)pages - CHILD_SHARED_START);
        watched_page = region->is_watched ? pages : watched_page;
        pages += region->size;
    }
    return is_mapped && CALL(mprotect, CHILD_SHARED_START, SANDBOX_PAGE_SIZE, PROT_READ) == 0 &&
           CALL(close, CHILD_MEMORY) == 0;
}

static bool catch_signals(void)
{
    static const uint8_t numbers[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGSYS};
    static uint8_t memory[SIGNAL_STACK_SIZE];
    static const stack_t stack = {.ss_sp = memory, .ss_size = sizeof(memory)};
    static const struct {
        void (*handler)(void);
        uint64_t flags;
        void (*restorer)(void);
        uint64_t mask;
    } action = {child_catch, SA_SIGINFO | SA_ONSTACK | SA_NODEFER | HAS_RESTORER, child_catch, 0};
    const size_t mask_size = sizeof(action.mask);
    bool is_caught = CALL(sigaltstack, (uintptr_t)&stack) == 0 &&
                     CALL(rt_sigprocmask, SIG_SETMASK, (uintptr_t)&action.mask, 0, mask_size) == 0;

    for (size_t i = 0; is_caught && i < COUNT_OF(numbers); i++) {
        is_caught = CALL(rt_sigaction, numbers[i], (uintptr_t)&action, 0, mask_size) == 0;
    }
    return is_caught;
}

#define LOAD(field)                  BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_IF(value, equal, other) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, equal, other)

/* What is left is to use the socket, the only open file, and to exit. */
static bool confine(void)
{
    static struct sock_filter filter[] = {
        LOAD(instruction_pointer),
        SKIP_IF(0 /* child_call_end */, 0, 6),
        LOAD(arch),
        SKIP_IF(AUDIT_ARCH_X86_64, 0, 4),
        LOAD(nr),
        SKIP_IF(SYS_read, 3, 0),
        SKIP_IF(SYS_write, 2, 0),
        SKIP_IF(SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    static const struct sock_fprog program = {COUNT_OF(filter), filter};

    filter[1].k = (uint32_t)(uintptr_t)child_call_end;
    return CALL(prctl, PR_SET_DUMPABLE, 0) == 0 && CALL(prctl, PR_SET_NO_NEW_PRIVS, 1) == 0 &&
           CALL(prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (uintptr_t)&program) == 0;
}

static void serve(void)
{
    uint8_t token = 0;

    while (CALL(write, CHILD_SOCKET, (uintptr_t)&token, 1) == 1 &&
           CALL(read, CHILD_SOCKET, (uintptr_t)&token, 1) == 1) {
        for (size_t i = control->next; i < control->count; i++) {
            make_run(&control->runs[i]);
            atomic_store_explicit(&control->next, i + 1, memory_order_release);
        }
    }
}

_Noreturn void child_main(void)
{
    if (map(CHILD_SHARED_START, CHILD_SHARED_SIZE, PROT_READ | PROT_WRITE, 0)) {
        if (!map_regions()) {
            control->failure = CHILD_CANNOT_MAP;
        } else if (!catch_signals()) {
            control->failure = CHILD_CANNOT_CATCH;
        } else if (!confine()) {
            control->failure = CHILD_CANNOT_CONFINE;
        } else {
            serve();
        }
    }
    for (;;) {
        CALL(exit, 0);
    }
}
