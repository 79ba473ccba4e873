/* Runs a case in Unicorn. unicorn.c is the only file of the fuzzers that knows it. */
#pragma once

#include "sim/fuzz/emulate/subject.h"

struct unicorn;

struct unicorn *unicorn_open(enum architecture arch, GError **error);
void unicorn_close(struct unicorn *unicorn);

/*
 * Zydis must know the instruction: some undefined encodings make Unicorn abort. A page fault comes
 * without its error code. A run that Unicorn gives up on is SANDBOX_LOST.
 */
void unicorn_run(struct unicorn *unicorn, const struct subject *subject,
                 const struct emulate_case *item, struct sandbox_result *result);
