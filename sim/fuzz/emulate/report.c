#include "sim/fuzz/emulate/report.h"

#include <inttypes.h>

#include "sim/machine/cpu.h"

enum {
    CELL_SIZE = 24
};

struct table {
    FILE *out;
    size_t sides;
};

/* A row in which the emulator is wrong starts with "!". */
static void print_row(const struct table *table, bool agrees, const char *name, const char *before,
                      char after[SIDE_COUNT][CELL_SIZE])
{
    fprintf(table->out, "%c %-10s %-20s", agrees ? ' ' : '!', name, before);
    for (size_t side = 0; side < table->sides; side++) {
        fprintf(table->out, " %-*s", side + 1 < table->sides ? 20 : 0, after[side]);
    }
    fputc('\n', table->out);
}

/* Leaves out a word that is 0 throughout. */
static void print_words(const struct table *table, bool agrees, const char *name, uint64_t before,
                        const uint64_t after[SIDE_COUNT])
{
    char cells[1 + SIDE_COUNT][CELL_SIZE];
    uint64_t any = before;

    snprintf(cells[0], CELL_SIZE, "%" PRIx64, before);
    for (size_t side = 0; side < table->sides; side++) {
        snprintf(cells[1 + side], CELL_SIZE, "%" PRIx64, after[side]);
        any |= after[side];
    }
    if (any) {
        print_row(table, agrees, name, cells[0], cells + 1);
    }
}

#define OF_EACH_SIDE(trial, member)                                                                \
    ((const uint64_t[SIDE_COUNT]){(trial)->results[0].member, (trial)->results[1].member,          \
                                  (trial)->results[2].member})

static void name_ending(const struct sandbox_result *result, bool has_error_code,
                        char cell[CELL_SIZE])
{
    static const char *const endings[] = {
        [SANDBOX_EXITED] = "done",
        [SANDBOX_SYSTEM_CALL] = "system call",
        [SANDBOX_HUNG] = "hung",
        [SANDBOX_LOST] = "crashed",
    };
    static const char *const vectors[] = {
        [VECTOR_DE] = "#DE", [VECTOR_DB] = "#DB", [VECTOR_BP] = "#BP", [VECTOR_UD] = "#UD",
        [VECTOR_SS] = "#SS", [VECTOR_GP] = "#GP", [VECTOR_PF] = "#PF",
    };

    if (result->ending != SANDBOX_EXCEPTION) {
        g_strlcpy(cell, endings[result->ending], CELL_SIZE);
    } else if (result->vector == VECTOR_PF && has_error_code) {
        g_strlcpy(cell, result->error_code & PAGE_FAULT_WRITE ? "#PF, write" : "#PF, read",
                  CELL_SIZE);
    } else if (result->vector < COUNT_OF(vectors) && vectors[result->vector]) {
        g_strlcpy(cell, vectors[result->vector], CELL_SIZE);
    } else {
        snprintf(cell, CELL_SIZE, "vector %u", result->vector);
    }
}

/* Each flag that is set has its letter, and one that is not compared has "?". */
static void name_flags(uint64_t flags, uint64_t open, char cell[CELL_SIZE])
{
    static const char letters[] = "C.P.A.ZS..DO";
    size_t length =
        (size_t)snprintf(cell, CELL_SIZE, "%-7x", (unsigned)(flags & ~(RFLAGS_TF | RFLAGS_RF)));

    for (size_t bit = strlen(letters); bit-- > 0;) {
        if (letters[bit] != '.') {
            const char states[] = {'-', letters[bit], '?', '?'};

            cell[length] = states[(open >> bit & 1) * 2 + (flags >> bit & 1)];
            length++;
        }
    }
    cell[length] = '\0';
}

