/* The post-mortem's first sentence, and what it says of a crash. */
#include <inttypes.h>

#include "sim/inspect/bugcheck.h"
#include "sim/inspect/names.h"
#include "sim/inspect/sentence.h"

static void say_event(const struct sentence *sentence, const struct cpu_event *event)
{
    g_autofree char *name = event_name(event);
    SAY(sentence, "%s %s", strchr("aeiou", name[0]) ? "an" : "a", name);
}

/* The probe whose thunk was running at the fault, or NULL. */
static const struct probe *probe_at(const struct sentence *sentence, const struct fault *fault)
{
    for (size_t i = sentence_fault_index(sentence, fault); i < sentence->stack->frames->len; i++) {
        const struct frame *frame = stack_at(sentence->stack->frames, i);
        const struct location location = frame_locate(sentence->system, frame);

        if (location.probe || !location.module || location.module->role != MODULE_TRACER) {
            return location.probe;
        }
    }
    return NULL;
}

static void say_fault_site(const struct sentence *sentence, const struct fault *fault)
{
    const struct probe *probe = probe_at(sentence, fault);

    if (probe) {
        SAY(sentence, "the probe ");
        say_and_free(sentence, probe_name(probe));
    } else {
        say_and_free(sentence, system_symbol(sentence->system, fault->registers.ip, false));
    }
}

static bool is_stack_overflow(const struct fault *fault)
{
    const uint64_t sp = fault->registers.general[X86_RSP];

    return cpu_event_is(&fault->event, VECTOR_PF) && fault->frame == 0 &&
           cpu_event_is(&fault->raised, VECTOR_PF) && sp - fault->raised.address < PAGE_SIZE;
}

static void say_recursion(const struct sentence *sentence)
{
    const struct fold *cycle = fold_largest(sentence->stack->folds);

    if (!cycle) {
        return;
    }
    SAY(sentence, " after %zu rounds of ", cycle->repeats);
    for (size_t i = cycle->length; i-- > 0;) {
        const struct frame *frame = stack_at(sentence->stack->frames, cycle->first + i);
        const struct location location = frame_locate(sentence->system, frame);

        say_and_free(sentence, system_symbol(sentence->system, location.function_address, false));
        SAY(sentence, "%s", i ? " > " : "");
    }
}

static void say_recurring_fault(const struct sentence *sentence, const struct fold *cycle)
{
    const struct fault *fault = chain_at(sentence->postmortem->chain, cycle->first);

    say_fault_site(sentence, fault);
    if (cpu_event_is(&fault->event, VECTOR_PF)) {
        SAY(sentence, " touched %s memory at 0x%" PRIx64 " on the page-fault path",
            fault->event.error_code & PAGE_FAULT_PRESENT ? "protected" : "non-resident",
            fault->event.address);
    } else {
        SAY(sentence, " raised ");
        say_event(sentence, &fault->event);
        SAY(sentence, " in the handler for one");
    }
    SAY(sentence, ", and so faulted %zu times over until the stack was gone", cycle->repeats);
}

/* Tells what led to the double fault at `index` in the chain, since `first`. */
static void say_way_to_double_fault(const struct sentence *sentence, size_t first, size_t index)
{
    const struct postmortem *postmortem = sentence->postmortem;

    for (size_t i = 0; i < postmortem->chain_folds->len; i++) {
        const struct fold *fold = fold_at(postmortem->chain_folds, i);

        if (fold->repeats > 1 && fold->first >= first && fold->first < index) {
            say_recurring_fault(sentence, fold);
            return;
        }
    }
    const struct fault *fault =
        chain_at(postmortem->chain, chain_origin(postmortem->chain, first, index));
    if (is_stack_overflow(fault)) {
        SAY(sentence, "the stack overflowed in ");
        say_fault_site(sentence, fault);
        say_recursion(sentence);
        return;
    }
    say_event(sentence, &fault->event);
    SAY(sentence, " at ");
    say_fault_site(sentence, fault);
    SAY(sentence, " could not be delivered");
    if (fault->obstacle) {
        SAY(sentence, ", because %s", fault->obstacle);
    }
}

/* The index of the first double fault from `first` on, or the chain's length. */
static size_t find_double_fault(const GArray *chain, size_t first)
{
    while (first < chain->len && !cpu_event_is(&chain_at(chain, first)->event, VECTOR_DF)) {
        first++;
    }
    return first;
}

