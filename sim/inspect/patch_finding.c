#include "sim/inspect/patch_finding.h"

#include "sim/base/text.h"

static const struct {
    const char *name;
    const char *advice;
} kinds[] = {
    [PATCH_UNSERIALIZED] =
        {"unserialized",
         "A CPU may run old, new or mixed bytes until it serializes. Make each do so, as\n"
         "KeIpiGenericCall does, before it can reach the new code."},
    [PATCH_HALF_WRITTEN] = {"half-written", "Let nothing else run while you write, on any CPU; or "
                                            "use a hotpatch; or put an int3 there first."},
    [PATCH_ENTERED_INSIDE] =
        {"entered-inside",
         "A thread or a branch was on its way to an instruction that the patch has covered.\n"
         "Replace only one instruction, as a hotpatch does."},
};

struct patch_finding *patch_finding_create(const struct guest *guest,
                                           const struct unsafe_patch *patch)
{
    uint8_t code[X86_MAX_LENGTH];
    const size_t size = memory_read(guest->memory, guest->cpu, patch->site, code, sizeof(code));
    const struct patch_finding finding = {
        .patch = *patch,
        .place = system_symbol(guest->system, patch->ip, false),
        .site = system_symbol(guest->system, patch->site, false),
        .writer = system_symbol(guest->system, patch->writer_ip, false),
        .before = instruction_decode(guest, patch->site, patch->before, size),
        .after = instruction_decode(guest, patch->site, code, size),
        .store = instruction_read(guest, patch->writer_ip),
    };

    return g_memdup2(&finding, sizeof(finding));
}

void patch_finding_free(struct patch_finding *finding)
{
    instruction_clear(&finding->store);
    instruction_clear(&finding->after);
    instruction_clear(&finding->before);
    g_free(finding->writer);
    g_free(finding->site);
    g_free(finding->place);
    g_free(finding);
}

static const char *text_of(const struct instruction *instruction)
{
    return instruction->text ?: "(gone)";
}

void patch_finding_say(const struct patch_finding *finding, GString *sentence)
{
    const struct unsafe_patch *patch = &finding->patch;
    const char *after = text_of(&finding->after);

    g_string_append_printf(sentence, "Unsafe patch: CPU %u ", patch->cpu);
    switch (patch->kind) {
    case PATCH_UNSERIALIZED:
        g_string_append_printf(sentence,
                               "came to `%s` at %s without serializing, after CPU %u changed it",
                               after, finding->site, patch->writer_cpu);
        break;
    case PATCH_HALF_WRITTEN:
        g_string_append_printf(sentence,
                               "came to the half-written `%s` at %s, which CPU %u had begun", after,
                               finding->site, patch->writer_cpu);
        break;
    case PATCH_ENTERED_INSIDE:
        g_string_append_printf(sentence,
                               "went on at %s, inside the patch `%s` that CPU %u wrote to %s",
                               finding->place, after, patch->writer_cpu, finding->site);
        break;
    }
    g_string_append_printf(sentence, " with `%s` at %s", text_of(&finding->store), finding->writer);
}

static void print_instruction(const char *label, const struct instruction *instruction, FILE *out)
{
    fprintf(out, "    %-6s %-24s %s\n", label, instruction->bytes ?: "", text_of(instruction));
}

void patch_finding_print(const struct patch_finding *finding, FILE *out)
{
    fprintf(out, "\nThe patch at %s, and the store at %s:\n", finding->site, finding->writer);
    print_instruction("before", &finding->before, out);
    print_instruction("after", &finding->after, out);
    print_instruction("store", &finding->store, out);
    fprintf(out, "\n%s\n", kinds[finding->patch.kind].advice);
}

json_t *patch_finding_json(const struct patch_finding *finding)
{
    const struct unsafe_patch *patch = &finding->patch;

    return json_pack("{ss si so ss s{so ss so* so*} s{si so ss so*}}", "kind",
                     kinds[patch->kind].name, "cpu", (int)patch->cpu, "ip", json_hex(patch->ip),
                     "symbol", finding->place, "site", "ip", json_hex(patch->site), "symbol",
                     finding->site, "before", instruction_json(&finding->before), "after",
                     instruction_json(&finding->after), "writer", "cpu", (int)patch->writer_cpu,
                     "ip", json_hex(patch->writer_ip), "symbol", finding->writer, "instruction",
                     instruction_json(&finding->store));
}
