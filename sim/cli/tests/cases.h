/* Tables of small scenarios, most of them with echo.sys, and what `ntsim run` says to each. */
#pragma once

#include "sim/tests/ntsim.h"

#define DRIVER "drivers: " BUILT("fixtures/echo.sys") "\n"
#define STEPS  DRIVER "steps:\n"
#define OPENED STEPS "- open: {path: \\Device\\Echo, overlapped: true}\n"
/* A step that calls EchoControl once. */
#define CONTROL "ioctl: {code: 0x222000, in: {u32: 41}, expect: {out: {u32: 42}}}"

struct scenario_case {
    const char *text;
    int status;
    const char *message; /* part of the standard error */
};

static inline void write_scenario(const char *text)
{
    scratch_write("s.yaml", text, strlen(text));
}

/* The cases take turns between the architectures. */
static inline void check_all(const struct scenario_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        write_scenario(cases[i].text);

        const struct output *output = NTSIM("run", "s.yaml", "--arch", i % 2 ? "x86" : "x64");
        assert_contains(output->err, cases[i].message);
        assert_status(output, cases[i].status);
    }
}