static void print_registers(const struct table *table, enum architecture arch,
                            const struct sandbox_state *before, const struct trial *trial)
{
    const struct sandbox_state *ours = &trial->results[SIDE_EMULATOR].after;
    const struct sandbox_state *host = &trial->results[SIDE_HOST].after;
    char cells[1 + SIDE_COUNT][CELL_SIZE];

    print_words(table, trial->leeway.ending || ours->ip == host->ip, "ip", before->ip,
                OF_EACH_SIDE(trial, after.ip));
    name_flags(before->flags, 0, cells[0]);
    for (size_t side = 0; side < table->sides; side++) {
        name_flags(trial->results[side].after.flags, trial->leeway.flags, cells[1 + side]);
    }
    print_row(table, compare_flags(&trial->leeway, ours->flags, host->flags), "flags", cells[0],
              cells + 1);
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++) {
        print_words(table, compare_registers(&trial->leeway, i, ours->general[i], host->general[i]),
                    case_register_name(i < X86_R8 ? arch : ARCH_X64, i), before->general[i],
                    OF_EACH_SIDE(trial, after.general[i]));
    }
    for (unsigned i = 0; i < SANDBOX_VECTOR_COUNT; i++) {
        for (unsigned half = 0; half < 2; half++) {
            snprintf(cells[0], CELL_SIZE, "xmm%u %s", i, half ? "high" : "low");
            print_words(table, ours->xmm[i][half] == host->xmm[i][half], cells[0],
                        before->xmm[i][half], OF_EACH_SIDE(trial, after.xmm[i][half]));
        }
    }
}

/* Sets `*word` if it is listed. Returns false if the list ends too early to tell. */
static bool word_after(const struct sandbox_changes *changes, size_t offset, uint64_t *word)
{
    for (size_t i = 0; i < MIN(changes->count, SANDBOX_LISTED_CHANGES); i++) {
        if (changes->listed[i].offset >= offset) {
            *word = changes->listed[i].offset == offset ? changes->listed[i].value : *word;
            return true;
        }
    }
    return changes->count <= SANDBOX_LISTED_CHANGES;
}

/* The words that the case set or a side changed, as far as they are known. */
static void print_memory(const struct table *table, const struct trial *trial,
                         const struct world_memory *memory)
{
    const bool agrees = compare_memory(&trial->leeway, &trial->results[SIDE_EMULATOR].changes,
                                       &trial->results[SIDE_HOST].changes);

    for (size_t offset = 0; offset < SANDBOX_PAGE_SIZE; offset += sizeof(uint64_t)) {
        const uint64_t before = load64(memory->original + offset);
        uint64_t after[SIDE_COUNT] = {before, before, before};
        bool is_of_interest = before != load64(memory->background + offset);
        char name[CELL_SIZE];

        for (size_t side = 0; side < table->sides; side++) {
            if (!word_after(&trial->results[side].changes, offset, &after[side])) {
                print_words(table, agrees, "words hit", 0, OF_EACH_SIDE(trial, changes.count));
                print_words(table, agrees, "their hash", 0, OF_EACH_SIDE(trial, changes.digest));
                return;
            }
            is_of_interest |= after[side] != before;
        }
        if (is_of_interest) {
            snprintf(name, sizeof(name), "[%llx]", WORLD_DATA + offset);
            print_words(table, agrees || after[SIDE_EMULATOR] == after[SIDE_HOST], name, before,
                        after);
        }
    }
}

void report_trial(enum architecture arch, const struct emulate_case *item,
                  const struct trial *trial, struct world_memory *memory, FILE *out)
{
    const struct table table = {out, trial->has_unicorn ? SIDE_COUNT : SIDE_UNICORN};
    const bool ends_alike =
        compare_endings(&trial->leeway, &trial->results[SIDE_EMULATOR], &trial->results[SIDE_HOST]);
    char cells[SIDE_COUNT][CELL_SIZE];

    for (size_t side = 0; side < table.sides; side++) {
        g_strlcpy(cells[side], trial->names[side], CELL_SIZE);
    }
    print_row(&table, true, "", "before", cells);
    for (size_t side = 0; side < table.sides; side++) {
        name_ending(&trial->results[side], side != SIDE_UNICORN, cells[side]);
    }
    print_row(&table, ends_alike, "ending", "", cells);
    print_words(&table, ends_alike, "cr2", 0, OF_EACH_SIDE(trial, address));
    print_registers(&table, arch, &item->state, trial);
    world_begin(memory, item->stores);
    print_memory(&table, trial, memory);
    world_end(memory, item->stores, 0, 0, &(struct sandbox_changes){0});
}
