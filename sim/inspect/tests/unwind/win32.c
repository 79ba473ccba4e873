/*
 * Reads a question from standard input, and writes RtlVirtualUnwind's answers to standard output.
 */
#include <ntddk.h>

#include "sim/inspect/tests/unwind/answer.h"

enum {
    STANDARD_INPUT = -10,
    STANDARD_OUTPUT = -11,
    DONT_RESOLVE_DLL_REFERENCES = 1,
    EXCEPTION_HANDLER = 1,
    TERMINATION_HANDLER = 2,
};

enum exit_status {
    DONE,
    CANNOT_READ,
    CANNOT_WRITE,
    CANNOT_ALLOCATE,
    CANNOT_LOAD,
};

DECLSPEC_NORETURN void ExitProcess(ULONG status);
HANDLE GetStdHandle(LONG which);
void *LoadLibraryExA(const char *path, HANDLE file, ULONG flags);
int ReadFile(HANDLE file, void *buffer, ULONG size, ULONG *done, void *overlapped);
int WriteFile(HANDLE file, const void *buffer, ULONG size, ULONG *done, void *overlapped);
void *VirtualAlloc(void *address, SIZE_T size, ULONG type, ULONG protection);
void *RtlLookupFunctionEntry(ULONG64 ip, ULONG64 *base, void *history);
void *RtlVirtualUnwind(ULONG type, ULONG64 base, ULONG64 ip, void *function, CONTEXT *context,
                       void **data, ULONG64 *establisher, void *pointers);

DECLSPEC_NORETURN void start(void);

static void require(bool condition, enum exit_status otherwise)
{
    if (!condition) {
        ExitProcess(otherwise);
    }
}

static void *allocate(uint64_t address, size_t size)
{
    void *memory = VirtualAlloc((void *)address, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);

    require(memory != NULL, CANNOT_ALLOCATE);
    return memory;
}

static void read_input(void *buffer, ULONG size)
{
    ULONG done;

    require(ReadFile(GetStdHandle(STANDARD_INPUT), buffer, size, &done, NULL) && done == size,
            CANNOT_READ);
}

static void write_output(const void *buffer, ULONG size)
{
    ULONG done;

    require(WriteFile(GetStdHandle(STANDARD_OUTPUT), buffer, size, &done, NULL) && done == size,
            CANNOT_WRITE);
}

static struct answer unwind_at(uint64_t ip)
{
    const struct answer state = starting_state();
    struct answer answer = {0};
    CONTEXT context;
    ULONG64 base;
    void *function = RtlLookupFunctionEntry(ip, &base, NULL);

    if (!function) {
        return (struct answer){.failed = true};
    }
    for (ULONG type = EXCEPTION_HANDLER; type <= TERMINATION_HANDLER; type++) {
        void *data;

        context.Rip = ip;
        memcpy((char *)&context + offsetof(CONTEXT, Rax), state.general, sizeof(state.general));
        memcpy(context.FltSave.XmmRegisters, state.xmm, sizeof(state.xmm));

        const void *handler =
            RtlVirtualUnwind(type, base, ip, function, &context, &data, &answer.establisher, NULL);
        if (handler) {
            answer.handler_flags |= type;
            answer.handler = (uint32_t)((uint64_t)handler - base);
            answer.handler_data = (uint32_t)((uint64_t)data - base);
        }
    }
    answer.ip = context.Rip;
    memcpy(answer.general, (char *)&context + offsetof(CONTEXT, Rax), sizeof(answer.general));
    memcpy(answer.xmm, context.FltSave.XmmRegisters, sizeof(answer.xmm));
    return answer;
}

void start(void)
{
    static struct question question;
    uint64_t *stack = allocate(STACK_BASE, STACK_SIZE);

    for (size_t i = 0; i < STACK_SIZE / sizeof(*stack); i++) {
        stack[i] = stack_word((uint64_t)&stack[i]);
    }
    read_input(&question, sizeof(question));

    uint32_t *rvas = allocate(0, question.count * sizeof(*rvas));
    struct answer_run *runs = allocate(0, question.count * sizeof(*runs));
    const uint64_t base =
        (uint64_t)LoadLibraryExA(question.path, NULL, DONT_RESOLVE_DLL_REFERENCES);
    size_t run_count = 0;

    require(base != 0, CANNOT_LOAD);
    read_input(rvas, question.count * sizeof(*rvas));
    for (uint32_t i = 0; i < question.count; i++) {
        const struct answer answer = unwind_at(base + rvas[i]);

        if (run_count == 0 || !answers_equal(&answer, &runs[run_count - 1].answer)) {
            runs[run_count++].answer = answer;
        }
        runs[run_count - 1].count++;
    }
    write_output(runs, (ULONG)(run_count * sizeof(*runs)));
    ExitProcess(DONE);
}
