#include "sim/pt/output/lines.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>

#include "sim/trace/emit.h"

enum {
    ADDRESS_DIGITS = 16
};

static bool is_silent(const struct pt_lines *lines)
{
    return lines->decoder->flow.offset < lines->silent_until;
}

static void warn_of_gap(void *context, const struct ipt_gap *gap)
{
    const struct pt_lines *lines = context;

    if (!is_silent(lines)) {
        pt_warn_of_gap(&lines->decoder->piece, gap);
    }
}

/* ---- Addresses. printf would take most of the time. ---- */

/* Spreads the nibbles over the bytes of a word, and makes digits of them all at once. */
static void store_digits(char *to, uint32_t value)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t nibbles = value;

    nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffff;
    nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
    nibbles = (nibbles | nibbles << 4) & 0x0f0f0f0f0f0f0f0f;

    const uint64_t letters = (nibbles + 6 * ones) >> 4 & ones;

    store64(to, __builtin_bswap64(nibbles + '0' * ones + letters * ('a' - '9' - 1)));
}

static void print_addresses(void *context, const struct ipt_block *block, unsigned count)
{
    const struct pt_lines *lines = context;
    char text[IPT_BLOCK_INSTRUCTIONS][ADDRESS_DIGITS + 1];
    uint64_t address = block->address;

    for (unsigned i = 0; i < count; address += ipt_block_length(block, i++)) {
        store_digits(text[i], (uint32_t)(address >> 32));
        store_digits(text[i] + ADDRESS_DIGITS / 2, (uint32_t)address);
        text[i][ADDRESS_DIGITS] = '\n';
    }
    if (!is_silent(lines)) {
        fwrite_unlocked(text, sizeof(text[0]), count, lines->out);
    }
}

/* ---- Disassembly ---- */

void pt_print_heading(FILE *out, const struct pt_piece *piece)
{
    g_autofree char *name = pt_piece_name(piece);

    if (*name) {
        fprintf(out, "[%s]\n", name);
    }
}

static void begin_disassembly(void *context)
{
    struct pt_lines *lines = context;

    lines->function = (struct pt_location){0};
    pt_print_heading(lines->out, &lines->decoder->piece);
}

static void print_label(struct pt_lines *lines, uint64_t address)
{
    const struct pt_location location = pt_decoder_locate(lines->decoder, address);

    if (location.base != lines->function.base ||
        location.function_address != lines->function.function_address) {
        g_autofree char *symbol = pt_location_symbol(&location, address);

        fprintf(lines->out, "%s:\n", symbol ?: "?");
    }
    lines->function = location;
}

static void disassemble(void *context, const struct ipt_block *block, unsigned count)
{
    struct pt_lines *lines = context;
    const ZydisMachineMode mode =
        block->mode == IPT_MODE_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32;
    uint64_t address = block->address;

    print_label(lines, address);
    for (unsigned i = 0; i < count; address += ipt_block_length(block, i++)) {
        uint8_t code[X86_MAX_LENGTH];
        const size_t size = pt_code_read(lines->decoder->code, lines->decoder->moment, address,
                                         code, ipt_block_length(block, i));
        ZydisDisassembledInstruction insn;
        const bool is_known = block->exit != IPT_EXIT_UNKNOWN &&
                              ZYAN_SUCCESS(ZydisDisassembleIntel(mode, address, code, size, &insn));

        fprintf(lines->out, "%016" PRIx64 "  %s\n", address, is_known ? insn.text : "?");
    }
}

static void mark_event(void *context, enum ipt_event event, uint64_t address)
{
    const struct pt_lines *lines = context;

    if (event == IPT_EVENT_DIVERT || event == IPT_EVENT_STOP) {
        fputs(event == IPT_EVENT_STOP ? "[stop]\n" : "[event]\n", lines->out);
    }
}

static void mark_gap(void *context, const struct ipt_gap *gap)
{
    fputs("[gap]\n", ((struct pt_lines *)context)->out);
    warn_of_gap(context, gap);
}

/* ---- JSON ---- */

static void print_member(FILE *out, const char *key, const char *text)
{
    struct emitter emitter = {.out = out, .is_json = true, .needs_comma = true};

    if (text) {
        emit_key(&emitter, key);
        emit_utf8(&emitter, text, strlen(text));
    }
}

static void print_place(const struct pt_lines *lines, const char *key, const char *symbol_key,
                        uint64_t address)
{
    if (address != 0) {
        const struct pt_location location = pt_decoder_locate(lines->decoder, address);
        g_autofree char *symbol = pt_location_symbol(&location, address);

        fprintf(lines->out, ", \"%s\": \"0x%" PRIx64 "\"", key, address);
        print_member(lines->out, symbol_key, symbol);
    }
}

static void print_branch(void *context, const struct pt_branch *branch)
{
    const struct pt_lines *lines = context;
    const struct pt_piece *piece = &lines->decoder->piece;
    FILE *out = lines->out;

    fprintf(out, "{\"ts\": %" PRIu64, branch->time);
    if (piece->has_cpu) {
        fprintf(out, ", \"cpu\": %u", piece->cpu);
    }
    if (piece->has_thread || piece->threads) {
        fprintf(out, ", \"pid\": %" PRIu32 ", \"tid\": %" PRIu32, branch->pid, branch->tid);
    }
    print_member(out, "event", piece->event);
    print_member(out, "kind", pt_branch_kind_name(branch->kind));
    print_place(lines, "from", "from_symbol", branch->from);
    print_place(lines, "to", "to_symbol", branch->to);
    if (branch->gap) {
        fprintf(out, ", \"offset\": %" PRIu64, branch->gap->offset);
        print_member(out, "cause", ipt_cause_text(branch->gap->cause));
        warn_of_gap(context, branch->gap);
    }
    fputs("}\n", out);
}

struct pt_sink pt_lines_sink(struct pt_lines *lines, enum pt_format format)
{
    if (format == PT_JSONL) {
        lines->branches = (struct pt_branches){
            .decoder = lines->decoder, .on_branch = print_branch, .context = lines};
        return pt_branches_sink(&lines->branches);
    }
    if (format == PT_DISASSEMBLY) {
        return (struct pt_sink){begin_disassembly, disassemble, mark_event, mark_gap, NULL, lines};
    }
    return (struct pt_sink){.on_block = format == PT_IPS ? print_addresses : NULL,
                            .on_gap = warn_of_gap,
                            .context = lines};
}
