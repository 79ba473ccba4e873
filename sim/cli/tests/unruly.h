/* What unruly.sys and its test share. */
#pragma once

/*
 * Escapes for a terminal in both forms, a forged line, the signs that matter to JSON, XML and
 * folded stacks, a change of writing direction, and a byte that is not UTF-8.
 */
#define UNRULY_TEXT "\033[2J\xc2\x9b\r\nForged\"<&;\u202e\u202c\xff."
