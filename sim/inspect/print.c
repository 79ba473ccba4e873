/* The post-mortem as text. */
#include <inttypes.h>

#include "sim/inspect/names.h"
#include "sim/inspect/postmortem.h"
#include "sim/trace/print.h"

typedef void item_printer(const struct postmortem *postmortem, const GArray *items, size_t index,
                          FILE *out);

static int pointer_digits(const struct postmortem *postmortem)
{
    return 2 * (int)system_pointer_size(postmortem->evidence.system);
}

/* A cycle's items stand behind a bar, once. */
static void print_folded(const struct postmortem *postmortem, const GArray *items,
                         const GArray *folds, item_printer *print_item, FILE *out)
{
    for (size_t i = 0; i < folds->len; i++) {
        const struct fold *fold = fold_at(folds, i);

        for (size_t offset = 0; offset < fold->length; offset++) {
            fputs(fold->repeats > 1 ? "  | " : "    ", out);
            print_item(postmortem, items, fold->first + offset, out);
        }
        if (fold->repeats > 1) {
            fprintf(out, "  +- %zu times\n", fold->repeats);
        }
    }
}

static const char *access_name(uint32_t error_code)
{
    if (error_code & PAGE_FAULT_FETCH) {
        return "fetching";
    }
    return error_code & PAGE_FAULT_WRITE ? "writing" : "reading";
}

static void print_fault(const struct postmortem *postmortem, const GArray *chain, size_t index,
                        FILE *out)
{
    const struct fault *fault = chain_at(chain, index);
    const struct cpu_event *event = &fault->event;
    g_autofree char *name = event_name(event);
    g_autofree char *symbol =
        system_symbol(postmortem->evidence.system, fault->registers.ip, false);

    fprintf(out, "%s at %s", name, symbol);
    if (cpu_event_is(event, VECTOR_PF)) {
        fprintf(out, ", %s 0x%" PRIx64 " (%s)", access_name(event->error_code), event->address,
                event->error_code & PAGE_FAULT_PRESENT ? "not allowed" : "not present");
    } else if (cpu_event_has_error_code(event) && event->error_code != 0) {
        fprintf(out, ", error code 0x%x", event->error_code);
    }
    if (fault->frame == 0) {
        fprintf(out, "; not delivered%s%s", fault->obstacle ? ": " : "",
                fault->obstacle ? fault->obstacle : "");
    }
    fputc('\n', out);
}

static void print_frame(const struct postmortem *postmortem, const GArray *frames, size_t index,
                        FILE *out)
{
    const struct frame *frame = stack_at(frames, index);
    g_autofree char *symbol = frame_symbol(postmortem->evidence.system, frame);
    g_autofree char *fault = frame->fault ? event_name(&frame->fault->event) : NULL;

    fprintf(out, "%0*" PRIx64 "  %s%s%s\n", pointer_digits(postmortem), frame->sp, symbol,
            fault ? "  <- " : "", fault ? fault : "");
}

static void print_branch(const struct postmortem *postmortem, const GArray *branches, size_t index,
                         FILE *out)
{
    const struct last_branch *branch = &g_array_index(branches, struct last_branch, index);
    g_autofree char *from = system_symbol(postmortem->evidence.system, branch->from, false);
    g_autofree char *to = system_symbol(postmortem->evidence.system, branch->to, false);

    fprintf(out, "%-9s %s -> %s\n", branch->kind, from, to);
}

