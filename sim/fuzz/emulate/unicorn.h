/* Runs a case in Unicorn. unicorn.c is the only file of the fuzzers that knows it. */
#pragma once

#include "sim/fuzz/emulate/subject.h"

struct unicorn;

struct unicorn *unicorn_open(enum architecture arch, GError **error);
void unicorn_close(struct unicorn *unicorn);

/*
 * Zydis must know the instruction, since Unicorn mistranslates some undefined encodings. A page
 * fault comes without its error code. A run in which Unicorn crashes or gives up is SANDBOX_LOST.
 */
void unicorn_run(struct unicorn *unicorn, const struct subject *subject,
                 const struct emulate_case *item, struct sandbox_result *result);
