/* Explaining libyaml's errors. */
#pragma once

#include <yaml.h>

#include "sim/base/error.h"

/* Sets `*error` from a parser that has failed on `bytes`, and returns false. */
bool syntax_refuse(const yaml_parser_t *parser, const char *path, GBytes *bytes, GError **error);