static void say_triple_fault(const struct sentence *sentence)
{
    const GArray *chain = sentence->postmortem->chain;
    const size_t first = find_double_fault(chain, 0);

    SAY(sentence, "Triple fault on CPU %u", sentence->postmortem->cpu);
    if (first == chain->len) {
        SAY(sentence, " at ");
        say_frame(sentence, stack_at(sentence->stack->frames, 0));
        return;
    }
    SAY(sentence, ": ");
    say_way_to_double_fault(sentence, 0, first);

    const size_t second = find_double_fault(chain, first + 1);
    if (second < chain->len) {
        SAY(sentence, "; then, in the double-fault handler, ");
        say_way_to_double_fault(sentence, first + 1, second);
    } else {
        SAY(sentence, ", and the double fault that followed could not be delivered either");
        if (chain_at(chain, first)->obstacle) {
            SAY(sentence, ", because %s", chain_at(chain, first)->obstacle);
        }
    }
}

/* The kernel's own handler may fault over and over, because of the state that a driver left. */
static void say_first_fault(const struct sentence *sentence)
{
    const struct postmortem *postmortem = sentence->postmortem;
    const struct fault *first = postmortem->key_fault ? chain_at(postmortem->chain, 0) : NULL;
    const struct module *module =
        first ? system_module_at(sentence->system, first->registers.ip) : NULL;

    if (module && module->role == MODULE_DRIVER && first->frame != 0 &&
        system_module_at(sentence->system, postmortem->key_fault->registers.ip) != module) {
        SAY(sentence, "; it began with ");
        say_event(sentence, &first->event);
        SAY(sentence, " at ");
        say_fault_site(sentence, first);
    }
}

static void say_hint_about_address(const struct sentence *sentence, const struct fault *fault)
{
    enum {
        NULL_REGION = 0x10000
    };
    const struct postmortem *postmortem = sentence->postmortem;
    const struct machine_state *state = postmortem->evidence.state;
    const uint64_t address = fault->event.address;
    uint64_t lowest = fault->registers.general[X86_RSP];
    struct page_mapping mapping;

    if (address < NULL_REGION) {
        SAY(sentence, " (a null pointer: the address was 0x%" PRIx64 ")", address);
        return;
    }
    /* A stack probe finds the guard page while the stack pointer is still good. */
    while (lowest - address < MAX_STACK_SIZE && lowest - address >= PAGE_SIZE &&
           memory_translate(&state->memory, &fault->registers, lowest, &mapping)) {
        lowest -= PAGE_SIZE;
    }
    if (lowest - address < PAGE_SIZE && !(fault->event.error_code & PAGE_FAULT_PRESENT)) {
        SAY(sentence, " (the stack overflowed: that is its guard page)");
    }
}

/* The function that the innermost driver frame was calling, or NULL. */
static const char *find_callee(const struct sentence *sentence)
{
    const struct frame *driver = sentence_driver(sentence, 0);

    return driver && driver != stack_at(sentence->stack->frames, 0) && driver->is_return_address
               ? frame_locate(sentence->system, driver - 1).function
               : NULL;
}

static bool is_bugcheck_routine(const char *function)
{
    return function && g_str_has_prefix(function, "KeBugCheck");
}

/* The innermost frame outside KeBugCheck and KeBugCheckEx, or else the last. */
static const struct frame *find_bugcheck_caller(const struct sentence *sentence)
{
    const GArray *frames = sentence->stack->frames;
    size_t index = 0;

    while (index + 1 < frames->len &&
           is_bugcheck_routine(frame_locate(sentence->system, stack_at(frames, index)).function)) {
        index++;
    }
    return stack_at(frames, index);
}

/* For a bugcheck whose meaning is not known. Nothing suggests a driver unless the stack does. */
static void say_who_stopped(const struct sentence *sentence, const struct suspects *suspects)
{
    if (suspects->callee) {
        SAY(sentence, "%s called %s, which", suspects->culprit, suspects->callee);
    } else if (suspects->has_faulted || sentence_driver(sentence, 0)) {
        SAY(sentence, "%s", suspects->culprit);
    } else {
        say_frame(sentence, find_bugcheck_caller(sentence));
    }
    SAY(sentence, " stopped the system");
}

