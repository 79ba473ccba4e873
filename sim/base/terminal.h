/* Colour and cursor movement, for the streams where they do no harm. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define TERMINAL_ERASE_LINE "\r\033[K"

/* What to write before a piece of text, and `end` after it. Without colour, all are empty. */
struct palette {
    const char *good;
    const char *bad;
    const char *notable;
    const char *faint;
    const char *end;
};

/* True for standard output or error if it is a terminal, unless TERM is "dumb". */
bool terminal_takes_escapes(FILE *stream);

/* It has colours if the stream takes escapes, and NO_COLOR is unset or empty. */
const struct palette *terminal_palette(FILE *stream);
