#include "sim/inspect/bugcheck.h"

#include <inttypes.h>

#include "sim/inspect/names.h"

#define ANY UINT64_MAX

/*
 * In a template, a dollar sign, a letter and a digit from 1 to 4 stand for that parameter:
 * x in hexadecimal, d in decimal, s as a status, a as a kind of access, y as a symbol.
 */
static const struct explanation {
    uint32_t code;
    uint64_t first; /* parameter, or ANY */
    const char *template;
} explanations[] = {
    {0x0a, ANY, "$a3 $x1, which is not resident, at IRQL $d2"},
    {0x10, ANY, "released the spin lock at $x1, which its CPU does not hold"},
    {0x11, ANY, "released the mutex at $x1, which its thread does not own"},
    {0x18, ANY, "gave up a reference to the object at $x2 that it did not hold"},
    {0x1e, ANY, "raised $s1 in a DPC, and nothing handled it"},
    {0x20, ANY, "ended the thread of $y4 at IRQL $d3, or inside a critical or guarded region"},
    {0x35, ANY, "passed on the IRP at $x1, which has no stack location left"},
    {0x44, ANY, "completed the IRP at $x1 a second time"},
    {0x48, ANY, "completed the IRP at $x1 with its cancel routine still set"},
    {0x50, ANY, "$a2 $x1, where nothing is mapped"},
    {0x7e, ANY, "raised $s1, and nothing handled it"},
    {0x7f, ANY, "took trap $d1, which the kernel cannot handle"},
    {0x80, ANY, "was interrupted by an NMI that nothing expected"},
    {0xbe, ANY, "wrote to $x1, which is read-only"},
    {0xc1, ANY,
     "freed the $d3-byte pool block at $x1, and the byte at $x2, outside it, had changed"},
    {0xc2, 0x07, "freed the pool block at $x4 a second time"},
    {0xc2, 0x0a, "freed the protected pool block at $x2 with the wrong tag"},
    {0xc2, 0x99, "freed $x2, which is not the start of a pool block"},
    {0xc4, 0x01, "allocated paged pool at IRQL $d2"},
    {0xc4, 0x02, "allocated pool at IRQL $d2"},
    {0xc4, 0x11, "freed paged pool at IRQL $d2"},
    {0xc4, 0x12, "freed pool at IRQL $d2"},
    {0xc4, 0x30, "raised the IRQL from $d2 to $d3"},
    {0xc4, 0x31, "lowered the IRQL from $d2 to $d3, which is not allowed there"},
    {0xc4, 0x32, "released the spin lock at $x3 at IRQL $d2, not at DISPATCH_LEVEL"},
    {0xc4, 0x33, "acquired the fast mutex at $x3 at IRQL $d2"},
    {0xc4, 0x3b, "waited at IRQL $d2"},
    {0xc4, 0x40, "acquired the spin lock at $x3 without raising the IRQL from $d2"},
    {0xc4, 0x41, "released the spin lock at $x3 as if at DISPATCH_LEVEL, at IRQL $d2"},
    {0xc4, 0x42, "acquired the spin lock at $x3 at IRQL $d2, above DISPATCH_LEVEL"},
    {0xc4, 0x80, "set the event at $x3 at IRQL $d2"},
    {0xc7, 0, "gave up memory with a timer that is still set, at $y2"},
    {0xc7, 1, "gave up memory with a DPC that a timer still waits to queue, at $y2"},
    {0xc7, 2, "was unloaded with a timer still set, whose DPC routine is $y2"},
    {0xc8, ANY, "returned from $y2 at a changed IRQL"},
    {0xce, ANY, "$a2 $x1, in a driver that has been unloaded"},
    {0xd1, ANY, "$a3 $x1, which is not resident, at IRQL $d2"},
    {0xd5, ANY, "$a2 $x1, in a pool block that has been freed"},
    {0xd6, ANY, "$a2 $x1, beyond the end of a pool block"},
    {0xe1, ANY, "returned from the work item routine $y1 at IRQL $d2"},
    {0xe3, ANY, "released the resource at $x1, which its thread does not hold"},
    {0xe4, ANY, "queued the work item at $x2, which was already queued"},
    {0xfc, ANY, "ran into $x1, which is not executable"},
    {0x139, ANY, "failed a security check, with code $d1"},
};

static void append_parameter(GString *text, const struct system *system, char form, uint64_t value)
{
    enum {
        ACCESS_WRITE = 1,
        ACCESS_EXECUTE = 8,
    };

    if (form == 's' || form == 'y') {
        g_autofree char *name =
            form == 's' ? status_text((uint32_t)value) : system_symbol(system, value, false);
        g_string_append(text, name);
    } else if (form == 'a' && value == ACCESS_EXECUTE) {
        g_string_append(text, "ran into");
    } else if (form == 'a') {
        g_string_append(text, value == ACCESS_WRITE ? "wrote to" : "read");
    } else {
        g_string_append_printf(text, form == 'x' ? "0x%" PRIx64 : "%" PRIu64, value);
    }
}

void bugcheck_explain(GString *text, const struct system *system,
                      const struct notice_stopped *bugcheck)
{
    const char *template = "stopped the system";

    for (size_t i = 0; i < COUNT_OF(explanations); i++) {
        const struct explanation *entry = &explanations[i];

        if (entry->code == bugcheck->code &&
            (entry->first == ANY || entry->first == bugcheck->parameters[0])) {
            template = entry->template;
        }
    }
    for (const char *next = template; *next; next++) {
        if (*next == '$') {
            append_parameter(text, system, next[1], bugcheck->parameters[next[2] - '1']);
            next += 2;
        } else {
            g_string_append_c(text, *next);
        }
    }
}