static void say_what_was_done(const struct sentence *sentence,
                              const struct notice_stopped *bugcheck)
{
    const struct guest guest = postmortem_guest(sentence->postmortem, sentence->postmortem->cpu);
    g_autoptr(GString) culprit = g_string_new(NULL);
    struct sentence subject = *sentence;

    subject.text = culprit;
    say_culprit(&subject);

    const struct suspects suspects = {culprit->str, find_callee(sentence),
                                      sentence->postmortem->key_fault};

    /* The parameters of a driver's own bugcheck may mean anything. */
    if (is_bugcheck_routine(suspects.callee)) {
        SAY(sentence, "%s called %s", suspects.culprit, suspects.callee);
    } else if (!bugcheck_explain(sentence->text, &guest, bugcheck, &suspects)) {
        say_who_stopped(sentence, &suspects);
    }
}

static void say_bugcheck(const struct sentence *sentence, const struct notice_stopped *bugcheck)
{
    const GArray *chain = sentence->postmortem->chain;
    const char *name = bugcheck_name(bugcheck->code);
    const struct fault *fault = sentence->postmortem->key_fault;

    SAY(sentence, "Bugcheck 0x%x%s%s: ", bugcheck->code, name ? " " : "", name ? name : "");
    if (bugcheck->code == BUGCHECK_UNEXPECTED_TRAP && find_double_fault(chain, 0) < chain->len) {
        say_way_to_double_fault(sentence, 0, find_double_fault(chain, 0));
        SAY(sentence, ", which ended in a double fault");
        return;
    }
    if (fault && fault->obstacle) {
        say_way_to_double_fault(sentence, 0, (size_t)(fault - chain_at(chain, 0)));
        SAY(sentence, ", and so ");
    }
    say_what_was_done(sentence, bugcheck);

    const struct module *faulter =
        fault ? system_module_at(sentence->system, fault->registers.ip) : NULL;
    if (faulter && faulter->role == MODULE_TRACER && cpu_event_is(&fault->event, VECTOR_UD)) {
        SAY(sentence, " (a probed function did not return to its caller's stack: leave it out of "
                      "the probes)");
    }
    if (fault && cpu_event_is(&fault->event, VECTOR_PF)) {
        say_hint_about_address(sentence, fault);
    }
}

static void say_unsupported(const struct sentence *sentence)
{
    const struct postmortem *postmortem = sentence->postmortem;
    const struct notice_stopped *notice = postmortem->evidence.notice;

    SAY(sentence, "Unsupported: ");
    if (notice && notice->reason == NOTICE_USED_MISSING_IMPORT) {
        const struct frame *user = stack_foreign_frame(sentence->system, sentence->stack->frames);

        if (user) {
            say_frame(sentence, user);
        } else {
            SAY(sentence, "a driver or a program"); /* It has left by a tail call. */
        }
        SAY(sentence, " used ");
        say_and_free(sentence, system_symbol(sentence->system, notice->parameters[0], false));
        SAY(sentence, ", which ntsim does not provide");
    } else if (!notice && postmortem->evidence.status == MACHINE_RESET) {
        SAY(sentence, "the guest reset the machine or turned it off");
    } else {
        say_and_free(sentence, system_symbol(sentence->system, postmortem->registers.ip, false));
        SAY(sentence, " ran `%s`, which this machine's CPU cannot do",
            postmortem->instruction.text ?: "code outside RAM");
    }
}

char *postmortem_find_cause(const struct postmortem *postmortem)
{
    const struct sentence sentence = {
        .text = g_string_new(NULL),
        .postmortem = postmortem,
        .system = postmortem->evidence.system,
        .stack = postmortem_stack(postmortem, 0),
    };

    switch (postmortem->outcome) {
    case OUTCOME_TRIPLE_FAULT:
        say_triple_fault(&sentence);
        say_first_fault(&sentence);
        break;
    case OUTCOME_BUGCHECK:
        say_bugcheck(&sentence, postmortem->evidence.notice);
        break;
    case OUTCOME_UNSUPPORTED:
        say_unsupported(&sentence);
        break;
    case OUTCOME_FAILED:
        patch_finding_say(postmortem->patch, sentence.text);
        break;
    default:
        say_hang(&sentence);
        break;
    }
    g_string_append_c(sentence.text, '.');
    return g_string_free(sentence.text, FALSE);
}
