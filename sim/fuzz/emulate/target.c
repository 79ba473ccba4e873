/* The emulate target: cores/x86's emulator against the host CPU and Unicorn. */
#include <inttypes.h>

#include "sim/fuzz/emulate/generate.h"
#include "sim/fuzz/emulate/model.h"
#include "sim/fuzz/emulate/report.h"
#include "sim/fuzz/emulate/unicorn.h"
#include "sim/fuzz/fuzz.h"
#include "sim/fuzz/sandbox/sandbox.h"
#include "sim/machine/cpu.h"

enum {
    MOST_COUNTED_INSTRUCTIONS = 1 << 23
};

struct emulate {
    enum architecture arch;
    uint32_t features;
    struct sandbox *sandbox;
    struct unicorn *unicorn;
    struct world_memory *memory;
    struct generator generator;
    struct subject subjects[SANDBOX_BATCH_SIZE / GENERATE_STATES]; /* of the batch */
    struct trial trial;                                            /* of the last case */

    struct coverage_form **forms; /* for each of x86_forms */
    GHashTable *instructions;     /* hashes of their bytes */
    uint64_t faults;
    uint64_t disputes;
    uint64_t without_unicorn;
};

static void emulate_close(void *context)
{
    struct emulate *self = context;

    g_clear_pointer(&self->sandbox, sandbox_close);
    g_clear_pointer(&self->unicorn, unicorn_close);
    g_aligned_free(self->memory);
    g_hash_table_unref(self->instructions);
    g_free(self->forms);
    g_free(self);
}

static void *emulate_open(enum architecture arch, struct coverage *coverage, GError **error)
{
    static const char *const names[SIDE_COUNT] = {"emulator", "host CPU", "Unicorn"};
    struct emulate *self = g_new0(struct emulate, 1);
    struct sandbox_region regions[SANDBOX_MAX_REGIONS];
    const size_t region_count = world_regions(arch, regions);

    self->arch = arch;
    self->trial.names = names;
    self->memory = world_memory_new();
    self->instructions = g_hash_table_new(NULL, NULL);
    self->sandbox = sandbox_open(arch, regions, region_count, error);
    self->unicorn = self->sandbox ? unicorn_open(arch, error) : NULL;
    if (!self->unicorn) {
        emulate_close(self);
        return NULL;
    }
    world_fill(self->sandbox, self->memory);
    self->features = x86_native_features();
    subject_init(&self->generator.subject, arch, self->features);
    for (size_t i = 0; i < COUNT_OF(self->subjects); i++) {
        subject_init(&self->subjects[i], arch, self->features);
    }
    self->forms = g_new0(struct coverage_form *, x86_form_count);
    for (size_t i = 0; i < x86_form_count; i++) {
        if (form_exists_on(&x86_forms[i], arch)) {
            self->forms[i] = coverage_form(coverage, "%s", x86_forms[i].name);
        }
    }
    return self;
}

static void emulate_generate(void *context, uint64_t seed, uint64_t index, void *item)
{
    struct emulate *self = context;

    generate_case(&self->generator, seed, index, item);
}

/* ---- Checking ---- */

static const struct subject *subject_of(struct emulate *self, const struct emulate_case *item,
                                        size_t place)
{
    struct subject *subject = &self->subjects[place / GENERATE_STATES];

    subject_set(subject, &item->code);
    return subject;
}

/* NULL for every generated case. Shrinking and users make others. */
static const char *reason_to_skip(const struct subject *subject, const struct emulate_case *item)
{
    return subject->refusal != X86_ACCEPTED ? x86_refusal_text(subject->refusal)
                                            : subject_obstacle(subject, &item->state);
}

static void prepare_run(const struct subject *subject, const struct emulate_case *item,
                        struct sandbox_run *run)
{
    struct sandbox_store *code = &run->stores[WORLD_STORES];

    run->before = item->state;
    run->before.flags |= subject->is_stepped ? RFLAGS_TF : 0;
    run->fs_base = WORLD_FS_BASE;
    run->gs_base = WORLD_GS_BASE;
    memcpy(run->stores, item->stores, sizeof(item->stores));
    memcpy(code->bytes, item->code.bytes, sizeof(item->code.bytes));
    code->address = item->state.ip;
    code->size = subject->length + sandbox_write_exit(subject->arch, code->bytes + subject->length);
}

/* The trap after a step is how such an instruction ends well. */
static void end_step(const struct subject *subject, struct sandbox_result *result)
{
    if (subject->is_stepped && result->ending == SANDBOX_EXCEPTION && result->vector == VECTOR_DB) {
        result->ending = SANDBOX_EXITED;
        result->vector = 0;
    }
}

static void count_instruction(struct emulate *self, const struct code *code)
{
    const uint64_t hash = random_mix(random_mix(load64(code->bytes)) +
                                     load64(code->bytes + sizeof(*code) - sizeof(uint64_t)));

    if (g_hash_table_size(self->instructions) < MOST_COUNTED_INSTRUCTIONS) {
        g_hash_table_add(self->instructions, GSIZE_TO_POINTER(hash));
    }
}