static void print_registers(const struct postmortem *postmortem, FILE *out)
{
    const struct cpu_registers *registers = &postmortem->registers;
    const enum architecture arch = system_arch(postmortem->evidence.system);
    const int digits = pointer_digits(postmortem);
    g_autofree char *symbol = system_symbol(postmortem->evidence.system, registers->ip, false);

    fprintf(out, "\nRegisters of CPU %u at %s:\n", postmortem->cpu, symbol);
    for (unsigned i = 0; i < arch_register_count(arch); i++) {
        fprintf(out, "%s%3s=%0*" PRIx64 "%s", i % 4 == 0 ? "    " : " ", register_name(arch, i),
                digits, registers->general[i], i % 4 == 3 ? "\n" : "");
    }
    fprintf(out, "    %s=%0*" PRIx64 " efl=%0*" PRIx64 " cr2=%0*" PRIx64 " cr3=%0*" PRIx64 "\n",
            arch == ARCH_X86 ? "eip" : "rip", digits, registers->ip, digits, registers->flags,
            digits, registers->cr2, digits, registers->cr3);
    if (postmortem->instruction.text) {
        fprintf(out, "\nInstruction:\n    %s    %s\n", postmortem->instruction.bytes,
                postmortem->instruction.text);
    }
}

static void print_waits(const struct postmortem *postmortem, FILE *out)
{
    fputs("\nWaits:\n", out);
    for (size_t i = 0; i < postmortem->waits->len; i++) {
        const struct wait *wait = waits_at(postmortem->waits, i);
        g_autofree char *text = wait_text(postmortem->evidence.system, wait);

        fprintf(out, "    %s%s\n", text, wait->is_in_deadlock ? "  <- deadlock" : "");
    }
}

static void print_last_events(const struct postmortem *postmortem, FILE *out)
{
    fputs("\nLast traced calls:\n", out);
    for (size_t i = 0; i < postmortem->last_events->len; i++) {
        const struct log_event *event =
            &g_array_index(postmortem->last_events, struct log_event, i);
        const struct trace_probe probe =
            probe_describe(system_probe(postmortem->evidence.system, event->probe));

        fprintf(out, "    thread %-4u %-6s ", event->tid, trace_kind_name(event->kind));
        trace_print_call(out, &probe, event);
        if (trace_ends_call(event)) {
            fputs(" = ", out);
            trace_print_value(out, &probe, event);
        }
        fputc('\n', out);
    }
}

void postmortem_print(const struct postmortem *postmortem, FILE *out)
{
    const struct notice_stopped *notice = postmortem->evidence.notice;

    fprintf(out, "%s\n", postmortem->cause);
    if (postmortem->outcome == OUTCOME_BUGCHECK) {
        fprintf(out, "\nParameters: 0x%" PRIx64 ", 0x%" PRIx64 ", 0x%" PRIx64 ", 0x%" PRIx64 ".",
                notice->parameters[0], notice->parameters[1], notice->parameters[2],
                notice->parameters[3]);
        if (notice->irql != NOTICE_UNKNOWN_IRQL) {
            fprintf(out, " IRQL: %u.", notice->irql);
        }
        fputc('\n', out);
    }
    if (postmortem->chain->len != 0) {
        fputs("\nFaults, first to last:\n", out);
        print_folded(postmortem, postmortem->chain, postmortem->chain_folds, print_fault, out);
        if (postmortem->outcome == OUTCOME_TRIPLE_FAULT) {
            fputs("    shutdown\n", out);
        }
    }
    if (postmortem->patch) {
        patch_finding_print(postmortem->patch, out);
    }
    if (postmortem->waits && postmortem->waits->len != 0) {
        print_waits(postmortem, out);
    }
    print_registers(postmortem, out);
    for (size_t i = 0; i < postmortem->stacks->len; i++) {
        const struct folded_stack *stack = postmortem_stack(postmortem, i);

        fprintf(out, "\nStack of %s, innermost first:\n", stack->owner);
        print_folded(postmortem, stack->frames, stack->folds, print_frame, out);
    }
    if (postmortem->branches) {
        fprintf(out, "\nLast branches of CPU %u, first to last:\n", postmortem->cpu);
        print_folded(postmortem, postmortem->branches, postmortem->branch_folds, print_branch, out);
    }
    if (postmortem->last_events->len != 0) {
        print_last_events(postmortem, out);
    }
}
