#include "sim/fuzz/emulate/case.h"

#include <inttypes.h>

/* ---- Simplifying ---- */

enum {
    WORD_WAYS = 1 + 8 + 64, /* to zero a word, one of its bytes, or one of its bits */
    VECTOR_WORDS = 2 * SANDBOX_VECTOR_COUNT,
    STORE_WAYS = 1 + SANDBOX_STORE_SIZE,
};

static uint64_t simpler_word(uint64_t word, unsigned way)
{
    if (way == 0) {
        return 0;
    }
    return word & ~(way <= 8 ? 0xffULL << 8 * (8 - way) : 1ULL << (WORD_WAYS - 1 - way));
}

/* True if `*step` is one of the next `count` steps. If not, it moves on to those after them. */
static bool is_among(unsigned *step, unsigned count)
{
    if (*step < count) {
        return true;
    }
    *step -= count;
    return false;
}

bool case_simplify(enum architecture arch, struct emulate_case *item, unsigned step)
{
    struct sandbox_state *state = &item->state;

    if (is_among(&step, CODE_SIMPLIFICATIONS)) {
        code_simplify(&item->code, step);
    } else if (is_among(&step, 1)) {
        state->ip = world_code_area(arch, 0);
    } else if (is_among(&step, WORD_WAYS)) {
        state->flags = simpler_word(state->flags, step) | CASE_FIXED_FLAGS;
    } else if (is_among(&step, X86_REGISTER_COUNT * WORD_WAYS)) {
        uint64_t *word = &state->general[step % X86_REGISTER_COUNT];

        *word = simpler_word(*word, step / X86_REGISTER_COUNT);
    } else if (is_among(&step, VECTOR_WORDS * WORD_WAYS)) {
        uint64_t *word = &state->xmm[step % VECTOR_WORDS / 2][step % 2];

        *word = simpler_word(*word, step / VECTOR_WORDS);
    } else if (is_among(&step, WORLD_STORES * STORE_WAYS)) {
        struct sandbox_store *store = &item->stores[step / STORE_WAYS];

        if (step % STORE_WAYS == 0) {
            *store = (struct sandbox_store){0};
        } else {
            store->bytes[step % STORE_WAYS - 1] = 0;
        }
    } else {
        return false;
    }
    return true;
}

/* ---- As text ---- */

const char *case_register_name(enum architecture arch, unsigned number)
{
    const ZydisRegisterClass class = arch == ARCH_X86 ? ZYDIS_REGCLASS_GPR32 : ZYDIS_REGCLASS_GPR64;

    return ZydisRegisterGetString(ZydisRegisterEncode(class, (uint8_t)number));
}

void case_encode(enum architecture arch, const struct emulate_case *item, size_t length,
                 GString *text)
{
    const struct sandbox_state *state = &item->state;

    code_append_hex(text, item->code.bytes, length, "");
    if (state->ip != world_code_area(arch, 0)) {
        g_string_append_printf(text, ",ip=%" PRIx64, state->ip);
    }
    if (state->flags != CASE_FIXED_FLAGS) {
        g_string_append_printf(text, ",flags=%" PRIx64, state->flags);
    }
    for (unsigned i = 0; i < arch_register_count(arch); i++) {
        if (state->general[i]) {
            g_string_append_printf(text, ",%s=%" PRIx64, case_register_name(arch, i),
                                   state->general[i]);
        }
    }
    for (unsigned i = 0; i < arch_register_count(arch); i++) {
        if (state->xmm[i][0] || state->xmm[i][1]) {
            g_string_append_printf(text, ",xmm%u=", i);
            code_append_hex(text, (const uint8_t *)state->xmm[i], sizeof(state->xmm[i]), "");
        }
    }
    for (size_t i = 0; i < WORLD_STORES; i++) {
        if (item->stores[i].size) {
            g_string_append_printf(text, ",@%" PRIx64 "=", item->stores[i].address);
            code_append_hex(text, item->stores[i].bytes, item->stores[i].size, "");
        }
    }
}

static bool parse_word(enum architecture arch, const char *text, uint64_t *word, GError **error)
{
    const char *digits = g_str_has_prefix(text, "0x") ? text + 2 : text;

    return g_ascii_string_to_unsigned(digits, 16, 0, world_wrap(arch, UINT64_MAX), word, NULL) ||
           refuse(error, "'%s' is not a hex number of at most %u bits", text,
                  8 * arch_pointer_size(arch));
}

static bool parse_store(enum architecture arch, const char *address, const char *bytes,
                        struct emulate_case *item, GError **error)
{
    struct sandbox_store *store = &item->stores[item->stores[0].size != 0];

    if (store->size) {
        return refuse(error, "a case sets memory in at most %d places", WORLD_STORES);
    }
    store->size = code_parse_hex(bytes, store->bytes, sizeof(store->bytes), error);
    return store->size && parse_word(arch, address, &store->address, error) &&
           (range_fits(store->address - WORLD_DATA, store->size, SANDBOX_PAGE_SIZE) ||
            refuse(error, "@%s: the bytes must lie in the page at %llx", address, WORLD_DATA));
}

static bool parse_part(enum architecture arch, const char *name, const char *value,
                       struct emulate_case *item, GError **error)
{
    struct sandbox_state *state = &item->state;

    if (name[0] == '@') {
        return parse_store(arch, name + 1, value, item, error);
    }
    if (strcmp(name, "ip") == 0) {
        return parse_word(arch, value, &state->ip, error) &&
               (world_holds_code(arch, state->ip) ||
                refuse(error, "ip=%s is in no area for code; one starts at %" PRIx64, value,
                       world_code_area(arch, 0)));
    }
    if (strcmp(name, "flags") == 0) {
        const bool is_number = parse_word(arch, value, &state->flags, error);

        state->flags |= CASE_FIXED_FLAGS;
        return is_number && (!(state->flags & ~(uint64_t)(CASE_FREE_FLAGS | CASE_FIXED_FLAGS)) ||
                             refuse(error, "flags=%s: a case chooses only the flags in %x", value,
                                    CASE_FREE_FLAGS));
    }
    for (unsigned i = 0; i < arch_register_count(arch); i++) {
        g_autofree char *vector = g_strdup_printf("xmm%u", i);

        if (strcmp(name, case_register_name(arch, i)) == 0) {
            return parse_word(arch, value, &state->general[i], error);
        }
        if (strcmp(name, vector) == 0) {
            return code_parse_hex(value, (uint8_t *)state->xmm[i], sizeof(state->xmm[i]), error);
        }
    }
    return refuse(error, "'%s' is not ip, flags, @ADDRESS or a whole register of %s", name,
                  arch_name(arch));
}

bool case_parse(enum architecture arch, const char *text, struct emulate_case *item, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", 0);

    item->state.ip = world_code_area(arch, 0);
    item->state.flags = CASE_FIXED_FLAGS;
    if (!code_parse_hex(parts[0] ?: "", item->code.bytes, sizeof(item->code.bytes), error)) {
        return false;
    }
    for (char **part = parts + 1; *part; part++) {
        char *equals = strchr(*part, '=');

        if (!equals) {
            return refuse(error, "'%s' is not NAME=VALUE", *part);
        }
        *equals = '\0';
        if (!parse_part(arch, *part, equals + 1, item, error)) {
            return false;
        }
    }
    return true;
}
