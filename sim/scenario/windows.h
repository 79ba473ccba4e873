/* Running a scenario on Windows, or under Wine, where ntsim-vm.exe interprets the plan. */
#pragma once

#include "sim/scenario/compile.h"

/* NULL, or a clause that says what the scenario needs of the fake kernel. */
char *windows_why_skipped(const struct compilation *compilation);

/* As payload_write. */
char *windows_write_payload(const struct compilation *compilation, GError **error);
