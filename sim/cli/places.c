#include "sim/cli/places.h"

#include <Zydis/Zydis.h>

#include "sim/base/probe_spec.h"
#include "sim/base/text.h"
#include "sim/inspect/boundaries.h"
#include "sim/inspect/refusal.h"

/* Branches show their targets as RVAs. */
static void print_place(const struct module *module, const char *name, uint32_t start,
                        uint32_t offset, enum listing_format format)
{
    const uint32_t rva = start + offset;
    const char *refusal = refusal_of_tracepoint(module, rva);
    ZydisDisassembledInstruction insn;

    ZydisDisassembleIntel(module->arch == ARCH_X86 ? ZYDIS_MACHINE_MODE_LEGACY_32
                                                   : ZYDIS_MACHINE_MODE_LONG_64,
                          rva, module->pe.data + rva, module->pe.size - rva, &insn);
    if (format == LISTING_TABLE) {
        printf("0x%06x  %-3s  %s+0x%-4x  %s%s%s\n", rva, refusal ? "no" : "yes", name, offset,
               insn.text, refusal ? "  - " : "", refusal ?: "");
        return;
    }
    g_autoptr(json_t) row =
        json_pack("{ss so so ss sb ss*}", "function", name, "offset", json_hex(offset), "rva",
                  json_hex(rva), "instruction", insn.text, "tp", !refusal, "reason", refusal);
    cli_print_json_line(row);
}

static int name_matches(const void *name, const void *pattern)
{
    return probe_spec_matches(pattern, name);
}

bool places_list(struct module *module, const char *glob, enum listing_format format,
                 GError **error)
{
    const GPtrArray *functions = module_functions(module)->functions;
    g_autofree char *pattern = probe_spec_pattern(glob);
    bool found = false;
    unsigned name;

    for (size_t i = 0; i < functions->len; i++) {
        const struct function *function = functions->pdata[i];

        if (!g_ptr_array_find_with_equal_func(function->names, pattern, name_matches, &name)) {
            continue;
        }
        g_autoptr(GArray) offsets = function_boundaries(module, function);

        for (size_t j = 0; j < offsets->len; j++) {
            print_place(module, function->names->pdata[name], function->rva,
                        g_array_index(offsets, uint32_t, j), format);
        }
        found = true;
    }
    return found || refuse(error, "%s: it has no function '%s'", module->path, glob);
}