static bool agrees(struct emulate *self, const struct subject *subject,
                   const struct emulate_case *item, const struct sandbox_result *from_host)
{
    struct trial *trial = &self->trial;
    struct sandbox_result *host = &trial->results[SIDE_HOST];
    struct sandbox_result *unicorn = &trial->results[SIDE_UNICORN];
    struct coverage_form *form = self->forms[x86_form_index(subject->prepared.form)];
    const uint64_t iterations =
        model_run(subject, self->features, self->memory, item, &trial->results[SIDE_EMULATOR]);

    *host = *from_host;
    if (host->ending == SANDBOX_EXITED) {
        host->after.ip = item->state.ip + subject->length;
    }
    end_step(subject, host);
    trial->leeway = leeway_of(subject, item, iterations, host);
    trial->has_unicorn = subject->is_known;

    if (trial->has_unicorn) {
        struct leeway leeway = trial->leeway;

        unicorn_run(self->unicorn, subject, item, unicorn);
        end_step(subject, unicorn);
        leeway.write_bit = true;
        if (!compare_results(&leeway, unicorn, host)) {
            form->disputes++;
            self->disputes++;
        }
    }
    form->cases++;
    form->faults += host->ending == SANDBOX_EXCEPTION;
    self->faults += host->ending == SANDBOX_EXCEPTION;
    self->without_unicorn += !trial->has_unicorn;
    return compare_results(&trial->leeway, &trial->results[SIDE_EMULATOR], host);
}

static bool emulate_check(void *context, const void *cases, size_t count, size_t *passed,
                          GError **error)
{
    struct emulate *self = context;
    const struct emulate_case *items = cases;
    struct sandbox_run *runs = sandbox_runs(self->sandbox);
    size_t places[SANDBOX_BATCH_SIZE]; /* of each run's case */
    size_t run_count = 0;

    for (size_t i = 0; i < count; i++) {
        const struct subject *subject = subject_of(self, &items[i], i);

        if (i % GENERATE_STATES == 0) {
            count_instruction(self, &items[i].code);
        }
        if (!reason_to_skip(subject, &items[i])) {
            prepare_run(subject, &items[i], &runs[run_count]);
            places[run_count++] = i;
        }
    }
    if (!sandbox_execute(self->sandbox, run_count, error)) {
        return false;
    }
    *passed = count;
    for (size_t run = 0; run < run_count && *passed == count; run++) {
        const size_t i = places[run];

        if (!agrees(self, subject_of(self, &items[i], i), &items[i], &runs[run].result)) {
            *passed = i;
        }
    }
    return true;
}

static bool emulate_simplify(void *context, void *item, unsigned step)
{
    const struct emulate *self = context;

    return case_simplify(self->arch, item, step);
}

/* ---- Showing ---- */

static void emulate_print(void *context, const void *untyped, FILE *out)
{
    struct emulate *self = context;
    const struct emulate_case *item = untyped;
    const struct subject *subject = subject_of(self, item, 0);
    g_autofree char *description =
        code_describe(&item->code, subject_longest(subject), self->arch, item->state.ip);

    fprintf(out, "  %s\n  the emulator's form: %s\n\n", description, subject->prepared.form->name);
    report_trial(self->arch, item, &self->trial, self->memory, out);
}

static void emulate_encode(void *context, const void *item, GString *text)
{
    struct emulate *self = context;

    case_encode(self->arch, item, subject_longest(subject_of(self, item, 0)), text);
}

static bool emulate_parse(void *context, const char *text, void *item, GError **error)
{
    struct emulate *self = context;

    if (!case_parse(self->arch, text, item, error)) {
        return false;
    }
    const struct subject *subject = subject_of(self, item, 0);
    const char *reason = reason_to_skip(subject, item);

    return !reason ||
           refuse(error, "%s: %s",
                  subject->refusal != X86_ACCEPTED ? "the emulator refuses the instruction"
                                                   : "the case cannot be compared",
                  reason);
}

static void emulate_summarize(void *context, FILE *out)
{
    const struct emulate *self = context;
    const unsigned instructions = g_hash_table_size(self->instructions);

    fprintf(out, "  distinct instructions: %s%u, each in %d states or more\n",
            instructions == MOST_COUNTED_INSTRUCTIONS ? "at least " : "", instructions,
            GENERATE_STATES);
    fprintf(out, "  cases that end in an exception: %" PRIu64 "\n", self->faults);
    fprintf(out, "  disputed cases, in which Unicorn differs from the host CPU: %" PRIu64 "\n",
            self->disputes);
    if (self->without_unicorn) {
        fprintf(out, "  cases kept from Unicorn, since Zydis finds them undefined: %" PRIu64 "\n",
                self->without_unicorn);
    }
}

const struct fuzz_target fuzz_emulate = {
    .name = "emulate",
    .case_size = sizeof(struct emulate_case),
    .batch_size = SANDBOX_BATCH_SIZE,
    .default_cases = 1000000,
    .open = emulate_open,
    .close = emulate_close,
    .generate = emulate_generate,
    .check = emulate_check,
    .simplify = emulate_simplify,
    .print = emulate_print,
    .encode = emulate_encode,
    .parse = emulate_parse,
    .summarize = emulate_summarize,
};
